//! A pod's sandbox: its keeper, its address, and the containers in it.

mod files;
mod start;
mod sysctls;
mod users;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use minke_cgroups::Cgroup;
use minke_cri::{
    ContainerEventResponse, ContainerEventType, LinuxPodSandboxStatus, Namespace, NamespaceMode, NamespaceOption,
    PodSandboxConfig, PodSandboxState, PodSandboxStatus,
};
use minke_keeper::protocol::Users;
use minke_lsm::selinux::Labels;
use serde::{Deserialize, Serialize};

pub use self::files::remove_state_directory;
pub(crate) use self::files::{Files, hostname, unmount_in_bundle};
pub(crate) use self::users::{kernel_has_user_namespaces, mapped, users};
use crate::container::Container;
use crate::handler::Handler;
use crate::keeper::{Keeper, QUIT_TIMEOUT};
use crate::network::Attachment;
use crate::shared::{Shared, blocking, lock, now};
use crate::{cgroups, record};

pub(crate) struct Sandbox {
    pub(crate) id: String,
    pub(crate) config: PodSandboxConfig,
    /// `None` is the keeper's own launcher.
    pub(crate) handler: Option<Handler>,
    pub(crate) keeper: Keeper,
    pub(crate) files: Files,
    pub(crate) shared: Arc<Shared>,
    /// The pod's cgroup, or the sandbox's scope in that. Each container's is below it.
    pub(crate) cgroup_parent: Cgroup,
    pub(crate) created_at: i64,
    /// `None` on the host's network.
    pub(crate) attachment: Option<Attachment>,
    /// `None` in the host's user namespace.
    pub(crate) users: Option<Users>,
    /// SELinux's. No new pod gets its level while this lives.
    pub(crate) labels: Option<Arc<Labels>>,
    /// The keeper of an earlier minke refuses every AppArmor profile, so its containers get none by default.
    pub(crate) takes_profiles: bool,
    ready: AtomicBool,
    /// Locked while a stop lasts.
    stage: tokio::sync::Mutex<Stage>,
    containers: Mutex<Vec<Arc<Container>>>,
}

/// How far the runtime has taken a sandbox. Its keeper can die at any of them.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Stage {
    Making,
    Made,
    Stopping,
    Stopped,
}

/// All that a later process needs to take a sandbox over.
#[derive(Serialize, Deserialize)]
struct Record {
    stage: Stage,
    #[serde(with = "record::message")]
    config: PodSandboxConfig,
    handler: Option<Handler>,
    cgroup_parent: String,
    created_at: i64,
    reaper_pid: Option<i32>,
    attachment: Option<Attachment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labels: Option<Labels>,
    #[serde(default)]
    takes_profiles: bool,
}

impl Sandbox {
    fn assemble(shared: &Arc<Shared>, id: String, record: Record, cgroup_parent: Cgroup, keeper: Keeper) -> Arc<Self> {
        let Record { stage, config, handler, created_at, attachment, labels, takes_profiles, .. } = record;
        let sandbox = Arc::new(Self {
            files: Files::at(shared.config.state_directory.join(&id)),
            ready: AtomicBool::new(stage == Stage::Made && keeper.was_found()),
            // It was checked before the sandbox was made.
            users: users(&namespaces(&config)).unwrap_or_default(),
            labels: labels.map(|labels| shared.levels.keep(labels)),
            takes_profiles,
            id,
            config,
            handler,
            keeper,
            shared: shared.clone(),
            cgroup_parent,
            created_at,
            attachment,
            stage: stage.into(),
            containers: Mutex::default(),
        });
        let watched = sandbox.clone();
        tokio::spawn(async move {
            watched.keeper.exited().await;
            watched.mark_not_ready();
        });
        sandbox
    }

    /// A failure is no reason not to stop, which may be what frees the space.
    fn advance(&self, stage: &mut Stage, to: Stage) {
        *stage = to;
        if self.shared.keeps_records
            && let Err(error) = record::amend(self.files.directory(), |record: &mut Record| record.stage = to)
        {
            tracing::warn!("stopping the sandbox {}: {error:#}", self.id);
        }
    }

    pub(crate) fn handler_name(&self) -> &str {
        self.handler.as_ref().map_or("", |handler| &handler.name)
    }

    pub(crate) fn state(&self) -> PodSandboxState {
        if self.is_ready() { PodSandboxState::Ready } else { PodSandboxState::NotReady }
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ready.load(Ordering::SeqCst)
    }

    pub(crate) fn mark_not_ready(&self) {
        if self.ready.swap(false, Ordering::SeqCst) {
            self.announce(&self.id, ContainerEventType::Stopped);
        }
    }

    pub(crate) fn namespaces(&self) -> NamespaceOption {
        namespaces(&self.config)
    }

    /// A sandbox in a scope has a reaper even if its containers are not to share that one's.
    pub(crate) fn shared_pid_namespace(&self) -> Option<PathBuf> {
        self.keeper.shared_pid_namespace().filter(|_| self.namespaces().pid() == NamespaceMode::Pod)
    }

    pub(crate) fn log_path(&self, relative: &str) -> Option<PathBuf> {
        let directory = &self.config.log_directory;
        (!directory.is_empty() && !relative.is_empty()).then(|| Path::new(directory).join(relative))
    }

