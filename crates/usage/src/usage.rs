//! The way in: what there is to measure, and the limits on doing so.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use minke_cgroups::{Cgroup, Hierarchies, Memory};
use minke_cri::Runtime;
use minke_meters::{CpuRates, Footprints};
use minke_node::Pods;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::Tallies;
use crate::machine::MemoryInfo;

/// A page goes out without the runtime's part rather than later than this.
const RUNTIME_TIMEOUT: Duration = Duration::from_secs(8);
/// Only a stuck or enormous filesystem takes this long.
const PAGE_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Config {
    pub node_name: String,
    /// Holds the pods' volumes. Its filesystem is the node's.
    pub root_dir: PathBuf,
    pub cgroups: Hierarchies,
    /// Every pod's cgroup is somewhere below it.
    pub pods_cgroup: Cgroup,
    /// Of Kubernetes, as in `v1.34.0`.
    pub version: String,
    /// The longest that a volume's size is reused. With `None` volumes are not measured, and count as empty.
    pub volume_stats_period: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("measuring took over {PAGE_TIMEOUT:?}; a filesystem may be stuck")]
    TimedOut,
    #[error("measuring was cut short: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
    #[error("cannot write the summary: {0}")]
    Encoding(#[from] serde_json::Error),
}

pub struct Usage {
    pub config: Config,
    pub pods: Arc<dyn Pods>,
    pub runtime: Arc<dyn Runtime>,
    pub tallies: Arc<Tallies>,
    pub(crate) rates: CpuRates,
    pub(crate) footprints: Footprints,
    pub(crate) turns: Turns,
}

/// Each page is made by one thread at a time, however many clients ask or give up, and none waits for another page.
#[derive(Default)]
pub(crate) struct Turns {
    pub summary: Turn,
    pub node: Turn,
    pub resource: Turn,
    pub cadvisor: Turn,
    pub probes: Turn,
}

pub(crate) type Turn = Arc<Mutex<()>>;

impl Usage {
    pub fn new(config: Config, pods: Arc<dyn Pods>, runtime: Arc<dyn Runtime>, tallies: Arc<Tallies>) -> Self {
        let (rates, footprints, turns) = Default::default();
        Self { config, pods, runtime, tallies, rates, footprints, turns }
    }

    /// The whole machine's, with its capacity for a limit. It blocks.
    pub fn node_memory(&self) -> Option<Memory> {
        let machine = MemoryInfo::read()?;
        let swap = machine.swap_total.saturating_sub(machine.swap_free);
        Some(Memory { limit: Some(machine.total), swap: Some(swap), ..self.root_cgroup()?.memory().ok()? })
    }

    pub(crate) fn root_cgroup(&self) -> Option<Cgroup> {
        self.config.cgroups.cgroup("/").ok()
    }

    pub(crate) async fn in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        turn: &Turn,
        measure: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let measured = async {
            let (usage, turn) = (self.clone(), turn.clone().lock_owned().await);
            tokio::task::spawn_blocking(move || {
                let _turn = turn;
                measure(&usage)
            })
            .await
        };
        Ok(timeout(PAGE_TIMEOUT, measured).await.map_err(|_| Error::TimedOut)??)
    }
}

/// The runtime's answer, if it gives one in time.
pub(crate) async fn ask<T>(what: &str, call: impl Future<Output = minke_cri::Result<T>>) -> Option<T> {
    let answer = timeout(RUNTIME_TIMEOUT, call).await;
    let answer = answer.map_err(|_| "no answer in time".to_owned()).and_then(|it| it.map_err(|error| error.message));
    answer.inspect_err(|cause| tracing::warn!("asking the runtime for {what}: {cause}")).ok()
}
