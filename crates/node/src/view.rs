//! What can be seen of a pod from outside its owner.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_cgroups::Cgroup;
use minke_lifecycle::ProbeKind;

use crate::VolumeUsage;
use crate::pod::PodExt;

/// One pod at one moment. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct PodView {
    /// Its own `status` is the source's, and may be behind.
    pub pod: Arc<Pod>,
    /// Container ids in it start with the runtime's name and `://`.
    pub status: Arc<PodStatus>,
    /// Whether it is being stopped, or has been.
    pub is_ending: bool,
    /// Whether it has stopped for good, and given back its sandbox and its volumes.
    pub is_released: bool,
    /// Its sandbox, while it has one that works.
    pub sandbox_id: Option<Arc<str>>,
    /// It exists while the pod has a sandbox. Each container's is directly below it, with the container's id in its name.
    pub cgroup: Option<Cgroup>,
    /// Holds `volumes/kubernetes.io~<kind>/<name>` and `etc-hosts`.
    pub directory: PathBuf,
    /// Holds `<container>/<restart count>.log`.
    pub log_directory: PathBuf,
    pub probes: Arc<Vec<ProbeTally>>,
}

/// What one probe of one container has found, over all the container's runs.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeTally {
    pub container: Arc<str>,
    pub kind: ProbeKind,
    pub successful: u64,
    pub failed: u64,
    /// Tries that could not be carried out.
    pub unknown: u64,
    /// Of all tries together.
    pub duration: Duration,
}

/// What the node is short of. While it is, it admits only the pods that may run regardless.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure {
    pub memory: bool,
    pub disk: bool,
    pub pids: bool,
    /// It counts as disk pressure, whatever the thresholds are.
    pub disk_fault: Option<DiskFault>,
}

/// A filesystem that takes no writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiskFault {
    /// What it holds, such as `images`.
    pub contents: &'static str,
    /// Such as `is read-only`.
    pub state: &'static str,
}

impl std::fmt::Display for DiskFault {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "the filesystem of {} {}", self.contents, self.state)
    }
}

/// Why and how a pod is evicted.
#[derive(Clone, Debug)]
pub struct Eviction {
    /// For the pod's status.
    pub message: String,
    /// Caps the pod's own grace period.
    pub max_grace: Option<Duration>,
    /// Whether the node is short of something, as opposed to the pod being over its own limit.
    pub node_pressure: bool,
}

/// A node's pods, for the parts that serve, measure and tidy them.
pub trait Pods: Send + Sync + 'static {
    /// All of which anything is left, finished ones too.
    fn list(&self) -> Vec<PodView>;

    /// Follows one pod. The channel closes when nothing is left of it.
    fn watch(&self, uid: &str) -> Option<tokio::sync::watch::Receiver<PodView>>;

    /// Stops a pod for good. Its phase becomes Failed.
    fn evict(&self, uid: &str, eviction: Eviction);

    fn set_pressure(&self, pressure: Pressure);

    /// Of the volumes whose data is not the node's own. One that is slow to answer shows its last figures, or none.
    fn volume_usage(&self, _max_age: Duration) -> BoxFuture<'_, Vec<VolumeUsage>> {
        Box::pin(async { Vec::new() })
    }
}

/// Static pods, their mirrors, and pods of the two system priority classes. They are never evicted for pressure.
pub fn is_critical(pod: &Pod) -> bool {
    is_static(pod) || priority(pod) >= SYSTEM_CRITICAL
}

const SYSTEM_CRITICAL: i32 = 2_000_000_000;

/// No API server has turned a static pod's class into a number, but those of the system's two classes are fixed.
pub fn priority(pod: &Pod) -> i32 {
    pod.spec().priority.unwrap_or(match pod.spec().priority_class_name.as_deref() {
        Some("system-node-critical") => SYSTEM_CRITICAL + 1000,
        Some("system-cluster-critical") => SYSTEM_CRITICAL,
        _ => 0,
    })
}

/// The annotation that names where a node got a pod from: `api` or `file`.
pub const SOURCE_ANNOTATION: &str = "kubernetes.io/config.source";
/// The annotation that says when a node first heard of a pod.
pub const SEEN_ANNOTATION: &str = "kubernetes.io/config.seen";

/// Whether the pod comes from a file on the node.
pub fn is_static(pod: &Pod) -> bool {
    pod.metadata.annotations.as_ref().and_then(|all| all.get(SOURCE_ANNOTATION)).is_some_and(|source| source != "api")
}