    pub(crate) fn containers(&self) -> Vec<Arc<Container>> {
        lock(&self.containers).clone()
    }

    /// Fails once the sandbox has begun to stop, so that a stop never misses a container.
    pub(crate) fn admit(&self, container: &Arc<Container>) -> Result<()> {
        let mut containers = lock(&self.containers);
        ensure!(self.is_ready(), "the sandbox has stopped");
        containers.push(container.clone());
        Ok(())
    }

    /// For a container that an earlier process had admitted.
    pub(crate) fn readmit(&self, container: Arc<Container>) {
        lock(&self.containers).push(container);
    }

    pub(crate) fn forget(&self, id: &str) {
        lock(&self.containers).retain(|container| container.id != id);
    }

    pub(crate) async fn stop(&self) -> Result<()> {
        let mut stage = self.stage.lock().await;
        if *stage == Stage::Stopped {
            return Ok(());
        }
        self.advance(&mut stage, Stage::Stopping);
        self.mark_not_ready();
        // A pod holds its address and ports for as long as anything in it runs.
        join_all(self.containers().iter().map(|container| container.kill()))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        let detach = async {
            let Some(attachment) = &self.attachment else { return Ok(()) };
            self.shared.config.network.detach(attachment).await.context("disconnecting the pod")
        };
        let (detached, quit) = tokio::join!(detach, self.keeper.quit(QUIT_TIMEOUT));
        detached.and(quit).map(|()| self.advance(&mut stage, Stage::Stopped))
    }

    /// Whether a stop was begun and has not succeeded.
    pub(crate) async fn is_half_stopped(&self) -> bool {
        *self.stage.lock().await == Stage::Stopping
    }

    /// For a sandbox that has stopped and has no containers.
    pub(crate) async fn remove(&self) -> Result<()> {
        remove_traces(&self.files, Some(self.cgroup_parent.child(&self.id)?)).await?;
        self.announce(&self.id, ContainerEventType::Deleted);
        Ok(())
    }

    pub(crate) fn status(&self) -> PodSandboxStatus {
        PodSandboxStatus {
            id: self.id.clone(),
            metadata: self.config.metadata.clone(),
            state: self.state().into(),
            created_at: self.created_at,
            network: Some(self.attachment.as_ref().map(Attachment::status).unwrap_or_default()),
            labels: self.config.labels.clone(),
            annotations: self.config.annotations.clone(),
            runtime_handler: self.handler_name().to_owned(),
            linux: Some(LinuxPodSandboxStatus { namespaces: Some(Namespace { options: Some(self.namespaces()) }) }),
        }
    }

    /// Tells subscribers of a change to the container or sandbox `id`.
    pub(crate) fn announce(&self, id: &str, change: ContainerEventType) {
        if self.shared.events.receiver_count() == 0 {
            return;
        }
        // Sent under the lock, so that a later event never carries an earlier state.
        let containers = lock(&self.containers);
        let event = ContainerEventResponse {
            container_id: id.to_owned(),
            container_event_type: change.into(),
            created_at: now(),
            pod_sandbox_status: Some(self.status()),
            containers_statuses: containers.iter().map(|container| container.status()).collect(),
        };
        // It fails when the last subscriber has just left.
        let _ = self.shared.events.send(Arc::new(event));
    }
}

fn namespaces(config: &PodSandboxConfig) -> NamespaceOption {
    let context = config.linux.as_ref().and_then(|linux| linux.security_context.as_ref());
    context.and_then(|context| context.namespace_options.clone()).unwrap_or_default()
}

async fn remove_traces(files: &Files, own_cgroup: Option<Cgroup>) -> Result<()> {
    let files = files.clone();
    blocking(move || {
        own_cgroup.as_ref().map(cgroups::remove).transpose()?;
        files.remove()
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_is_read_whole() {
        for (stage, protocol) in [("Making", "Tcp"), ("Made", "Udp"), ("Stopping", "Sctp"), ("Stopped", "Tcp")] {
            let port =
                serde_json::json!({"protocol": protocol, "host_ip": "127.0.0.1", "host_port": 81, "pod_port": 80});
            let record: Record = record::read_sample(serde_json::json!({
                "stage": stage, "config": "0a0e0a037765621201751a026e7320011203776562",
                "handler": {
                    "name": "crun", "has_recursive_read_only": true,
                    "invocation": {"program": "/crun", "state": "/h", "options": []},
                },
                "cgroup_parent": "/kubepods/podu", "created_at": 5, "reaper_pid": 7,
                "attachment": {
                    "sandbox": "s", "addresses": ["10.0.0.2"],
                    "link": {"veth": {"index": 3, "address": "10.0.0.2"}, "ports": [port]},
                },
            }));
            assert_eq!(record.config.metadata.unwrap().namespace, "ns");
            assert!(!record.takes_profiles);
        }
    }

    #[test]
    fn a_record_with_labels_is_read_whole() {
        let record: Record = record::read_sample(serde_json::json!({
            "stage": "Made", "config": "", "handler": null, "cgroup_parent": "/", "created_at": 5, "reaper_pid": null,
            "attachment": null, "takes_profiles": true,
            "labels": {"process": "u:r:t:s0:c1,c2", "files": "u:object_r:f:s0:c1,c2"},
        }));
        assert_eq!(record.labels.unwrap().process, "u:r:t:s0:c1,c2");
    }
}
