//! What a node says of itself, and where its static pods are.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::core::v1::Taint;
use minke_node::Capacity;
use minke_throttle::Rate;

#[derive(Clone, Debug)]
pub struct Config {
    pub name: String,
    /// What the Node shows as its `kubeletVersion`.
    pub version: String,
    pub addresses: Vec<IpAddr>,
    /// The HTTPS port.
    pub port: u16,
    pub capacity: Offer,
    pub allocatable: Offer,
    pub registration: Registration,
    /// For the runtime, until the Node object has some.
    pub pod_cidrs: Vec<String>,
    /// How often the runtime is asked how it is.
    pub status_update_period: Duration,
    /// How often a status is written although nothing has changed.
    pub status_report_period: Duration,
    pub lease_duration: Duration,
    /// How many images the status lists, at most.
    pub max_images: usize,
    pub event_rate: Rate,
    pub static_pods: Option<StaticPods>,
    /// Where a tmpfs is mounted, for what a restarted node needs while the API is away. A node that has the API in
    /// its own process needs none.
    pub checkpoint: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub amounts: Capacity,
    pub pods: u32,
    /// Whether ephemeral storage is among them.
    pub has_storage: bool,
}

/// What the Node object is created with.
#[derive(Clone, Debug, Default)]
pub struct Registration {
    /// Otherwise somebody else creates it.
    pub is_own_duty: bool,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub provider_id: Option<String>,
    /// Otherwise a controller may give it one.
    pub pod_cidr: Option<String>,
    /// A cloud's controller finishes the object, and owns its addresses.
    pub external_cloud: bool,
    /// The addresses that such a controller must keep.
    pub given_addresses: Vec<IpAddr>,
    pub controller_attach_detach: bool,
}

#[derive(Clone, Debug)]
pub struct StaticPods {
    /// A manifest, or a directory of them.
    pub path: PathBuf,
    /// Keeps the last good version of each.
    pub copies: PathBuf,
    /// For changes that the kernel does not report, such as to the target of a link.
    pub rescan_period: Duration,
}
