//! The node's settings under `minke up`. The defaults suit a small machine that does other work too.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use minke_settings::{Invocation, Presets, Problems, Settings};
use minke_shutdown::{Plan, Stage};
use rustix::thread::CapabilitySet;

use super::{Options, tenancy};
use crate::layout::Layout;

/// What is kept free on the disk. On a very small one it is a share of the whole.
const FREE_BYTES: u64 = 200 << 20;
const FREE_INODES: u64 = 2000;
const LARGEST_SHARE: u64 = 50;

const DEFAULTS: [(&str, &str); 13] = [
    ("failSwapOn", "false"),
    // The disk is most likely full of somebody else's files. Images still go under disk pressure.
    ("imageGCHighThresholdPercent", "100"),
    ("evictionPressureTransitionPeriod", "30s"),
    // Ordinary pods get what a pod asks for by default.
    ("shutdownGracePeriod", "40s"),
    ("shutdownGracePeriodCriticalPods", "10s"),
    ("address", "127.0.0.1"),
    ("healthzPort", "0"),
    ("clusterDomain", "cluster.local"),
    // Each is a write to the disk, and the lease shows that the node is alive.
    ("nodeStatusReportFrequency", "1h"),
    ("eventRecordQPS", "0"),
    ("registryPullQPS", "0"),
    ("serializeImagePulls", "false"),
    // The process takes all that it is allowed.
    ("maxOpenFiles", "0"),
];

const NO_SOCKET: &str = "the runtime is in the same process";
const NO_LIMIT: &str = "the API is in the same process";
const OWN_AUTHORITY: &str = "minke up renews its certificates itself";
const OWN_LOCK: &str = "minke up locks its data directory";
const FIXED: [(&str, &str); 16] = [
    ("--root-dir", "use --data-dir"),
    ("--cert-dir", "use --data-dir"),
    ("--hostname-override", "use --node-name"),
    ("--node-ip", "give it before `--`"),
    ("podCIDR", "give --pod-cidr before `--`"),
    ("registerNode", "nothing else would make the Node"),
    ("--kubeconfig", NO_LIMIT),
    ("--bootstrap-kubeconfig", OWN_AUTHORITY),
    ("rotateCertificates", OWN_AUTHORITY),
    ("serverTLSBootstrap", OWN_AUTHORITY),
    ("--lock-file", OWN_LOCK),
    ("--exit-on-lock-contention", OWN_LOCK),
    ("kubeAPIQPS", NO_LIMIT),
    ("kubeAPIBurst", NO_LIMIT),
    ("containerRuntimeEndpoint", NO_SOCKET),
    ("imageServiceEndpoint", NO_SOCKET),
];

pub(crate) fn load_settings(options: &Options, layout: &Layout) -> Result<Invocation, Problems> {
    let [pod_logs, _] = layout.pod_logs();
    let paths = [
        ("--root-dir", layout.node_root()),
        ("--cert-dir", layout.pki()),
        ("--kubeconfig", layout.root.join(minke_pki::NODE_KUBECONFIG)),
        ("authentication.x509.clientCAFile", layout.root.join(minke_pki::CA_CERTIFICATE)),
        ("podLogsDir", pod_logs),
    ];
    let mut defaults = Vec::from(DEFAULTS.map(|(name, text)| (name, text.to_owned())));
    defaults.extend(paths.map(|(name, path)| (name, path.display().to_string())));
    // Apart from any other node's, which would take its pods for orphans.
    defaults.push(("cgroupRoot", tenancy::cgroup()));
    defaults.push(("evictionHard", thresholds(&layout.root)));
    defaults.extend(unlowerable_oom_score().map(|score| ("oomScoreAdj", score)));
    let config = options.config.iter().flat_map(|path| [OsString::from("--config"), path.into()]);
    minke_settings::load_over(Presets { defaults, fixed: FIXED.into() }, config.chain(options.node_flags.clone()))
}

/// `minke down` is graceful even where the machine's shutdown is not to be delayed.
pub(super) fn plan_for_down(settings: &Settings) -> Plan {
    let stages = settings.shutdown.iter().map(|stage| Stage { priority: stage.priority, period: stage.period });
    Plan::new(stages).unwrap_or_else(|| Plan::all_at_once(Duration::from_secs(30)))
}

fn thresholds(data: &Path) -> String {
    let disk = data.ancestors().find_map(|path| rustix::fs::statvfs(path).ok());
    let (bytes, inodes) = disk.map_or((0, 0), |disk| (disk.f_blocks.saturating_mul(disk.f_frsize), disk.f_files));
    let levels =
        [("available", FREE_BYTES.min(bytes / LARGEST_SHARE)), ("inodesFree", FREE_INODES.min(inodes / LARGEST_SHARE))];
    // Some filesystems have no count of inodes.
    let levels = levels.into_iter().filter(|(_, level)| *level > 0);
    let levels = levels.map(|(signal, level)| format!(",nodefs.{signal}<{level},imagefs.{signal}<{level}"));
    levels.fold("memory.available<50Mi".into(), |all, more| all + &more)
}

/// In many containers even root cannot lower it.
fn unlowerable_oom_score() -> Option<String> {
    let has = rustix::thread::capabilities(None).ok()?.effective.contains(CapabilitySet::SYS_RESOURCE);
    Some(std::fs::read_to_string("/proc/self/oom_score_adj").ok().filter(|_| !has)?.trim().into())
}
