//! A runtime in which the container `app` of the pod `uid` runs.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use minke_cri::*;

#[derive(Default)]
pub(crate) struct FakeRuntime {
    /// Of the container `old`.
    pub old_log: PathBuf,
    pub stream_url: Mutex<String>,
    /// As `Debug` shows them.
    pub stream_requests: Mutex<Vec<String>>,
}

impl FakeRuntime {
    fn stream(&self, request: &dyn std::fmt::Debug) -> Result<String> {
        self.stream_requests.lock().unwrap().push(format!("{request:?}"));
        Ok(self.stream_url.lock().unwrap().clone())
    }
}

#[async_trait]
impl Runtime for FakeRuntime {
    fn name(&self) -> &str {
        "fake"
    }

    async fn list_containers(&self, filter: &ContainerFilter) -> Result<Vec<Container>> {
        assert_eq!(filter.state.as_ref().unwrap().state(), ContainerState::Running);
        let labels = [("io.kubernetes.container.name", "app"), ("io.kubernetes.pod.uid", "uid")];
        let matches = filter.label_selector.iter().all(|(key, value)| labels.contains(&(key, value)));
        Ok(Vec::from_iter(matches.then(|| Container {
            id: "new".into(),
            pod_sandbox_id: "box".into(),
            metadata: Some(ContainerMetadata { name: "app".into(), attempt: 1 }),
            image: Some(ImageSpec { image: "sha256:1".into(), ..ImageSpec::default() }),
            ..Container::default()
        })))
    }

    async fn list_pod_sandboxes(&self, _: &PodSandboxFilter) -> Result<Vec<PodSandbox>> {
        let sandbox = |id: &str, name: &str, state: PodSandboxState| {
            let metadata =
                PodSandboxMetadata { name: name.into(), uid: "uid".into(), namespace: "ns".into(), attempt: 0 };
            PodSandbox { id: id.into(), metadata: Some(metadata), state: state.into(), ..PodSandbox::default() }
        };
        Ok(vec![sandbox("box", "pod", PodSandboxState::Ready), sandbox("dead", "done", PodSandboxState::NotReady)])
    }

    async fn container_status(&self, id: &str) -> Result<ContainerStatus> {
        let status = ContainerStatus { log_path: self.old_log.display().to_string(), ..ContainerStatus::default() };
        (id == "old").then_some(status).ok_or(Error::new(ErrorKind::NotFound, "no such container"))
    }

    async fn exec_sync(&self, id: &str, command: &[String], _: Option<Duration>) -> Result<ExecSyncResponse> {
        let (stdout, exit_code) = (format!("{id} {command:?}").into(), (command[0] == "false").into());
        Ok(ExecSyncResponse { stdout, stderr: "!".into(), exit_code })
    }

    async fn exec(&self, request: &ExecRequest) -> Result<String> {
        self.stream(request)
    }

    async fn attach(&self, request: &AttachRequest) -> Result<String> {
        self.stream(request)
    }

    async fn port_forward(&self, request: &PortForwardRequest) -> Result<String> {
        self.stream(request)
    }

    async fn events(&self) -> Result<Events> {
        unreachable!()
    }

    async fn run_pod_sandbox(&self, _: &PodSandboxConfig, _: &str) -> Result<String> {
        unreachable!()
    }

    async fn stop_pod_sandbox(&self, _: &str) -> Result<()> {
        unreachable!()
    }

    async fn remove_pod_sandbox(&self, _: &str) -> Result<()> {
        unreachable!()
    }

    async fn pod_sandbox_status(&self, _: &str) -> Result<PodSandboxStatus> {
        unreachable!()
    }

    async fn create_container(&self, _: &str, _: &ContainerConfig, _: &PodSandboxConfig) -> Result<String> {
        unreachable!()
    }

    async fn start_container(&self, _: &str) -> Result<()> {
        unreachable!()
    }

    async fn stop_container(&self, _: &str, _: Duration) -> Result<()> {
        unreachable!()
    }

    async fn remove_container(&self, _: &str) -> Result<()> {
        unreachable!()
    }

    async fn image_status(&self, _: &ImageSpec) -> Result<Option<Image>> {
        unreachable!()
    }

    async fn pull_image(&self, _: &ImageSpec, _: Option<&AuthConfig>) -> Result<String> {
        unreachable!()
    }

    async fn list_images(&self) -> Result<Vec<Image>> {
        unreachable!()
    }

    async fn remove_image(&self, _: &ImageSpec) -> Result<()> {
        unreachable!()
    }
}
