//! Finds what on a machine would get in minke's way, and says how to mend it.
//!
//! Where it can, a check does what minke would do, by minke's own code, and so cannot disagree with it.
//!
//! | Module | Checks |
//! |---|---|
//! | `kernel` | root, and the kernel's version and features |
//! | `cgroups` | the hierarchies and their controllers |
//! | `storage` | directories, their filesystems, and free space |
//! | `firewall` | `nft`, forwarding, and the machine's own firewall |
//! | `network` | the two ranges, and the name servers |
//! | `ports` | the cluster's ports, and who holds them |
//! | `trial` | all together, by running a pod |
//!
//! Each gives a `finding` or a few. What has to be tried is tried `aside`, where it leaves nothing.

mod aside;
mod cgroups;
mod finding;
mod firewall;
mod kernel;
mod network;
mod ports;
mod storage;
mod trial;

use std::net::IpAddr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

pub use finding::{Finding, Verdict};
pub use kernel::require_kernel;
use minke_network::Home;
use minke_settings::Settings;
pub use network::Ranges;
pub use ports::Port;

/// The cluster that the machine is to run.
pub struct Plan<'a> {
    pub settings: &'a Settings,
    /// The data directory. None of these four need exist yet.
    pub data: PathBuf,
    pub images: PathBuf,
    /// What containers write.
    pub containers: PathBuf,
    /// What a reboot ends. It is directly in `/run`.
    pub state: PathBuf,
    /// `None` if the cluster's files cannot be read.
    pub ranges: Option<Ranges>,
    pub home: Home,
    /// Those that the flags name, and the machine does not have.
    pub absent_addresses: Vec<IpAddr>,
    pub ports: Vec<Port>,
    /// The process of `minke up`, if it is known to run.
    pub running: Option<i32>,
}

/// A step of an examination.
pub enum Step {
    /// What the next findings are about, in a word.
    Begun(&'static str),
    Found(Finding),
}

type Check = fn(&Plan) -> Vec<Finding>;

/// A failure of one of these would be the trial's too.
const FOR_ANY_POD: [(&str, Check); 5] = [
    ("root", kernel::rights),
    ("kernel", kernel::features),
    ("cgroups", cgroups::check),
    ("directories", storage::directories),
    ("overlayfs", storage::overlay),
];
const FOR_A_CLUSTER: [(&str, Check); 7] = [
    ("disk", storage::space),
    ("nft", firewall::table),
    ("forwarding", firewall::forwarding),
    ("firewall", firewall::others),
    ("addresses", network::ranges),
    ("ports", ports::check),
    ("resolver", network::resolver),
];

/// Faults with which a daemon starts, though its pods do not. It tries nothing, so it is cheap enough for every start.
pub fn glance(containers: &Path, images: &Path) -> impl Iterator<Item = String> + use<> {
    storage::unfit_for_layers(containers, images).into_iter().chain(cgroups::silent_fault())
}

/// It blocks, and needs a tokio runtime to have been entered. When `tell` breaks it off, nothing is left half done.
pub fn examine(plan: &Plan, mut tell: impl FnMut(Step) -> ControlFlow<()>) -> ControlFlow<()> {
    let mut has_failed = |(subject, check): (&'static str, Check)| {
        tell(Step::Begun(subject))?;
        let findings = check(plan);
        let has_failed = findings.iter().any(|finding| finding.verdict == Verdict::Failure);
        findings.into_iter().try_for_each(|finding| tell(Step::Found(finding)))?;
        ControlFlow::Continue(has_failed)
    };
    let mut is_hopeless = false;
    for check in FOR_ANY_POD {
        is_hopeless |= has_failed(check)?;
    }
    for check in FOR_A_CLUSTER {
        has_failed(check)?;
    }
    has_failed(("pod", if is_hopeless { trial::put_off } else { trial::run })).map_continue(drop)
}
