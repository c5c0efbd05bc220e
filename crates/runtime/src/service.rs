//! The CRI trait: finds what an id names, and passes the call on.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::future::join_all;
use minke_cri::{self as cri, ContainerEventType, Error, ErrorKind, Result};
use minke_keeper::Spawner;
use tokio::sync::broadcast;

use crate::container::Container;
use crate::error::to_cri;
use crate::images::{self, Images};
use crate::keeper::Keepers;
use crate::sandbox::Sandbox;
use crate::shared::{Shared, blocking, lock};
use crate::stats::Stats;
use crate::{Config, exec};

/// A subscriber that falls further behind than this is told so, and lists.
const EVENT_BACKLOG: usize = 1024;

pub struct BuiltinRuntime {
    shared: Arc<Shared>,
    sandboxes: Index<Sandbox>,
    containers: Index<Container>,
    stats: Arc<Stats>,
}

impl BuiltinRuntime {
    /// Must be called within a tokio runtime.
    pub fn new(config: Config, spawner: Spawner) -> std::io::Result<Self> {
        let (images, keepers) = (Images::new(&config), Keepers::new(spawner)?);
        let shared = Arc::new(Shared { config, images, keepers, events: broadcast::Sender::new(EVENT_BACKLOG) });
        Ok(Self { shared, sandboxes: Index::of("sandbox"), containers: Index::of("container"), stats: Arc::default() })
    }

    async fn with_images<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Images) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared.clone();
        blocking(move || work(&shared.images)).await.map_err(to_cri)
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
        if !handler.is_empty() {
            return Err(Error::new(ErrorKind::InvalidArgument, format!("there is no runtime handler {handler:?}")));
        }
        let sandbox = Sandbox::run(&self.shared, config).await.map_err(to_cri)?;
        self.sandboxes.insert(&sandbox.id, &sandbox);
        sandbox.announce(&sandbox.id, ContainerEventType::Started);
        Ok(sandbox.id.clone())
    }

    async fn stop_pod_sandbox(&self, id: &str) -> Result<()> {
        let Ok(sandbox) = self.sandboxes.get(id) else { return Ok(()) };
        sandbox.stop().await.map_err(to_cri)
    }

    async fn remove_pod_sandbox(&self, id: &str) -> Result<()> {
        let Ok(sandbox) = self.sandboxes.get(id) else { return Ok(()) };
        sandbox.stop().await.map_err(to_cri)?;
        let containers = sandbox.containers();
        let removals = containers.iter().map(|container| self.remove_container(&container.id));
        join_all(removals).await.into_iter().collect::<Result<()>>()?;
        sandbox.remove().await.map_err(to_cri)?;
        self.sandboxes.remove(id);
        Ok(())
    }

    async fn pod_sandbox_status(&self, id: &str) -> Result<cri::PodSandboxStatus> {
        Ok(self.sandboxes.get(id)?.status())
    }

    async fn list_pod_sandboxes(&self, filter: &cri::PodSandboxFilter) -> Result<Vec<cri::PodSandbox>> {
        let statuses = self.sandboxes.all().into_iter().map(|sandbox| sandbox.status());
        let wanted = statuses
            .filter(|status| is_wanted(&filter.id, &status.id) && has_labels(&filter.label_selector, &status.labels));
        let row = |status: cri::PodSandboxStatus| cri::PodSandbox {
            id: status.id,
            metadata: status.metadata,
            state: status.state,
            created_at: status.created_at,
            labels: status.labels,
            annotations: status.annotations,
            runtime_handler: status.runtime_handler,
        };
        Ok(wanted.map(row).collect())
    }

    async fn create_container(
        &self,
        sandbox_id: &str,
        config: &cri::ContainerConfig,
        _: &cri::PodSandboxConfig,
    ) -> Result<String> {
        let container = Container::create(self.sandboxes.get(sandbox_id)?, config.clone()).await.map_err(to_cri)?;
        self.containers.insert(&container.id, &container);
        container.sandbox.announce(&container.id, ContainerEventType::Created);
        Ok(container.id.clone())
    }

    async fn start_container(&self, id: &str) -> Result<()> {
        self.containers.get(id)?.start().await.map_err(to_cri)
    }

    async fn stop_container(&self, id: &str, timeout: Duration) -> Result<()> {
        let Ok(container) = self.containers.get(id) else { return Ok(()) };
        container.stop(timeout).await.map_err(to_cri)
    }

    async fn remove_container(&self, id: &str) -> Result<()> {
        let Ok(container) = self.containers.get(id) else { return Ok(()) };
        container.remove().await.map_err(to_cri)?;
        self.containers.remove(id);
        Ok(())
    }

    async fn container_status(&self, id: &str) -> Result<cri::ContainerStatus> {
        Ok(self.containers.get(id)?.status())
    }

    async fn list_containers(&self, filter: &cri::ContainerFilter) -> Result<Vec<cri::Container>> {
        let row = |container: Arc<Container>| {
            let (status, pod_sandbox_id) = (container.status(), container.sandbox.id.clone());
            let wanted = is_wanted(&filter.id, &status.id)
                && is_wanted(&filter.pod_sandbox_id, &pod_sandbox_id)
                && has_labels(&filter.label_selector, &status.labels);
            wanted.then_some(cri::Container {
                id: status.id,
                pod_sandbox_id,
                metadata: status.metadata,
                image: status.image,
                image_ref: status.image_ref,
                state: status.state,
                created_at: status.created_at,
                labels: status.labels,
                annotations: status.annotations,
                image_id: status.image_id,
            })
        };
        Ok(self.containers.all().into_iter().filter_map(row).collect())
    }

    async fn exec_sync(
        &self,
        id: &str,
        command: &[String],
        timeout: Option<Duration>,
    ) -> Result<cri::ExecSyncResponse> {
        exec::run(&*self.containers.get(id)?, command, timeout).await.map_err(to_cri)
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

fn is_wanted(filter: &str, id: &str) -> bool {
    filter.is_empty() || filter == id
}

fn has_labels(selector: &BTreeMap<String, String>, labels: &BTreeMap<String, String>) -> bool {
    selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// Sandboxes or containers, by id.
struct Index<T> {
    noun: &'static str,
    items: Mutex<HashMap<String, Arc<T>>>,
}

impl<T> Index<T> {
    fn of(noun: &'static str) -> Self {
        Self { noun, items: Mutex::default() }
    }

    fn get(&self, id: &str) -> Result<Arc<T>> {
        let missing = || Error::new(ErrorKind::NotFound, format!("there is no {} {id}", self.noun));
        lock(&self.items).get(id).cloned().ok_or_else(missing)
    }

    fn all(&self) -> Vec<Arc<T>> {
        lock(&self.items).values().cloned().collect()
    }

    fn insert(&self, id: &str, item: &Arc<T>) {
        lock(&self.items).insert(id.to_owned(), item.clone());
    }

    fn remove(&self, id: &str) {
        lock(&self.items).remove(id);
    }
}
