//! The calls that a node makes.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;

use crate::messages::*;
use crate::{Error, ErrorKind, Result};

/// Ends with an error when events were lost. The reader then subscribes again, and lists.
pub type Events = BoxStream<'static, Result<ContainerEventResponse>>;

/// A container runtime and its images.
///
/// Stopping or removing what is already gone succeeds. Dropping the future of a pull, an exec or a container's stop
/// abandons that work. Every other call that changes something must be polled to its end.
///
/// The calls that have a body are those without which pods still run. As in gRPC, they answer `Unimplemented`.
#[async_trait]
pub trait Runtime: Send + Sync + 'static {
    /// The scheme of container ids in a pod's status, as in `minke://<id>`.
    fn name(&self) -> &str;

    /// Every change from now on.
    async fn events(&self) -> Result<Events>;

    /// Returns the id of a sandbox whose network works. An empty `handler` is the default one.
    async fn run_pod_sandbox(&self, config: &PodSandboxConfig, handler: &str) -> Result<String>;

    /// Kills what still runs in the sandbox, and frees its address and ports.
    async fn stop_pod_sandbox(&self, id: &str) -> Result<()>;

    /// Stops the sandbox if need be, then removes it with its containers.
    async fn remove_pod_sandbox(&self, id: &str) -> Result<()>;

    async fn pod_sandbox_status(&self, id: &str) -> Result<PodSandboxStatus>;

    async fn list_pod_sandboxes(&self, filter: &PodSandboxFilter) -> Result<Vec<PodSandbox>>;

    /// Returns the container's id.
    async fn create_container(
        &self,
        sandbox_id: &str,
        config: &ContainerConfig,
        sandbox_config: &PodSandboxConfig,
    ) -> Result<String>;

    /// Returns once the program runs. After a failure the container has exited with code 128 and `StartError`.
    async fn start_container(&self, id: &str) -> Result<()>;

    /// Sends the stop signal, then SIGKILL after `timeout`, and returns once the container has exited.
    /// A zero timeout sends SIGKILL alone, also while an earlier call waits.
    async fn stop_container(&self, id: &str, timeout: Duration) -> Result<()>;

    /// Kills the container if it runs. Its log stays.
    async fn remove_container(&self, id: &str) -> Result<()>;

    async fn container_status(&self, id: &str) -> Result<ContainerStatus>;

    async fn list_containers(&self, filter: &ContainerFilter) -> Result<Vec<Container>>;

    /// Runs a command in a running container. At `timeout` it is killed, and the error is `DeadlineExceeded`.
    async fn exec_sync(&self, id: &str, command: &[String], timeout: Option<Duration>) -> Result<ExecSyncResponse>;

    async fn image_status(&self, image: &ImageSpec) -> Result<Option<Image>>;

    /// Returns the image's id.
    async fn pull_image(&self, image: &ImageSpec, auth: Option<&AuthConfig>) -> Result<String>;

    async fn list_images(&self) -> Result<Vec<Image>>;

    async fn remove_image(&self, image: &ImageSpec) -> Result<()>;

    async fn version(&self) -> Result<VersionResponse> {
        lacks("Version")
    }

    /// Whether the runtime and its network are ready, and which handlers and features it has.
    async fn status(&self) -> Result<StatusResponse> {
        lacks("Status")
    }

    async fn cgroup_driver(&self) -> Result<CgroupDriver> {
        lacks("RuntimeConfig")
    }

    /// The node's ranges of pod addresses, separated by commas.
    async fn set_pod_cidr(&self, _ranges: &str) -> Result<()> {
        lacks("UpdateRuntimeConfig")
    }

    /// What a verbose status adds about a container. Each value is JSON; by custom `info` is an object with a `pid`.
    async fn container_info(&self, _id: &str) -> Result<BTreeMap<String, String>> {
        lacks("verbose ContainerStatus")
    }

    /// The same for a sandbox.
    async fn pod_sandbox_info(&self, _id: &str) -> Result<BTreeMap<String, String>> {
        lacks("verbose PodSandboxStatus")
    }

    /// A zero leaves that limit as it is.
    async fn update_container_resources(&self, _id: &str, _resources: &LinuxContainerResources) -> Result<()> {
        lacks("UpdateContainerResources")
    }

    /// Returns once a running container's output goes to a file opened anew at its log's path.
    async fn reopen_container_log(&self, _id: &str) -> Result<()> {
        lacks("ReopenContainerLog")
    }

    /// Returns the URL of the stream, as do the next two.
    async fn exec(&self, _request: &ExecRequest) -> Result<String> {
        lacks("Exec")
    }

    async fn attach(&self, _request: &AttachRequest) -> Result<String> {
        lacks("Attach")
    }

    async fn port_forward(&self, _request: &PortForwardRequest) -> Result<String> {
        lacks("PortForward")
    }

    async fn list_container_stats(&self, _filter: &ContainerStatsFilter) -> Result<Vec<ContainerStats>> {
        lacks("ListContainerStats")
    }

    async fn list_pod_sandbox_stats(&self, _filter: &PodSandboxStatsFilter) -> Result<Vec<PodSandboxStats>> {
        lacks("ListPodSandboxStats")
    }

    async fn image_fs_info(&self) -> Result<ImageFsInfoResponse> {
        lacks("ImageFsInfo")
    }
}

fn lacks<T>(call: &str) -> Result<T> {
    Err(Error::new(ErrorKind::Unimplemented, format!("the runtime does not implement {call}")))
}
