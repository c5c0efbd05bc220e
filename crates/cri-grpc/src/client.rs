//! Any CRI v1 runtime, as the trait. Where runtimes differ from what the trait promises, this makes up the difference.

mod channel;
mod events;
mod exits;

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use minke_cri::{self as cri, Error, ErrorKind, Result};
use minke_images::Reference;
use tokio::sync::broadcast;

use self::channel::Channel;
pub use self::channel::socket_path;
use self::exits::Subject;
use crate::calls::*;

/// What the kubelet sends in `Version`.
const KUBELET_API_VERSION: &str = "0.1.0";
/// The most seconds that every runtime's timer can hold.
const MAX_SECONDS: u64 = i32::MAX as u64;
/// How long after its timeout the runtime is waited for to report on a command.
const EXEC_SLACK: Duration = Duration::from_secs(2);
/// A subscriber that falls further behind than this is told that events were lost.
const START_BACKLOG: usize = 512;

/// Connects again by itself after the runtime restarts. Calls meanwhile fail as `Unavailable`.
pub struct Client {
    name: String,
    runtime: Channel,
    images: Channel,
    starts: broadcast::Sender<Subject>,
}

impl Client {
    /// An endpoint is `unix://PATH` or a path. An empty one for images means the runtime's.
    /// The error is `Unavailable` if it is worth trying again.
    pub async fn connect(runtime_endpoint: &str, image_endpoint: &str) -> Result<Self> {
        let runtime = Channel::new(runtime_endpoint)?;
        let images = if image_endpoint.is_empty() { runtime.clone() } else { Channel::new(image_endpoint)? };
        let version = runtime.call(VERSION, KUBELET_API_VERSION.into()).await.map_err(|error| match error.kind {
            ErrorKind::Unimplemented => Error::new(
                error.kind,
                format!("{runtime_endpoint} does not serve CRI v1; is its CRI plugin off? {error}"),
            ),
            _ => error,
        })?;
        Ok(Self { name: version.runtime_name, runtime, images, starts: broadcast::Sender::new(START_BACKLOG) })
    }

    /// How long the runtime may take to answer, beyond any timeout in the request: 4 minutes unless set. Pulls, and
    /// commands with no timeout, have no limit.
    pub fn with_call_limit(mut self, limit: Duration) -> Self {
        (self.runtime.call_limit, self.images.call_limit) = (limit, limit);
        self
    }

    fn announce_start(&self, subject: Subject) {
        // Nobody listens when the runtime has events of its own.
        let _ = self.starts.send(subject);
    }
}

#[async_trait]
impl cri::Runtime for Client {
    fn name(&self) -> &str {
        &self.name
    }

    async fn events(&self) -> Result<cri::Events> {
        events::subscribe(self.runtime.clone(), self.starts.subscribe()).await
    }

    async fn run_pod_sandbox(&self, config: &cri::PodSandboxConfig, handler: &str) -> Result<String> {
        let request = RunPodSandbox { config: config.clone(), handler: handler.into() };
        let id = self.runtime.call(RUN_POD_SANDBOX, request).await?;
        self.announce_start(Subject::Sandbox(id.clone()));
        Ok(id)
    }

    async fn stop_pod_sandbox(&self, id: &str) -> Result<()> {
        unless_gone(self.runtime.call(STOP_POD_SANDBOX, id.into()).await)
    }

    async fn remove_pod_sandbox(&self, id: &str) -> Result<()> {
        unless_gone(self.runtime.call(REMOVE_POD_SANDBOX, id.into()).await)
    }

    async fn pod_sandbox_status(&self, id: &str) -> Result<cri::PodSandboxStatus> {
        Ok(self.runtime.call(POD_SANDBOX_STATUS, Describe { id: id.into(), verbose: false }).await?.status)
    }

    async fn pod_sandbox_info(&self, id: &str) -> Result<BTreeMap<String, String>> {
        Ok(self.runtime.call(POD_SANDBOX_STATUS, Describe { id: id.into(), verbose: true }).await?.info)
    }

