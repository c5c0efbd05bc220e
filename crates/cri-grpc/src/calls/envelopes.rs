//! The messages that only carry a call's arguments or its result. Those of one shape share a type.

use std::collections::BTreeMap;

use minke_cri::{AuthConfig, CgroupDriver, ContainerConfig, ImageSpec, LinuxContainerResources, PodSandboxConfig};
use prost::Message;

#[derive(Message)]
#[prost(skip_debug)]
pub(crate) struct One<T: Message + Default> {
    #[prost(message, optional, tag = "1")]
    pub item: Option<T>,
}

impl<T: Message + Default> One<T> {
    pub(crate) fn of(item: T) -> Self {
        Self { item: Some(item) }
    }

    pub(crate) fn or_default(self) -> T {
        self.item.unwrap_or_default()
    }
}

#[derive(Message)]
#[prost(skip_debug)]
pub(crate) struct Many<T: Message + Default> {
    #[prost(message, repeated, tag = "1")]
    pub items: Vec<T>,
}

#[derive(Message)]
pub(crate) struct Describe {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(bool, tag = "2")]
    pub verbose: bool,
}

#[derive(Message)]
#[prost(skip_debug)]
pub(crate) struct Described<T: Message + Default> {
    #[prost(message, required, tag = "1")]
    pub status: T,
    /// Only when verbose.
    #[prost(btree_map = "string, string", tag = "2")]
    pub info: BTreeMap<String, String>,
}

#[derive(Message)]
pub(crate) struct LinuxRuntimeConfiguration {
    #[prost(enumeration = "CgroupDriver", tag = "1")]
    pub cgroup_driver: i32,
}

#[derive(Message)]
pub(crate) struct NetworkConfig {
    #[prost(string, tag = "1")]
    pub pod_cidr: String,
}

#[derive(Message)]
pub(crate) struct RunPodSandbox {
    #[prost(message, required, tag = "1")]
    pub config: PodSandboxConfig,
    #[prost(string, tag = "2")]
    pub handler: String,
}

#[derive(Message)]
pub(crate) struct CreateContainer {
    #[prost(string, tag = "1")]
    pub sandbox_id: String,
    #[prost(message, required, tag = "2")]
    pub config: ContainerConfig,
    #[prost(message, required, tag = "3")]
    pub sandbox_config: PodSandboxConfig,
}

#[derive(Message)]
pub(crate) struct StopContainer {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(int64, tag = "2")]
    pub seconds: i64,
}

#[derive(Message)]
pub(crate) struct UpdateContainerResources {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(message, required, tag = "2")]
    pub linux: LinuxContainerResources,
}

#[derive(Message)]
pub(crate) struct ExecSync {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, repeated, tag = "2")]
    pub command: Vec<String>,
    /// 0 sets no limit.
    #[prost(int64, tag = "3")]
    pub seconds: i64,
}

#[derive(Message)]
pub(crate) struct PullImage {
    #[prost(message, required, tag = "1")]
    pub image: ImageSpec,
    #[prost(message, optional, tag = "2")]
    pub auth: Option<AuthConfig>,
}
