//! The CRI trait: finds what an id names, and passes the call on.

mod describe;
mod index;
mod listing;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::future::join_all;
use minke_cri::{self as cri, ContainerEventType, Error, ErrorKind, Result};
use minke_keeper::Spawner;
use tokio::sync::{Notify, broadcast};

pub(crate) use self::index::Index;
use self::listing::{has_labels, is_wanted};
use crate::container::Container;
use crate::error::to_cri;
use crate::handler::Handlers;
use crate::images::{self, Images};
use crate::keeper::Keepers;
use crate::sandbox::Sandbox;
use crate::shared::{Shared, blocking};
use crate::stats::Stats;
use crate::streams::Streams;
use crate::unsupported;
use crate::{Config, exec, resume};

/// A subscriber that falls further behind than this is told so, and lists.
const EVENT_BACKLOG: usize = 1024;

pub struct BuiltinRuntime {
    shared: Arc<Shared>,
    sandboxes: Index<Sandbox>,
    containers: Index<Container>,
    stats: Arc<Stats>,
    streams: Streams,
    departures: Notify,
}

impl BuiltinRuntime {
    /// A runtime that no other will take over from, and so keeps no records. Must be called within a tokio runtime.
    pub fn new(config: Config, spawner: Spawner) -> std::io::Result<Self> {
        Self::assemble(config, spawner, false)
    }

    /// Takes over whatever the last runtime to be started this way left in the same directories, however it ended.
    /// The caller must know that it has ended.
    pub async fn resume(config: Config, spawner: Spawner) -> anyhow::Result<Self> {
        let runtime = Self::assemble(config, spawner, true)?;
        for sandbox in resume::take_over(&runtime.shared).await? {
            for container in sandbox.containers() {
                let name = index::container_name(&sandbox.id, container.status().metadata.as_ref())?;
                runtime.containers.reserve(name)?.give_to(&container.id, &container);
            }
            runtime.sandboxes.reserve(index::sandbox_name(&sandbox.config)?)?.give_to(&sandbox.id, &sandbox);
        }
        Ok(runtime)
    }

    fn assemble(config: Config, spawner: Spawner, keeps_records: bool) -> std::io::Result<Self> {
        let (images, keepers, handlers) = (Images::new(&config), Keepers::new(spawner)?, Handlers::new(&config));
        let events = broadcast::Sender::new(EVENT_BACKLOG);
        let levels = Default::default();
        let shared = Arc::new(Shared { config, images, keepers, handlers, levels, keeps_records, events });
        let (sandboxes, containers) = (Index::of("sandbox"), Index::of("container"));
        let streams = Streams::new(sandboxes.clone(), containers.clone());
        Ok(Self { shared, sandboxes, containers, stats: Arc::default(), streams, departures: Notify::new() })
    }

    /// Exec, attach and port-forward for a caller in this process, with no URL or socket between.
    pub fn streams(&self) -> Arc<dyn minke_streams::Backend> {
        self.streams.backend()
    }

    /// Returns once any sandbox has been removed since the last call. It serves one caller.
    pub async fn departure(&self) {
        self.departures.notified().await;
    }

    async fn with_images<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Images) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared.clone();
        blocking(move || work(&shared.images)).await.map_err(to_cri)
    }
}

/// Pods keep running.
impl Drop for BuiltinRuntime {
    fn drop(&mut self) {
        // A sandbox and its containers hold each other.
        for container in self.containers.all() {
            container.sandbox.forget(&container.id);
        }
    }
}

#[async_trait]
impl cri::Runtime for BuiltinRuntime {
    fn name(&self) -> &str {
        "minke"
    }

    async fn events(&self) -> Result<cri::Events> {
        let next = |receiver: Option<broadcast::Receiver<_>>| async move {
            let mut receiver = receiver?;
            Some(match receiver.recv().await {
                Ok(event) => (Ok(Arc::unwrap_or_clone(event)), Some(receiver)),
                Err(error) => (Err(Error::new(ErrorKind::Unavailable, format!("events were lost: {error}"))), None),
            })
        };
        Ok(futures_util::stream::unfold(Some(self.shared.events.subscribe()), next).boxed())
    }

