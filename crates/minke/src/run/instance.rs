//! What one `minke run` occupies on the machine, and its removal, by itself or by a later run.
//!
//! Everything is named after the instance: two directories, a cgroup, and its links and firewall table. A live
//! instance holds a lock on each directory, so one whose lock can be taken is dead.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use minke_cgroups::Hierarchies;
use minke_network::Network;
use rustix::fs::{Mode, OFlags};
use rustix::rand::GetRandomFlags;

use crate::machine::{STATE_DIRECTORY, own_cgroup, remove_own_cgroup};
use crate::terminal;

/// Within both the state and the data directory.
pub(crate) const RUNS: &str = "runs";
/// In an instance's state directory. A run with another data directory finds it by this link.
const DATA_LINK: &str = "data";
/// In an instance's state directory. The programs that the run starts, such as `nft`, inherit a lock on it: they
/// outlive a killed run by a moment, and what they made after a sweep would never be found.
const HELPERS_LOCK: &str = "helpers.lock";
/// A credential helper may leave an agent behind, which makes nothing that needs sweeping.
const HELPERS_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Instance {
    name: String,
    state: PathBuf,
    data: PathBuf,
    _locks: Vec<File>,
}

impl Instance {
    pub(super) fn claim(data_root: &Path) -> Result<Self> {
        let mut random = [0; 4];
        rustix::rand::getrandom(&mut random, GetRandomFlags::empty())?;
        let name = format!("run-{:08x}", u32::from_ne_bytes(random));
        let (state, data) = (Path::new(STATE_DIRECTORY).join(RUNS).join(&name), data_root.join(RUNS).join(&name));
        let state_lock = make_and_lock(&state)?;
        symlink(&data, state.join(DATA_LINK)).with_context(|| format!("writing in {}", state.display()))?;
        let rest = make_and_lock(&data).and_then(|data_lock| Ok((data_lock, lock_for_helpers(&state)?)));
        let (data_lock, helpers_lock) = rest.inspect_err(|_| drop(fs::remove_dir_all(&state)))?;
        Ok(Self { name, state, data, _locks: vec![state_lock, data_lock, helpers_lock] })
    }

    /// Those of runs that were killed, locked so that no other run sweeps them too.
    fn abandoned(data_root: &Path) -> Vec<Self> {
        let (states, datas) = (Path::new(STATE_DIRECTORY).join(RUNS), data_root.join(RUNS));
        // A reboot empties the first and not the second.
        let listed = [&states, &datas].into_iter().flat_map(fs::read_dir).flatten().flatten();
        let mut names: Vec<_> = listed.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.retain(|name| name.starts_with("run-"));
        names.sort();
        names.dedup();
        let take_over = |name: String| {
            let state = states.join(&name);
            let data = fs::read_link(state.join(DATA_LINK)).unwrap_or_else(|_| datas.join(&name));
            let locks: Vec<File> = [&state, &data].into_iter().flat_map(File::open).collect();
            let dead = !locks.is_empty() && locks.iter().all(|lock| lock.try_lock().is_ok());
            dead.then_some(Self { name, state, data, _locks: locks })
        };
        names.into_iter().filter_map(take_over).collect()
    }

    /// A failure is a warning: it is no reason for this run not to go on, and the next one tries again.
    pub(super) async fn sweep_abandoned(data_root: &Path, cgroups: &Hierarchies, network: &Network) {
        for dead in Self::abandoned(data_root) {
            dead.await_helpers().await;
            match dead.remove(cgroups, network.sweep(&dead.name)).await {
                Ok(()) => terminal::note(format_args!("removed what {} left when it was killed", dead.name)),
                Err(error) => terminal::warning(format_args!("cannot remove what {} left: {error:#}", dead.name)),
            }
        }
    }

    async fn await_helpers(&self) {
        let Ok(lock) = File::open(self.state.join(HELPERS_LOCK)) else { return };
        let began = Instant::now();
        while lock.try_lock().is_err() && began.elapsed() < HELPERS_PATIENCE {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// The parent of its pods' cgroups.
    pub(super) fn cgroup(&self) -> String {
        own_cgroup(&self.plain_cgroup())
    }

    fn plain_cgroup(&self) -> String {
        format!("/minke-{}", self.name)
    }

    pub(super) fn keepers_cgroup(&self) -> String {
        self.cgroup() + "/keepers"
    }

    pub(super) fn runtime_state(&self) -> PathBuf {
        self.state.join("sandboxes")
    }

    pub(super) fn runtime_data(&self) -> PathBuf {
        self.data.join("containers")
    }

    pub(super) fn node_root(&self) -> PathBuf {
        self.data.join("node")
    }

    pub(super) fn kill(&self, cgroups: &Hierarchies) -> Result<()> {
        Ok(cgroups.cgroup(&self.cgroup())?.kill()?)
    }

    /// `disconnect` removes its links and rules. The directories go last, since they are what a sweep goes by.
    pub(super) async fn remove(
        &self,
        cgroups: &Hierarchies,
        disconnect: impl Future<Output = minke_network::Result<()>>,
    ) -> Result<()> {
        self.kill(cgroups)?;
        // The kernel makes the network's removal wait, and the rest fits in that time.
        let (disconnected, released) = tokio::join!(biased; disconnect, async { self.release(cgroups) });
        disconnected?;
        released?;
        for directory in [&self.data, &self.state].into_iter().filter(|directory| directory.exists()) {
            fs::remove_dir_all(directory).with_context(|| format!("removing {}", directory.display()))?;
        }
        Ok(())
    }

    fn release(&self, cgroups: &Hierarchies) -> Result<()> {
        remove_own_cgroup(cgroups, &self.plain_cgroup())?;
        minke_runtime::remove_state_directory(&self.runtime_state())?;
        Ok(minke_node::sweep(&self.node_root())?)
    }
}

fn lock_for_helpers(state: &Path) -> Result<File> {
    // Read-only, and without close-on-exec.
    let opened = rustix::fs::open(state.join(HELPERS_LOCK), OFlags::CREATE | OFlags::RDONLY, Mode::RUSR);
    let file = File::from(opened.with_context(|| format!("writing in {}", state.display()))?);
    file.lock()?;
    Ok(file)
}

fn make_and_lock(path: &Path) -> Result<File> {
    let attempt = || -> std::io::Result<File> {
        minke_files::make_private_directory(path)?;
        let directory = File::open(path)?;
        directory.lock()?;
        match directory.metadata()?.nlink() {
            0 => Err(std::io::ErrorKind::NotFound.into()),
            _ => Ok(directory),
        }
    };
    // Until it is locked it looks abandoned, and another run may sweep it.
    attempt().or_else(|_| attempt()).or_else(|_| attempt()).with_context(|| format!("cannot make {}", path.display()))
}
