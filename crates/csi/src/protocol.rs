//! The calls of CSI's node service, version 1.

use std::collections::BTreeMap;

use prost::{Enumeration, Message};

pub type Map = BTreeMap<String, String>;

minke_grpc::service!(pub calls of "csi.v1.Node" {
    GET_INFO = "NodeGetInfo": () => NodeInfo;
    GET_CAPABILITIES = "NodeGetCapabilities": () => CapabilityList;
    STAGE = "NodeStageVolume": StageRequest => ();
    UNSTAGE = "NodeUnstageVolume": VolumeAtPath => ();
    PUBLISH = "NodePublishVolume": PublishRequest => ();
    UNPUBLISH = "NodeUnpublishVolume": VolumeAtPath => ();
    GET_STATS = "NodeGetVolumeStats": VolumeAtPath => Stats;
    EXPAND = "NodeExpandVolume": ExpandRequest => ();
});

#[derive(Clone, PartialEq, Eq, Message)]
pub struct NodeInfo {
    #[prost(string, tag = "1")]
    pub node_id: String,
    /// 0 for no limit.
    #[prost(int64, tag = "2")]
    pub max_volumes: i64,
    #[prost(message, optional, tag = "3")]
    pub topology: Option<Topology>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Topology {
    #[prost(btree_map = "string, string", tag = "1")]
    pub segments: Map,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct CapabilityList {
    #[prost(message, repeated, tag = "1")]
    pub capabilities: Vec<ListedCapability>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct ListedCapability {
    /// A [`Capability`], which is alone in a message of its own.
    #[prost(message, optional, tag = "1")]
    pub rpc: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum Capability {
    Unknown = 0,
    Stage = 1,
    Stats = 2,
    Expand = 3,
    SingleNodeMultiWriter = 5,
    MountGroup = 6,
}

/// How a volume is to be used: as `block`, or as `mount`.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct VolumeCapability {
    #[prost(message, optional, tag = "1")]
    pub block: Option<()>,
    #[prost(message, optional, tag = "2")]
    pub mount: Option<MountVolume>,
    /// An [`AccessMode`], which is alone in a message of its own.
    #[prost(message, optional, tag = "3")]
    pub access_mode: Option<i32>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct MountVolume {
    #[prost(string, tag = "1")]
    pub fs_type: String,
    #[prost(string, repeated, tag = "2")]
    pub mount_flags: Vec<String>,
    #[prost(string, tag = "3")]
    pub mount_group: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum AccessMode {
    Unknown = 0,
    SingleNodeWriter = 1,
    MultiNodeReaderOnly = 3,
    MultiNodeMultiWriter = 5,
    SingleNodeSingleWriter = 6,
    SingleNodeMultiWriter = 7,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct StageRequest {
    #[prost(string, tag = "1")]
    pub volume_id: String,
    #[prost(btree_map = "string, string", tag = "2")]
    pub publish_context: Map,
    #[prost(string, tag = "3")]
    pub staging_path: String,
    #[prost(message, optional, tag = "4")]
    pub capability: Option<VolumeCapability>,
    #[prost(btree_map = "string, string", tag = "5")]
    pub secrets: Map,
    #[prost(btree_map = "string, string", tag = "6")]
    pub volume_context: Map,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct PublishRequest {
    #[prost(string, tag = "1")]
    pub volume_id: String,
    #[prost(btree_map = "string, string", tag = "2")]
    pub publish_context: Map,
    #[prost(string, tag = "3")]
    pub staging_path: String,
    #[prost(string, tag = "4")]
    pub target_path: String,
    #[prost(message, optional, tag = "5")]
    pub capability: Option<VolumeCapability>,
    #[prost(bool, tag = "6")]
    pub read_only: bool,
    #[prost(btree_map = "string, string", tag = "7")]
    pub secrets: Map,
    #[prost(btree_map = "string, string", tag = "8")]
    pub volume_context: Map,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct VolumeAtPath {
    #[prost(string, tag = "1")]
    pub volume_id: String,
    #[prost(string, tag = "2")]
    pub path: String,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Stats {
    #[prost(message, repeated, tag = "1")]
    pub usage: Vec<Usage>,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct Usage {
    #[prost(int64, tag = "1")]
    pub available: i64,
    #[prost(int64, tag = "2")]
    pub total: i64,
    #[prost(int64, tag = "3")]
    pub used: i64,
    #[prost(enumeration = "Unit", tag = "4")]
    pub unit: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum Unit {
    Unknown = 0,
    Bytes = 1,
    Inodes = 2,
}

#[derive(Clone, PartialEq, Eq, Message)]
pub struct ExpandRequest {
    #[prost(string, tag = "1")]
    pub volume_id: String,
    #[prost(string, tag = "2")]
    pub volume_path: String,
    /// The first field of a range, whose limit is never set.
    #[prost(message, optional, tag = "3")]
    pub required_bytes: Option<i64>,
    #[prost(string, tag = "4")]
    pub staging_path: String,
    #[prost(message, optional, tag = "5")]
    pub capability: Option<VolumeCapability>,
    #[prost(btree_map = "string, string", tag = "6")]
    pub secrets: Map,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_is_alone_in_its_message_is_nested_on_the_wire() {
        let capability = VolumeCapability { block: Some(()), mount: None, access_mode: Some(7) };
        assert_eq!(capability.encode_to_vec(), [0x0a, 0, 0x1a, 2, 0x08, 7]);
        let list = CapabilityList::decode(&[0x0a, 4, 0x0a, 2, 0x08, 3][..]).unwrap();
        assert_eq!(list.capabilities, [ListedCapability { rpc: Some(Capability::Expand.into()) }]);
    }
}
