//! A runtime whose containers do what their command says: `exit N`, `ignore` the stop signal, or `fail` to start.
//! Any other runs until it is signalled. Images are present unless they are under `registry.test`. For a pod named
//! `hangs-at-CALL`, the first such call is never answered.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use minke_cri::*;
use tokio::sync::{mpsc, watch};

#[derive(Default)]
pub(crate) struct FakeRuntime {
    pub state: watch::Sender<State>,
    subscriber: Mutex<Option<mpsc::UnboundedSender<ContainerEventResponse>>>,
}

#[derive(Default)]
pub(crate) struct State {
    pub sandboxes: BTreeMap<String, (PodSandboxConfig, PodSandboxStatus)>,
    /// By `<pod>/<container>/<attempt>`.
    pub containers: BTreeMap<String, FakeContainer>,
    pub calls: Vec<String>,
    /// The next call of each of these kinds does its work, and then fails.
    pub lost_answers: Vec<&'static str>,
}

#[derive(Clone)]
pub(crate) struct FakeContainer {
    pub sandbox: String,
    pub config: ContainerConfig,
    pub status: ContainerStatus,
}

fn not_found() -> Error {
    Error::new(ErrorKind::NotFound, "not found")
}

/// Logs when the work that holds it is dropped.
struct Abandoned<'a>(&'a FakeRuntime, &'static str);

impl Drop for Abandoned<'_> {
    fn drop(&mut self) {
        self.0.log(format!("abandoned {}", self.1));
    }
}

impl FakeRuntime {
    pub(crate) fn container(&self, id: &str) -> Result<FakeContainer> {
        self.state.borrow().containers.get(id).cloned().ok_or_else(not_found)
    }

    pub(crate) fn exit(&self, id: &str, code: i32) {
        self.state.send_modify(|state| {
            let status = &mut state.containers.get_mut(id).unwrap().status;
            if status.state() != ContainerState::Exited {
                (status.state, status.exit_code) = (ContainerState::Exited.into(), code);
            }
        });
        self.announce(&self.container(id).unwrap().sandbox);
    }

    pub(crate) fn kill_sandbox(&self, id: &str) {
        let mut running = Vec::new();
        self.state.send_modify(|state| {
            state.sandboxes.get_mut(id).unwrap().1.set_state(PodSandboxState::NotReady);
            running.extend(state.containers.iter().filter(|(_, each)| each.sandbox == id).map(|(id, _)| id.clone()));
        });
        running.iter().for_each(|id| self.exit(id, 137));
        self.announce(id);
    }

    /// Events are lost until the node subscribes again.
    pub(crate) fn break_events(&self) {
        self.subscriber.lock().unwrap().take();
    }

    fn announce(&self, sandbox: &str) {
        let state = self.state.borrow();
        let containers = state.containers.values().filter(|each| each.sandbox == sandbox);
        let event = ContainerEventResponse {
            container_event_type: ContainerEventType::Stopped.into(),
            pod_sandbox_status: state.sandboxes.get(sandbox).map(|(_, status)| status.clone()),
            containers_statuses: containers.map(|each| each.status.clone()).collect(),
            ..Default::default()
        };
        if let Some(subscriber) = &*self.subscriber.lock().unwrap() {
            subscriber.send(event).ok();
        }
    }

    fn answer(&self, kind: &str, id: String) -> Result<String> {
        let is_lost =
            self.state.send_if_modified(|state| state.lost_answers.extract_if(.., |it| *it == kind).count() > 0);
        if is_lost { Err(Error::new(ErrorKind::Unavailable, "the answer was lost")) } else { Ok(id) }
    }

    fn log(&self, call: String) {
        self.state.send_modify(|state| state.calls.push(call));
    }

    async fn hang_if_named(&self, call: &'static str, id: &str) {
        let is_first = !self.state.borrow().calls.contains(&format!("hanging {call}"));
        if is_first && id.starts_with(&format!("hangs-at-{call}/")) {
            self.hang(call).await
        }
    }