    async fn run_pod_sandbox(&self, config: &cri::PodSandboxConfig, handler: &str) -> Result<String> {
        let name = self.sandboxes.reserve(index::sandbox_name(config)?)?;
        let sandbox = Sandbox::run(&self.shared, config, handler).await.map_err(to_cri)?;
        name.give_to(&sandbox.id, &sandbox);
        sandbox.announce(&sandbox.id, ContainerEventType::Started);
        Ok(sandbox.id.clone())
    }

    async fn stop_pod_sandbox(&self, id: &str) -> Result<()> {
        let Some(sandbox) = self.sandboxes.find(id)? else { return Ok(()) };
        sandbox.stop().await.map_err(to_cri)
    }

    async fn remove_pod_sandbox(&self, id: &str) -> Result<()> {
        let Some(sandbox) = self.sandboxes.find(id)? else { return Ok(()) };
        sandbox.stop().await.map_err(to_cri)?;
        let containers = sandbox.containers();
        let removals = containers.iter().map(|container| self.remove_container(&container.id));
        join_all(removals).await.into_iter().collect::<Result<()>>()?;
        sandbox.remove().await.map_err(to_cri)?;
        self.sandboxes.remove(&sandbox.id);
        self.departures.notify_one();
        Ok(())
    }

    async fn pod_sandbox_status(&self, id: &str) -> Result<cri::PodSandboxStatus> {
        Ok(self.sandboxes.get(id)?.status())
    }

    async fn list_pod_sandboxes(&self, filter: &cri::PodSandboxFilter) -> Result<Vec<cri::PodSandbox>> {
        Ok(self.sandboxes.all().iter().filter_map(|sandbox| listing::sandbox_row(sandbox, filter)).collect())
    }

    async fn create_container(
        &self,
        sandbox_id: &str,
        config: &cri::ContainerConfig,
        sandbox_config: &cri::PodSandboxConfig,
    ) -> Result<String> {
        let sandbox = self.sandboxes.get(sandbox_id)?;
        unsupported::refuse_privilege(config, [&sandbox.config, sandbox_config]).map_err(to_cri)?;
        let name = self.containers.reserve(index::container_name(&sandbox.id, config.metadata.as_ref())?)?;
        let target = Container::target_of(config).map(|id| self.containers.get(id)).transpose()?;
        let container = Container::create(sandbox, config.clone(), target).await.map_err(to_cri)?;
        // In this order, a sandbox's removal can find every container that the sandbox holds.
        name.give_to(&container.id, &container);
        if let Err(error) = container.sandbox.admit(&container) {
            return self.remove_container(&container.id).await.and(Err(to_cri(error)));
        }
        container.sandbox.announce(&container.id, ContainerEventType::Created);
        Ok(container.id.clone())
    }

    async fn start_container(&self, id: &str) -> Result<()> {
        self.containers.get(id)?.start().await.map_err(to_cri)
    }

    async fn stop_container(&self, id: &str, timeout: Duration) -> Result<()> {
        let Some(container) = self.containers.find(id)? else { return Ok(()) };
        container.stop(timeout).await.map_err(to_cri)
    }

    async fn remove_container(&self, id: &str) -> Result<()> {
        let Some(container) = self.containers.find(id)? else { return Ok(()) };
        container.remove().await.map_err(to_cri)?;
        self.containers.remove(&container.id);
        Ok(())
    }

    async fn container_status(&self, id: &str) -> Result<cri::ContainerStatus> {
        Ok(self.containers.get(id)?.status())
    }

    async fn list_containers(&self, filter: &cri::ContainerFilter) -> Result<Vec<cri::Container>> {
        Ok(self.containers.all().iter().filter_map(|container| listing::container_row(container, filter)).collect())
    }

    async fn exec_sync(
        &self,
        id: &str,
        command: &[String],
        timeout: Option<Duration>,
    ) -> Result<cri::ExecSyncResponse> {
        exec::collect(&*self.containers.get(id)?, command, timeout).await.map_err(to_cri)
    }

