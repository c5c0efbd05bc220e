//! A runtime whose slow calls wait for the test, and which notes what becomes of each.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use minke_cri::*;
use tokio::sync::{Semaphore, broadcast};

pub(super) struct Scripted {
    notes: Mutex<Vec<String>>,
    /// A permit lets one slow call end.
    pub gate: Semaphore,
    pub events: broadcast::Sender<Result<ContainerEventResponse>>,
}

struct Ending<'a>(&'a Scripted, String);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.notes.lock().unwrap().push(self.1.clone());
    }
}

impl Scripted {
    pub(super) fn new() -> Self {
        Self { notes: Mutex::default(), gate: Semaphore::new(0), events: broadcast::Sender::new(8) }
    }

    pub(super) fn noted(&self, note: &str) -> bool {
        self.notes.lock().unwrap().iter().any(|each| each == note)
    }

    async fn slow<T: Default>(&self, call: &str) -> Result<T> {
        self.notes.lock().unwrap().push(format!("{call} began"));
        let mut ending = Ending(self, format!("{call} abandoned"));
        self.gate.acquire().await.unwrap().forget();
        ending.1 = format!("{call} finished");
        Ok(T::default())
    }
}

#[async_trait]
impl Runtime for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn version(&self) -> Result<VersionResponse> {
        Ok(VersionResponse { runtime_name: self.name().into(), ..Default::default() })
    }

    async fn events(&self) -> Result<Events> {
        let next = async |mut events: broadcast::Receiver<_>| Some((events.recv().await.ok()?, events));
        Ok(stream::unfold(self.events.subscribe(), next).boxed())
    }

    async fn run_pod_sandbox(&self, _: &PodSandboxConfig, _: &str) -> Result<String> {
        self.slow("run").await
    }

    async fn stop_pod_sandbox(&self, _: &str) -> Result<()> {
        self.slow("stop sandbox").await
    }

    async fn remove_pod_sandbox(&self, _: &str) -> Result<()> {
        self.slow("remove sandbox").await
    }

    async fn pod_sandbox_status(&self, id: &str) -> Result<PodSandboxStatus> {
        Err(Error::new(ErrorKind::NotFound, format!("there is no {id}")))
    }

    async fn list_pod_sandboxes(&self, _: &PodSandboxFilter) -> Result<Vec<PodSandbox>> {
        Ok(self.noted("run finished").then(PodSandbox::default).into_iter().collect())
    }

    async fn create_container(&self, _: &str, _: &ContainerConfig, _: &PodSandboxConfig) -> Result<String> {
        self.slow("create").await
    }

    async fn start_container(&self, _: &str) -> Result<()> {
        self.slow("start").await
    }

    async fn stop_container(&self, _: &str, _: Duration) -> Result<()> {
        self.slow("stop").await
    }

    async fn remove_container(&self, _: &str) -> Result<()> {
        self.slow("remove").await
    }

    async fn container_status(&self, id: &str) -> Result<ContainerStatus> {
        Ok(ContainerStatus { id: id.into(), ..Default::default() })
    }

    async fn list_containers(&self, _: &ContainerFilter) -> Result<Vec<Container>> {
        Ok(Vec::new())
    }

    async fn exec_sync(&self, _: &str, _: &[String], _: Option<Duration>) -> Result<ExecSyncResponse> {
        self.slow("exec").await
    }

    async fn image_status(&self, _: &ImageSpec) -> Result<Option<Image>> {
        Ok(None)
    }

    async fn pull_image(&self, _: &ImageSpec, _: Option<&AuthConfig>) -> Result<String> {
        self.slow("pull").await
    }

    async fn list_images(&self) -> Result<Vec<Image>> {
        Ok(Vec::new())
    }

    async fn remove_image(&self, _: &ImageSpec) -> Result<()> {
        self.slow("remove image").await
    }
}