    async fn list_pod_sandboxes(&self, filter: &cri::PodSandboxFilter) -> Result<Vec<cri::PodSandbox>> {
        Ok(self.runtime.call(LIST_POD_SANDBOX, One::of(filter.clone())).await?.items)
    }

    async fn create_container(
        &self,
        sandbox_id: &str,
        config: &cri::ContainerConfig,
        sandbox_config: &cri::PodSandboxConfig,
    ) -> Result<String> {
        let (config, sandbox_config) = (config.clone(), sandbox_config.clone());
        self.runtime
            .call(CREATE_CONTAINER, CreateContainer { sandbox_id: sandbox_id.into(), config, sandbox_config })
            .await
    }

    async fn start_container(&self, id: &str) -> Result<()> {
        let started = self.runtime.call(START_CONTAINER, id.into()).await;
        // A start that fails is an exit too.
        self.announce_start(Subject::Container(id.into()));
        started.map_err(|error| match error.message.ends_with("already in starting state") {
            // containerd, while an earlier call is under way. What comes of that is not known yet.
            true => Error::new(ErrorKind::Unavailable, error.message),
            false => error,
        })
    }

    async fn stop_container(&self, id: &str, timeout: Duration) -> Result<()> {
        let request = StopContainer { id: id.into(), seconds: whole_seconds(timeout) };
        unless_gone(self.runtime.slow_call(STOP_CONTAINER, request, Some(timeout)).await)
    }

    async fn remove_container(&self, id: &str) -> Result<()> {
        unless_gone(self.runtime.call(REMOVE_CONTAINER, id.into()).await)
    }

    async fn container_status(&self, id: &str) -> Result<cri::ContainerStatus> {
        Ok(self.runtime.call(CONTAINER_STATUS, Describe { id: id.into(), verbose: false }).await?.status)
    }

    async fn container_info(&self, id: &str) -> Result<BTreeMap<String, String>> {
        Ok(self.runtime.call(CONTAINER_STATUS, Describe { id: id.into(), verbose: true }).await?.info)
    }

    async fn list_containers(&self, filter: &cri::ContainerFilter) -> Result<Vec<cri::Container>> {
        Ok(self.runtime.call(LIST_CONTAINERS, One::of(filter.clone())).await?.items)
    }

    async fn update_container_resources(&self, id: &str, resources: &cri::LinuxContainerResources) -> Result<()> {
        let request = UpdateContainerResources { id: id.into(), linux: resources.clone() };
        self.runtime.call(UPDATE_CONTAINER_RESOURCES, request).await
    }

    async fn reopen_container_log(&self, id: &str) -> Result<()> {
        self.runtime.call(REOPEN_CONTAINER_LOG, id.into()).await
    }

    async fn exec_sync(
        &self,
        id: &str,
        command: &[String],
        timeout: Option<Duration>,
    ) -> Result<cri::ExecSyncResponse> {
        let seconds = timeout.map_or(0, |timeout| whole_seconds(timeout).max(1));
        let late = || Error::new(ErrorKind::DeadlineExceeded, format!("the command timed out after {seconds}s"));
        let request = ExecSync { id: id.into(), command: command.to_vec(), seconds };
        tokio::select! {
            response = self.runtime.slow_call(EXEC_SYNC, request, None) => match response? {
                // CRI-O's way to say it.
                response if response.exit_code == -1 && response.stderr == b"command timed out" => Err(late()),
                response => Ok(response),
            },
            // containerd kills the command, and then waits for any child that holds its output. A runtime that
            // answers nothing at all is another matter.
            alive = async {
                tokio::time::sleep(Duration::from_secs(seconds.unsigned_abs()) + EXEC_SLACK).await;
                self.version().await
            }, if timeout.is_some() => Err(alive.err().unwrap_or_else(late)),
        }
    }

    async fn exec(&self, request: &cri::ExecRequest) -> Result<String> {
        self.runtime.call(EXEC, request.clone()).await
    }

