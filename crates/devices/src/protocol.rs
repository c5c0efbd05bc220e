//! The device plugin API, v1beta1.

use std::collections::BTreeMap;

use minke_grpc::service;
use prost::Message;

pub(crate) const VERSION: &str = "v1beta1";
pub(crate) const HEALTHY: &str = "Healthy";

service!(pub(crate) calls of "v1beta1.Registration" {
    REGISTER = "Register": Registration => ();
});

service!(pub(crate) calls of "v1beta1.DevicePlugin" {
    GET_OPTIONS = "GetDevicePluginOptions": () => Options;
    LIST_AND_WATCH = "ListAndWatch": () => DeviceList;
    GET_PREFERRED_ALLOCATION = "GetPreferredAllocation": ChoiceRequest => IdsByContainer;
    ALLOCATE = "Allocate": IdsByContainer => Allocation;
    PRE_START_CONTAINER = "PreStartContainer": Ids => ();
});

#[derive(Message)]
pub(crate) struct Registration {
    #[prost(string, tag = "1")]
    pub version: String,
    /// The name of the plugin's socket, beside the node's.
    #[prost(string, tag = "2")]
    pub endpoint: String,
    #[prost(string, tag = "3")]
    pub resource: String,
}

#[derive(Clone, Copy, Message)]
pub(crate) struct Options {
    #[prost(bool, tag = "1")]
    pub needs_pre_start: bool,
    #[prost(bool, tag = "2")]
    pub has_preferences: bool,
}

#[derive(Message)]
pub(crate) struct DeviceList {
    #[prost(message, repeated, tag = "1")]
    pub devices: Vec<ListedDevice>,
}

/// The same message, read for its length alone, which takes no memory.
#[derive(Message)]
pub(crate) struct DeviceCount {
    #[prost(message, repeated, tag = "1")]
    pub devices: Vec<()>,
}

#[derive(Message)]
pub(crate) struct ListedDevice {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub health: String,
    #[prost(message, optional, tag = "3")]
    pub topology: Option<Topology>,
}

#[derive(Message)]
pub(crate) struct Topology {
    /// Each is a message that holds only a NUMA node's number.
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<i64>,
}

#[derive(Message)]
pub(crate) struct ChoiceRequest {
    #[prost(message, repeated, tag = "1")]
    pub containers: Vec<Choice>,
}

#[derive(Message)]
pub(crate) struct Choice {
    #[prost(string, repeated, tag = "1")]
    pub available: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub must_include: Vec<String>,
    #[prost(int32, tag = "3")]
    pub size: i32,
}

#[derive(Message)]
pub(crate) struct IdsByContainer {
    #[prost(message, repeated, tag = "1")]
    pub containers: Vec<Ids>,
}

#[derive(Message)]
pub(crate) struct Ids {
    #[prost(string, repeated, tag = "1")]
    pub ids: Vec<String>,
}

#[derive(Message)]
pub(crate) struct Allocation {
    #[prost(message, repeated, tag = "1")]
    pub containers: Vec<Equipment>,
}

/// What a container needs in order to use its devices.
#[derive(Clone, PartialEq, Message)]
pub struct Equipment {
    #[prost(btree_map = "string, string", tag = "1")]
    pub variables: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "2")]
    pub mounts: Vec<Mount>,
    #[prost(message, repeated, tag = "3")]
    pub nodes: Vec<DeviceNode>,
    #[prost(btree_map = "string, string", tag = "4")]
    pub annotations: BTreeMap<String, String>,
    /// Each is a message that holds only the name.
    #[prost(message, repeated, tag = "5")]
    pub cdi_names: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Mount {
    #[prost(string, tag = "1")]
    pub container_path: String,
    #[prost(string, tag = "2")]
    pub host_path: String,
    #[prost(bool, tag = "3")]
    pub read_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct DeviceNode {
    #[prost(string, tag = "1")]
    pub container_path: String,
    #[prost(string, tag = "2")]
    pub host_path: String,
    #[prost(string, tag = "3")]
    pub permissions: String,
}
