//! The settings that minke honours: plain data, grouped by the part that uses it. Every path is absolute.

mod eviction;
mod node;
mod pods;
mod resources;
mod runtime;
mod server;
mod shutdown;
mod typed;

use std::path::PathBuf;

pub use eviction::{Amount, Eviction, Threshold};
pub use node::{Api, Node};
pub use pods::{Dns, Logs, Pods};
pub use resources::{Cgroups, Reserved};
pub use runtime::{Images, Runtime};
use serde_json::Value;
pub use server::{Authorization, Certificate, Https, Server};
pub use shutdown::ShutdownStage;

use crate::values::Values;

/// All that a node is told.
#[derive(Clone, Debug)]
pub struct Settings {
    pub root_dir: PathBuf,
    pub process: Process,
    /// `None` without a kubeconfig.
    pub api: Option<Api>,
    pub node: Node,
    pub pods: Pods,
    pub dns: Dns,
    pub logs: Logs,
    pub server: Server,
    pub runtime: Runtime,
    pub images: Images,
    pub cgroups: Cgroups,
    /// `systemReserved` and `kubeReserved` together.
    pub reserved: Reserved,
    pub eviction: Eviction,
    /// The lowest priority first. Empty if the machine's shutdown is not to be delayed.
    pub shutdown: Vec<ShutdownStage>,
    /// To be logged at the start, one line each. One of them names all that was set and has no effect.
    pub warnings: Vec<String>,
    /// The body of `/configz`.
    pub configz: Value,
}

/// The node's own process.
#[derive(Clone, Debug)]
pub struct Process {
    pub oom_score_adj: i32,
    pub max_open_files: u64,
    pub fail_swap_on: bool,
    pub fail_cgroup_v1: bool,
    pub verbosity: u32,
    pub json_log: bool,
    pub lock_file: Option<LockFile>,
}

/// By which kubelets take turns.
#[derive(Clone, Debug)]
pub struct LockFile {
    pub path: PathBuf,
    pub exit_on_contention: bool,
}

/// The size of a token bucket. Neither number is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub per_second: u32,
    pub burst: u32,
}

impl Settings {
    /// What is wrong is left in `values`, and the result is then of no use.
    pub(crate) fn read(values: &mut Values) -> Self {
        let api = Api::read(values);
        Self {
            root_dir: values.required_path("--root-dir"),
            process: Process::read(values),
            node: Node::read(values),
            pods: Pods::read(values),
            dns: Dns::read(values),
            logs: Logs::read(values),
            server: Server::read(values, api.is_some()),
            runtime: Runtime::read(values),
            images: Images::read(values),
            cgroups: Cgroups::read(values),
            reserved: Reserved::read(values),
            eviction: Eviction::read(values),
            shutdown: shutdown::stages(values),
            api,
            // These come last, since the readers above add to both.
            warnings: warnings(values),
            configz: values.configz(),
        }
    }
}

impl Process {
    fn read(values: &mut Values) -> Self {
        let (path, exit_on_contention) = (values.path("--lock-file"), values.is_on("--exit-on-lock-contention"));
        values.require(path.is_some() || !exit_on_contention, "--exit-on-lock-contention", "needs --lock-file");
        Self {
            lock_file: path.map(|path| LockFile { path, exit_on_contention }),
            oom_score_adj: values.number("oomScoreAdj"),
            max_open_files: values.number("maxOpenFiles"),
            fail_swap_on: values.is_on("failSwapOn"),
            fail_cgroup_v1: values.is_on("failCgroupV1"),
            verbosity: values.number("logging.verbosity"),
            json_log: values.get("logging.format") == "json",
        }
    }
}

fn warnings(values: &Values) -> Vec<String> {
    let names = values.without_effect.join("; ");
    let without_effect = (!names.is_empty()).then(|| format!("these settings have no effect: {names}"));
    without_effect.into_iter().chain(values.warnings.iter().cloned()).collect()
}
