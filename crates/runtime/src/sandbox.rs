//! A pod's sandbox: its keeper, its address, and the containers in it.

mod files;
mod sysctls;

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use minke_cgroups::Cgroup;
use minke_cri::{
    ContainerEventResponse, ContainerEventType, NamespaceMode, NamespaceOption, PodSandboxConfig,
    PodSandboxNetworkStatus, PodSandboxState, PodSandboxStatus,
};
use minke_keeper::protocol;

pub use self::files::remove_state_directory;
pub(crate) use self::files::{Files, hostname};
use crate::container::Container;
use crate::keeper::Keeper;
use crate::network::Attachment;
use crate::shared::{Shared, blocking, lock, new_id, now};

pub(crate) struct Sandbox {
    pub(crate) id: String,
    pub(crate) config: PodSandboxConfig,
    pub(crate) keeper: Keeper,
    pub(crate) files: Files,
    pub(crate) shared: Arc<Shared>,
    /// The pod's cgroup. Each container's is below it.
    pub(crate) cgroup_parent: Cgroup,
    created_at: i64,
    addresses: PodSandboxNetworkStatus,
    ready: AtomicBool,
    /// Taken by the first stop that succeeds, and locked while a stop lasts.
    attachment: tokio::sync::Mutex<Option<Attachment>>,
    containers: Mutex<Vec<Arc<Container>>>,
}

impl Sandbox {
    /// After a failure nothing is left.
    pub(crate) async fn run(shared: &Arc<Shared>, config: &PodSandboxConfig) -> Result<Arc<Self>> {
        let id = new_id()?;
        let parent = config.linux.as_ref().map(|linux| &linux.cgroup_parent).filter(|parent| !parent.is_empty());
        let cgroup_parent = shared.config.cgroups.cgroup(parent.unwrap_or(&shared.config.default_cgroup_parent))?;
        let own_cgroup = cgroup_parent.child(&id)?;
        let files = Files::at(shared.config.state_directory.join(&id));
        let (keeper, attachment) = match start_keeper(shared, &id, config, &files, &own_cgroup).await {
            Ok(started) => started,
            Err(error) => {
                if let Err(left) = blocking(move || remove_traces(&files, &own_cgroup)).await {
                    tracing::warn!("cleaning up after a sandbox that failed to start: {left:#}");
                }
                return Err(error);
            }
        };
        let sandbox = Arc::new(Self {
            id,
            config: config.clone(),
            keeper,
            files,
            shared: shared.clone(),
            cgroup_parent,
            created_at: now(),
            addresses: attachment.as_ref().map(Attachment::status).unwrap_or_default(),
            ready: AtomicBool::new(true),
            attachment: attachment.into(),
            containers: Mutex::default(),
        });
        let watched = sandbox.clone();
        tokio::spawn(async move {
            watched.keeper.exited().await;
            watched.mark_not_ready();
        });
        Ok(sandbox)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ready.load(Ordering::SeqCst)
    }

    pub(crate) fn mark_not_ready(&self) {
        if self.ready.swap(false, Ordering::SeqCst) {
            self.announce(&self.id, ContainerEventType::Stopped);
        }
    }

    pub(crate) fn is_privileged(&self) -> bool {
        self.config.linux.as_ref().and_then(|linux| linux.security_context.as_ref()).is_some_and(|it| it.privileged)
    }

    pub(crate) fn namespaces(&self) -> NamespaceOption {
        namespaces(&self.config)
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

    pub(crate) fn forget(&self, id: &str) {
        lock(&self.containers).retain(|container| container.id != id);
    }

    pub(crate) async fn stop(&self) -> Result<()> {
        let mut attachment = self.attachment.lock().await;
        self.mark_not_ready();
        // A pod holds its address and ports for as long as anything in it runs.
        join_all(self.containers().iter().map(|container| container.kill()))
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        let detach = async {
            if let Some(attachment) = &*attachment {
                self.shared.config.network.detach(attachment).await.context("disconnecting the pod")?;
            }
            *attachment = None;
            anyhow::Ok(())
        };
        let (detached, quit) = tokio::join!(detach, self.keeper.quit());
        detached.and(quit)
    }

    /// For a sandbox that has stopped and has no containers.
    pub(crate) async fn remove(self: Arc<Self>) -> Result<()> {
        let sandbox = self.clone();
        blocking(move || remove_traces(&sandbox.files, &sandbox.cgroup_parent.child(&sandbox.id)?)).await?;
        self.announce(&self.id, ContainerEventType::Deleted);
        Ok(())
    }

    pub(crate) fn status(&self) -> PodSandboxStatus {
        let state = if self.is_ready() { PodSandboxState::Ready } else { PodSandboxState::NotReady };
        PodSandboxStatus {
            id: self.id.clone(),
            metadata: self.config.metadata.clone(),
            state: state.into(),
            created_at: self.created_at,
            network: Some(self.addresses.clone()),
            labels: self.config.labels.clone(),
            annotations: self.config.annotations.clone(),
            runtime_handler: String::new(),
            ..Default::default()
        }
    }

    /// Tells subscribers of a change to the container or sandbox `id`.
    pub(crate) fn announce(&self, id: &str, change: ContainerEventType) {
        // Sent under the lock, so that a later event never carries an earlier state.
        let containers = lock(&self.containers);
        let event = ContainerEventResponse {
            container_id: id.to_owned(),
            container_event_type: change.into(),
            created_at: now(),
            pod_sandbox_status: Some(self.status()),
            containers_statuses: containers.iter().map(|container| container.status()).collect(),
        };
        // It fails when there is no subscriber.
        let _ = self.shared.events.send(Arc::new(event));
    }
}

fn namespaces(config: &PodSandboxConfig) -> NamespaceOption {
    let context = config.linux.as_ref().and_then(|linux| linux.security_context.as_ref());
    context.and_then(|context| context.namespace_options.clone()).unwrap_or_default()
}

async fn start_keeper(
    shared: &Shared,
    id: &str,
    config: &PodSandboxConfig,
    files: &Files,
    own_cgroup: &Cgroup,
) -> Result<(Keeper, Option<Attachment>)> {
    let namespaces = namespaces(config);
    let (own_network, own_ipc) = (namespaces.network() != NamespaceMode::Node, namespaces.ipc() != NamespaceMode::Node);
    let asked_sysctls = config.linux.iter().flat_map(|linux| &linux.sysctls);
    let request = protocol::Sandbox {
        directory: files.directory().to_owned(),
        own_network,
        own_ipc,
        hostname: own_network.then(|| hostname(config)),
        sysctls: sysctls::for_sandbox(asked_sysctls, own_network, own_ipc)?,
        reaper_cgroup: (namespaces.pid() == NamespaceMode::Pod).then(|| own_cgroup.path().to_owned()),
    };
    files.create(config, own_ipc)?;
    let (keeper, network) = shared.keepers.spawn(&request).await?;
    if !own_network {
        return Ok((keeper, None));
    }
    match shared.config.network.attach(id, config, network.as_fd()).await {
        Ok(attachment) => Ok((keeper, Some(attachment))),
        Err(error) => keeper.quit().await.and(Err(error).context("connecting the pod")),
    }
}

fn remove_traces(files: &Files, own_cgroup: &Cgroup) -> Result<()> {
    own_cgroup.remove()?;
    files.remove()
}