    async fn attach(&self, request: &cri::AttachRequest) -> Result<String> {
        self.runtime.call(ATTACH, request.clone()).await
    }

    async fn port_forward(&self, request: &cri::PortForwardRequest) -> Result<String> {
        self.runtime.call(PORT_FORWARD, request.clone()).await
    }

    async fn image_status(&self, image: &cri::ImageSpec) -> Result<Option<cri::Image>> {
        if !is_image_id(&image.image) {
            check_image_name(&image.image)?;
        }
        unless_gone(self.images.call(IMAGE_STATUS, One::of(image.clone())).await.map(|found| found.item))
    }

    async fn pull_image(&self, image: &cri::ImageSpec, auth: Option<&cri::AuthConfig>) -> Result<String> {
        check_image_name(&image.image)?;
        let request = PullImage { image: image.clone(), auth: auth.cloned() };
        self.images.slow_call(PULL_IMAGE, request, None).await.map_err(|error| match error.kind {
            // The name is good, so this is about a login or the registry's answer, and another try may succeed.
            ErrorKind::InvalidArgument => Error::new(ErrorKind::Failed, error.message),
            _ => error,
        })
    }

    async fn list_images(&self) -> Result<Vec<cri::Image>> {
        Ok(self.images.call(LIST_IMAGES, One::default()).await?.items)
    }

    async fn remove_image(&self, image: &cri::ImageSpec) -> Result<()> {
        unless_gone(self.images.call(REMOVE_IMAGE, One::of(image.clone())).await)
    }

    async fn image_fs_info(&self) -> Result<cri::ImageFsInfoResponse> {
        self.images.call(IMAGE_FS_INFO, ()).await
    }

    async fn version(&self) -> Result<cri::VersionResponse> {
        self.runtime.call(VERSION, KUBELET_API_VERSION.into()).await
    }

    async fn status(&self) -> Result<cri::StatusResponse> {
        self.runtime.call(STATUS, false).await
    }

    async fn cgroup_driver(&self) -> Result<cri::CgroupDriver> {
        let linux = self.runtime.call(RUNTIME_CONFIG, ()).await?.item;
        let driver = linux.and_then(|linux| linux.cgroup_driver.try_into().ok());
        driver.ok_or_else(|| Error::new(ErrorKind::Unimplemented, "the runtime names no cgroup driver that is known"))
    }

    async fn set_pod_cidr(&self, ranges: &str) -> Result<()> {
        self.runtime.call(UPDATE_RUNTIME_CONFIG, One::of(One::of(NetworkConfig { pod_cidr: ranges.into() }))).await
    }

    async fn list_container_stats(&self, filter: &cri::ContainerStatsFilter) -> Result<Vec<cri::ContainerStats>> {
        Ok(self.runtime.call(LIST_CONTAINER_STATS, One::of(filter.clone())).await?.items)
    }

    async fn list_pod_sandbox_stats(&self, filter: &cri::PodSandboxStatsFilter) -> Result<Vec<cri::PodSandboxStats>> {
        Ok(self.runtime.call(LIST_POD_SANDBOX_STATS, One::of(filter.clone())).await?.items)
    }
}

fn unless_gone<T: Default>(outcome: Result<T>) -> Result<T> {
    outcome.or_else(|error| if error.kind == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

/// Rounds up, since 0 has a meaning of its own.
fn whole_seconds(timeout: Duration) -> i64 {
    timeout.as_secs().saturating_add((timeout.subsec_nanos() > 0).into()).min(MAX_SECONDS).cast_signed()
}

/// containerd calls an image with a bad name absent, and no runtime gives its pull a code that tells.
fn check_image_name(name: &str) -> Result<()> {
    Reference::parse(name).map(drop).map_err(|error| Error::new(ErrorKind::InvalidArgument, error.to_string()))
}

/// As CRI-O writes one. With `sha256:` before it, it reads as a name.
fn is_image_id(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