    async fn update_container_resources(&self, id: &str, resources: &cri::LinuxContainerResources) -> Result<()> {
        self.containers.get(id)?.resize(resources).await.map_err(to_cri)
    }

    async fn reopen_container_log(&self, id: &str) -> Result<()> {
        self.containers.get(id)?.reopen_log().await.map_err(to_cri)
    }

    async fn exec(&self, request: &cri::ExecRequest) -> Result<String> {
        self.streams.exec_url(request).await.map_err(to_cri)
    }

    async fn attach(&self, request: &cri::AttachRequest) -> Result<String> {
        self.streams.attach_url(request).await.map_err(to_cri)
    }

    async fn port_forward(&self, request: &cri::PortForwardRequest) -> Result<String> {
        self.streams.port_forward_url(request).await.map_err(to_cri)
    }

    async fn version(&self) -> Result<cri::VersionResponse> {
        Ok(describe::version(self.name()))
    }

    async fn status(&self) -> Result<cri::StatusResponse> {
        Ok(describe::status(&self.shared).await)
    }

    async fn cgroup_driver(&self) -> Result<cri::CgroupDriver> {
        Ok(self.shared.config.cgroup_driver.report(&self.sandboxes.all()))
    }

    async fn container_info(&self, id: &str) -> Result<BTreeMap<String, String>> {
        describe::container(&*self.containers.get(id)?).map_err(to_cri)
    }

    async fn pod_sandbox_info(&self, id: &str) -> Result<BTreeMap<String, String>> {
        Ok(describe::sandbox(&*self.sandboxes.get(id)?))
    }

    async fn set_pod_cidr(&self, ranges: &str) -> Result<()> {
        self.shared.config.network.set_pod_cidr(ranges).map_err(to_cri)
    }

    async fn image_status(&self, image: &cri::ImageSpec) -> Result<Option<cri::Image>> {
        let name = image.image.clone();
        self.with_images(move |store| Ok(store.find(&name)?.map(images::to_cri))).await
    }

    async fn pull_image(&self, image: &cri::ImageSpec, auth: Option<&cri::AuthConfig>) -> Result<String> {
        let progress = (self.shared.config.watch_pull)(&image.image);
        Ok(self.shared.images.pull(&image.image, auth, progress).await.map_err(to_cri)?.id)
    }

    async fn list_images(&self) -> Result<Vec<cri::Image>> {
        self.with_images(|store| Ok(store.list()?.into_iter().map(images::to_cri).collect())).await
    }

    async fn remove_image(&self, image: &cri::ImageSpec) -> Result<()> {
        let name = image.image.clone();
        self.with_images(move |store| store.remove(&name)).await
    }

    async fn list_container_stats(&self, filter: &cri::ContainerStatsFilter) -> Result<Vec<cri::ContainerStats>> {
        let (stats, mut containers) = (self.stats.clone(), self.containers.all());
        containers.retain(|container| {
            is_wanted(&filter.id, &container.id)
                && is_wanted(&filter.pod_sandbox_id, &container.sandbox.id)
                && has_labels(&filter.label_selector, &container.status().labels)
        });
        blocking(move || Ok(stats.of_containers(&containers))).await.map_err(to_cri)
    }

    async fn list_pod_sandbox_stats(&self, filter: &cri::PodSandboxStatsFilter) -> Result<Vec<cri::PodSandboxStats>> {
        let (stats, mut sandboxes) = (self.stats.clone(), self.sandboxes.all());
        sandboxes.retain(|it| is_wanted(&filter.id, &it.id) && has_labels(&filter.label_selector, &it.config.labels));
        blocking(move || Ok(stats.of_sandboxes(&sandboxes))).await.map_err(to_cri)
    }

    async fn image_fs_info(&self) -> Result<cri::ImageFsInfoResponse> {
        let (stats, shared, containers) = (self.stats.clone(), self.shared.clone(), self.containers.all());
        blocking(move || stats.of_filesystems(&shared.config, &containers)).await.map_err(to_cri)
    }
}
