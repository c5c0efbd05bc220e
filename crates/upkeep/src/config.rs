//! What upkeep is told. The defaults are the kubelet's.

use std::path::PathBuf;
use std::time::Duration;

use crate::{Amount, Signal, Threshold};

#[derive(Clone, Debug)]
pub struct Config {
    /// Holds `<namespace>_<pod>_<uid>/`.
    pub pod_log_dir: PathBuf,
    /// Holds links into the former.
    pub log_link_dir: PathBuf,
    pub eviction: EvictionPolicy,
    pub images: ImagePolicy,
    pub leftovers_period: Duration,
    pub faults_period: Duration,
}

#[derive(Clone, Debug)]
pub struct EvictionPolicy {
    pub thresholds: Vec<Threshold>,
    /// The most that a soft threshold gives a pod to stop. `None` is the pod's own period.
    pub max_pod_grace: Option<Duration>,
    /// How long a condition outlasts its cause.
    pub transition_period: Duration,
    /// Whether a hard threshold on memory also holds within the limit of the pods' cgroup.
    pub enforce_allocatable: bool,
    /// Whether limits on ephemeral storage are enforced.
    pub storage_limits: bool,
    pub period: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct ImagePolicy {
    /// How full the images' filesystem is when removal starts. At 100 it never does.
    pub high_percent: u8,
    /// How full it is when removal stops.
    pub low_percent: u8,
    /// An image that appeared more recently is kept.
    pub min_age: Duration,
    /// An image that has been unused for longer goes, however much room there is.
    pub max_age: Option<Duration>,
    pub period: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            pod_log_dir: "/var/log/pods".into(),
            log_link_dir: "/var/log/containers".into(),
            eviction: EvictionPolicy::default(),
            images: ImagePolicy::default(),
            leftovers_period: Duration::from_secs(60),
            faults_period: Duration::from_secs(10),
        }
    }
}

impl Default for EvictionPolicy {
    fn default() -> Self {
        let thresholds = [
            (Signal::Memory, Amount::Quantity((100 << 20).into())),
            (Signal::NodeBytes, Amount::Percent(10.0)),
            (Signal::NodeInodes, Amount::Percent(5.0)),
            (Signal::ImageBytes, Amount::Percent(15.0)),
            (Signal::ImageInodes, Amount::Percent(5.0)),
        ];
        Self {
            thresholds: thresholds.map(|(signal, amount)| Threshold::hard(signal, amount)).into(),
            max_pod_grace: Some(Duration::ZERO),
            transition_period: Duration::from_secs(300),
            enforce_allocatable: true,
            storage_limits: true,
            period: Duration::from_secs(10),
        }
    }
}

impl Default for ImagePolicy {
    fn default() -> Self {
        let (min_age, period) = (Duration::from_secs(120), Duration::from_secs(300));
        Self { high_percent: 85, low_percent: 80, min_age, max_age: None, period }
    }
}
