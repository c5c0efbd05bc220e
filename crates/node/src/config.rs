//! What a node is told when it starts.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use minke_devices::Devices;
use minke_lifecycle::Settings;
use minke_logins::Provider;
use minke_schema::Quantity;
use minke_throttle::Rate;

use crate::HugePages;

#[derive(Clone, Debug)]
pub struct Config {
    pub node_name: String,
    pub surroundings: Surroundings,
    /// The host's address, which is also that of pods on its network.
    pub address: IpAddr,
    /// Its address in the other family, if it has two.
    pub second_address: Option<IpAddr>,
    /// Volumes and other files of pods are under `pods/` here. An absolute path.
    pub root_dir: PathBuf,
    /// An absolute path.
    pub pod_log_dir: PathBuf,
    /// Gets a link to each log, under the name that log collectors parse.
    pub log_link_dir: Option<PathBuf>,
    /// Where `Localhost` seccomp profiles are.
    pub seccomp_dir: PathBuf,
    /// Whether a container that names no seccomp profile gets the runtime's.
    pub seccomp_by_default: bool,
    /// How many users and groups a pod with a user namespace has.
    pub ids_per_pod: u32,
    /// Where the nodes of one machine tell each other which of those ids their pods have. An absolute path.
    pub user_range_dir: PathBuf,
    /// Each pod's cgroup is `pod<uid>` below this, which is created if need be and is the caller's to remove.
    /// Without it pods have no cgroup of their own, and so no pod-level limits.
    pub cgroup_root: Option<String>,
    /// Under systemd's, each name in those paths stands for a slice.
    pub cgroup_driver: minke_systemd::Driver,
    /// Whether pods that are not Guaranteed go one level down, in `burstable` or `besteffort`.
    pub qos_cgroups: bool,
    /// CPU limits are quotas in each period of this length. Without one they are not enforced.
    pub cpu_period: Option<Duration>,
    /// Whether, on cgroup v2, the OOM killer takes all of a container's processes together.
    pub oom_kills_container: bool,
    /// Without any, `ClusterFirst` pods use the host's resolver, and in a cluster are warned.
    pub cluster_dns: Vec<IpAddr>,
    /// A server that passes pods' queries on to the host's resolver, for when that listens only on loopback.
    pub resolver_relay: Option<IpAddr>,
    pub cluster_domain: String,
    /// Empty for none.
    pub resolv_conf: PathBuf,
    pub capacity: Capacity,
    /// What the machine has beyond `capacity`.
    pub reserved_memory_bytes: i64,
    pub huge_pages: HugePages,
    /// Where there are device plugins.
    pub devices: Option<Arc<Devices>>,
    pub max_pods: Option<u32>,
    /// The most processes and threads in one pod.
    pub pod_pid_limit: Option<u32>,
    /// Names, or prefixes that end in `*`.
    pub allowed_unsafe_sysctls: Vec<String>,
    /// How often a CSI volume is looked at if it can grow, or if its driver wants it published again.
    pub volume_check_period: Duration,
    pub lifecycle: Settings,
    /// For a call to the runtime that has no reason to be slow.
    pub call_limit: Duration,
    /// Docker's `config.json` or `.dockercfg`. The first that exists has logins for every pod's pulls.
    pub login_files: Vec<PathBuf>,
    pub credential_providers: Arc<[Provider]>,
    pub max_parallel_pulls: Option<usize>,
    pub pull_rate: Rate,
    pub runtime_features: RuntimeFeatures,
}

/// What there is around a node, which decides what its pods can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surroundings {
    /// Nothing places its pods, attaches to them or measures them.
    None,
    Cluster,
}

/// What older runtimes would silently leave undone.
#[derive(Clone, Copy, Debug)]
pub struct RuntimeFeatures {
    pub strict_supplemental_groups: bool,
    pub recursive_read_only: bool,
}

impl Config {
    /// A node that offers the whole machine, keeps everything under `root_dir`, and has no cluster around it.
    pub fn new(node_name: impl Into<String>, address: IpAddr, root_dir: impl Into<PathBuf>) -> Self {
        let root_dir = root_dir.into();
        Self {
            node_name: node_name.into(),
            surroundings: Surroundings::None,
            address,
            second_address: None,
            log_link_dir: None,
            seccomp_by_default: false,
            qos_cgroups: false,
            cpu_period: Some(Duration::from_millis(100)),
            oom_kills_container: true,
            reserved_memory_bytes: 0,
            call_limit: Duration::from_secs(120),
            login_files: Vec::new(),
            credential_providers: Arc::default(),
            max_parallel_pulls: None,
            pull_rate: Rate::UNLIMITED,
            runtime_features: RuntimeFeatures { strict_supplemental_groups: true, recursive_read_only: true },
            pod_log_dir: root_dir.join("logs"),
            seccomp_dir: root_dir.join("seccomp"),
            ids_per_pod: 1 << 16,
            user_range_dir: root_dir.join("user-ranges"),
            cgroup_root: None,
            cgroup_driver: minke_systemd::Driver::Cgroupfs,
            cluster_dns: Vec::new(),
            resolver_relay: None,
            cluster_domain: "cluster.local".into(),
            resolv_conf: minke_resolv::USUAL_FILE.into(),
            capacity: Capacity::of_this_machine(&root_dir),
            huge_pages: HugePages::default(),
            devices: None,
            max_pods: None,
            pod_pid_limit: None,
            allowed_unsafe_sysctls: Vec::new(),
            volume_check_period: Duration::from_secs(60),
            lifecycle: Settings::default(),
            root_dir,
        }
    }

    pub fn addresses(&self) -> Vec<IpAddr> {
        [self.address].into_iter().chain(self.second_address).collect()
    }

    /// Two cores and 4 GiB.
    #[cfg(test)]
    pub(crate) fn example() -> Self {
        let capacity = Capacity { milli_cpu: 2000, memory_bytes: 4 << 30, storage_bytes: 10 << 30 };
        Self { capacity, ..Self::new("node", [10, 0, 0, 1].into(), "/node") }
    }
}

/// What pods may request in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub milli_cpu: i64,
    pub memory_bytes: i64,
    /// Ephemeral storage.
    pub storage_bytes: i64,
}

impl Capacity {
    /// The CPUs that this process may use, all memory, and the filesystem that holds or will hold `root_dir`.
    pub fn of_this_machine(root_dir: &Path) -> Self {
        let cpus = rustix::thread::sched_getaffinity(None).map_or(1, |cpus| cpus.count());
        let memory = rustix::system::sysinfo();
        let disk = root_dir.ancestors().find_map(|path| rustix::fs::statvfs(path).ok());
        let bytes = |bytes: u128| i64::try_from(bytes).unwrap_or(i64::MAX);
        Self {
            milli_cpu: i64::from(cpus) * 1000,
            memory_bytes: bytes(u128::from(memory.totalram) * u128::from(memory.mem_unit)),
            storage_bytes: disk.map_or(0, |disk| bytes(u128::from(disk.f_blocks) * u128::from(disk.f_frsize))),
        }
    }

    pub(crate) fn of(&self, resource: &str) -> Option<Quantity> {
        match resource {
            "cpu" => format!("{}m", self.milli_cpu).parse().ok(),
            "memory" => Some(self.memory_bytes.into()),
            "ephemeral-storage" => Some(self.storage_bytes.into()),
            _ => None,
        }
    }
}