    async fn hang<T>(&self, what: &'static str) -> T {
        self.log(format!("hanging {what}"));
        let _guard = Abandoned(self, what);
        std::future::pending().await
    }
}

#[async_trait]
impl Runtime for FakeRuntime {
    fn name(&self) -> &str {
        "fake"
    }

    async fn events(&self) -> Result<Events> {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        *self.subscriber.lock().unwrap() = Some(sender);
        Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).boxed())
    }

    async fn run_pod_sandbox(&self, config: &PodSandboxConfig, _: &str) -> Result<String> {
        let metadata = config.metadata.as_ref().unwrap();
        let id = format!("{}/{}", metadata.name, metadata.attempt);
        self.hang_if_named("sandbox", &id).await;
        let network = Some(PodSandboxNetworkStatus { ip: "127.0.0.1".into(), ..Default::default() });
        let status = PodSandboxStatus { id: id.clone(), labels: config.labels.clone(), network, ..Default::default() };
        self.state.send_modify(|state| assert!(state.sandboxes.insert(id.clone(), (config.clone(), status)).is_none()));
        self.answer("sandbox", id)
    }

    async fn stop_pod_sandbox(&self, id: &str) -> Result<()> {
        self.hang_if_named("teardown", id).await;
        self.kill_sandbox(id);
        Ok(())
    }

    async fn remove_pod_sandbox(&self, id: &str) -> Result<()> {
        self.hang_if_named("removal", id).await;
        self.state.send_modify(|state| {
            state.sandboxes.remove(id);
            state.containers.retain(|_, each| each.sandbox != id);
        });
        Ok(())
    }

    async fn pod_sandbox_status(&self, id: &str) -> Result<PodSandboxStatus> {
        Ok(self.state.borrow().sandboxes.get(id).ok_or_else(not_found)?.1.clone())
    }

    async fn list_pod_sandboxes(&self, _: &PodSandboxFilter) -> Result<Vec<PodSandbox>> {
        let row = |(id, (config, _)): (&String, &(PodSandboxConfig, _))| PodSandbox {
            id: id.clone(),
            metadata: config.metadata.clone(),
            labels: config.labels.clone(),
            ..Default::default()
        };
        Ok(self.state.borrow().sandboxes.iter().map(row).collect())
    }

    async fn create_container(
        &self,
        sandbox: &str,
        config: &ContainerConfig,
        pod: &PodSandboxConfig,
    ) -> Result<String> {
        let ContainerMetadata { name, attempt } = config.metadata.clone().unwrap();
        let is_privileged = config.linux.as_ref().unwrap().security_context.as_ref().unwrap().privileged;
        assert!(!is_privileged || pod.linux.as_ref().unwrap().security_context.as_ref().unwrap().privileged);
        let id = format!("{}/{name}/{attempt}", pod.metadata.as_ref().unwrap().name);
        self.hang_if_named("create", &id).await;
        let status = ContainerStatus { id: id.clone(), labels: config.labels.clone(), ..Default::default() };
        let container = FakeContainer { sandbox: sandbox.into(), config: config.clone(), status };
        self.state.send_modify(|state| assert!(state.containers.insert(id.clone(), container).is_none()));
        self.answer("container", id)
    }

    async fn start_container(&self, id: &str) -> Result<()> {
        self.log(format!("start {id}"));
        self.hang_if_named("start", id).await;
        self.answer("start request", id.into())?;
        let FakeContainer { config: ContainerConfig { command, .. }, status, .. } = self.container(id)?;
        if status.state() != ContainerState::Created {
            return Err(Error::new(ErrorKind::Failed, "it has been started before"));
        }
        if command == ["fail"] {
            self.exit(id, 128);
            return Err(Error::new(ErrorKind::Failed, "no such program"));
        }
        self.state.send_modify(|state| state.containers.get_mut(id).unwrap().status.set_state(ContainerState::Running));
        if command.first().is_some_and(|word| word == "exit") {
            self.exit(id, command[1].parse().unwrap());
        }
        self.answer("start", id.into()).map(drop)
    }

    async fn stop_container(&self, id: &str, timeout: Duration) -> Result<()> {
        self.log(format!("{} {id}", if timeout.is_zero() { "kill" } else { "signal" }));
        self.hang_if_named("stop", id).await;
        if self.container(id)?.config.command == ["ignore"] && !timeout.is_zero() {
            return self.hang("signal").await;
        }
        self.exit(id, if timeout.is_zero() { 137 } else { 0 });
        Ok(())
    }

    async fn remove_container(&self, id: &str) -> Result<()> {
        self.state.send_modify(|state| drop(state.containers.remove(id)));
        Ok(())
    }

    async fn container_status(&self, id: &str) -> Result<ContainerStatus> {
        self.hang_if_named("status", id).await;
        Ok(self.container(id)?.status)
    }

    async fn list_containers(&self, _: &ContainerFilter) -> Result<Vec<Container>> {
        let row = |(id, FakeContainer { sandbox, config, .. }): (&String, &FakeContainer)| Container {
            id: id.clone(),
            pod_sandbox_id: sandbox.clone(),
            metadata: config.metadata.clone(),
            labels: config.labels.clone(),
            annotations: config.annotations.clone(),
            ..Default::default()
        };
        Ok(self.state.borrow().containers.iter().map(row).collect())
    }

    async fn update_container_resources(&self, id: &str, resources: &LinuxContainerResources) -> Result<()> {
        self.log(format!("resize {id} to {} shares", resources.cpu_shares));
        Ok(())
    }

    async fn exec_sync(&self, _: &str, command: &[String], _: Option<Duration>) -> Result<ExecSyncResponse> {
        self.log(format!("exec {}", command.join(" ")));
        self.answer("exec", String::new())?;
        match command[0].as_str() {
            "hang" => self.hang("exec").await,
            "slow" => Err(Error::new(ErrorKind::DeadlineExceeded, "timed out")),
            "false" => Ok(ExecSyncResponse { exit_code: 1, stdout: "out ".into(), stderr: "err".into() }),
            _ => Ok(ExecSyncResponse::default()),
        }
    }

    async fn image_status(&self, image: &ImageSpec) -> Result<Option<Image>> {
        if image.image.contains(' ') {
            return Err(Error::new(ErrorKind::InvalidArgument, "invalid reference format"));
        }
        Ok((!image.image.starts_with("registry.test/")).then(|| Image { id: "sha256:1".into(), ..Default::default() }))
    }

    async fn pull_image(&self, image: &ImageSpec, auth: Option<&AuthConfig>) -> Result<String> {
        match auth.map(|auth| auth.password.as_str()) {
            _ if image.image == "registry.test/stalled" => self.hang("pull").await,
            Some("right") => Ok("sha256:1".into()),
            _ => Err(Error::new(ErrorKind::Failed, "unauthorized")),
        }
    }

    async fn list_images(&self) -> Result<Vec<Image>> {
        Ok(Vec::new())
    }

    async fn version(&self) -> Result<VersionResponse> {
        Ok(VersionResponse::default())
    }

    async fn status(&self) -> Result<StatusResponse> {
        let kinds = [RuntimeCondition::RUNTIME_READY, RuntimeCondition::NETWORK_READY];
        let conditions = kinds.map(|kind| RuntimeCondition { r#type: kind.into(), status: true, ..Default::default() });
        Ok(StatusResponse { status: Some(RuntimeStatus { conditions: conditions.into() }), ..Default::default() })
    }

    async fn remove_image(&self, _: &ImageSpec) -> Result<()> {
        panic!("the node removes no images")
    }
}
