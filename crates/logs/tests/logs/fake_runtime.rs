//! A runtime with one container, the first run of `app` in the pod `uid`.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use minke_cri::*;

pub(crate) struct FakeRuntime {
    pub log: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub container: ContainerState,
    pub refuses_to_reopen: bool,
    /// Whether a reopening leaves the old file open, in `old_file`.
    pub lingers: bool,
    pub old_file: Option<File>,
    pub listings: usize,
    pub reopenings: usize,
    file: Option<File>,
}

impl FakeRuntime {
    pub(crate) fn new(root: &Path) -> Arc<Self> {
        let state = State { container: ContainerState::Running, ..State::default() };
        Arc::new(Self { log: root.join("space_pod_uid/app/0.log"), state: Mutex::new(state) })
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn open(&self) -> File {
        fs::create_dir_all(self.log.parent().unwrap()).unwrap();
        OpenOptions::new().append(true).create(true).open(&self.log).unwrap()
    }

    pub(crate) fn print(&self, text: &str) {
        let records: String = text.lines().map(|line| format!("2020-01-01T00:00:00Z stdout F {line}\n")).collect();
        self.state().file.get_or_insert_with(|| self.open()).write_all(records.as_bytes()).unwrap();
    }
}

#[async_trait]
impl Runtime for FakeRuntime {
    fn name(&self) -> &str {
        "fake"
    }

    async fn list_containers(&self, filter: &ContainerFilter) -> Result<Vec<Container>> {
        let labels = [("io.kubernetes.container.name", "app"), ("io.kubernetes.pod.uid", "uid")];
        assert_eq!(filter.label_selector, labels.map(|(key, value)| (key.into(), value.into())).into());
        let mut state = self.state();
        state.listings += 1;
        let metadata = Some(ContainerMetadata { name: "app".into(), attempt: 0 });
        Ok(vec![Container { id: "id".into(), metadata, state: state.container.into(), ..Container::default() }])
    }

    async fn reopen_container_log(&self, id: &str) -> Result<()> {
        assert_eq!(id, "id");
        let mut state = self.state();
        state.reopenings += 1;
        if state.refuses_to_reopen {
            return Err(Error::new(ErrorKind::Failed, "refused"));
        }
        state.old_file = state.file.replace(self.open()).filter(|_| state.lingers);
        Ok(())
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

    async fn list_pod_sandboxes(&self, _: &PodSandboxFilter) -> Result<Vec<PodSandbox>> {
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

    async fn container_status(&self, _: &str) -> Result<ContainerStatus> {
        unreachable!()
    }

    async fn exec_sync(&self, _: &str, _: &[String], _: Option<Duration>) -> Result<ExecSyncResponse> {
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
