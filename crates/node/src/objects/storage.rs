//! What a node needs to know of claims, their volumes, and CSI drivers.

use std::collections::BTreeMap;
use std::path::PathBuf;

use minke_csi::VolumeId;

/// One that a pod names.
#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    pub is_ephemeral: bool,
    /// The pod has its volume, so it is too late to ask whether that belongs on this node.
    pub is_mounted: bool,
}

/// The volume behind a claim. One that a pod describes itself takes this form too.
#[derive(Clone, Debug)]
pub struct PersistentVolume {
    pub name: String,
    pub backing: Backing,
    pub mount_options: Vec<String>,
    /// A driver is told of the first.
    pub access_modes: Vec<String>,
    pub is_for_one_pod: bool,
    pub is_block: bool,
    /// One that its pods are added to.
    pub group: Option<u32>,
    pub size: Size,
}

/// Where a persistent volume's data is.
#[derive(Clone, Debug)]
pub enum Backing {
    Local {
        path: PathBuf,
        /// Whether `minke up` made it.
        is_provisioned: bool,
        /// If the path is a device's.
        fs_type: String,
    },
    HostPath {
        path: PathBuf,
        type_: String,
    },
    Nfs {
        server: String,
        path: String,
        is_read_only: bool,
    },
    Csi(Box<CsiSource>),
    /// With the words that say so.
    Unsupported(String),
}

#[derive(Clone, Debug)]
pub struct CsiSource {
    pub id: VolumeId,
    pub is_inline: bool,
    pub fs_type: String,
    pub attributes: BTreeMap<String, String>,
    pub stage_secret: Option<SecretName>,
    pub publish_secret: Option<SecretName>,
    pub expand_secret: Option<SecretName>,
}

#[derive(Clone, Debug)]
pub struct SecretName {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub struct Size {
    /// The volume's capacity, which its controller raises.
    pub bytes: i64,
    /// The same, as it is written.
    pub text: String,
    /// What the claim's status shows, which the node raises.
    pub shown_bytes: i64,
    /// Whether the controller has done its part of a growth, and waits for a node.
    pub is_nodes_turn: bool,
    /// Whether each node that has the volume must grow it, though the first has raised the claim's status.
    pub is_for_each_node: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Expansion<'a> {
    Began,
    Done(&'a Size),
    Failed { message: &'a str, is_infeasible: bool },
}

/// What a CSIDriver object asks of the node.
#[derive(Clone, Debug)]
pub struct DriverPolicy {
    pub needs_attachment: bool,
    pub wants_pod_info: bool,
    pub wants_republishing: bool,
    pub serves_persistent: bool,
    pub serves_inline: bool,
    /// `File`, `None`, or anything else for the default.
    pub fs_group_policy: String,
    /// Audiences, with lifetimes in seconds.
    pub tokens: Vec<(String, Option<i64>)>,
}

/// For a driver that has no such object.
impl Default for DriverPolicy {
    fn default() -> Self {
        Self {
            needs_attachment: true,
            wants_pod_info: false,
            wants_republishing: false,
            serves_persistent: true,
            serves_inline: false,
            fs_group_policy: String::new(),
            tokens: Vec::new(),
        }
    }
}
