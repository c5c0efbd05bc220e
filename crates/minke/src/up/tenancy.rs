//! What a cluster occupies on the machine from `minke up` to `minke down`, whether or not a process is running.
//!
//! A machine has room for one. A reboot ends it too, so its record is in the state directory.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use minke_cgroups::Hierarchies;
use minke_files::{Flush, PUBLIC, replace};
use minke_network::{DEFAULT_RANGE, Ipv4Net, Network};
use minke_settings::Settings;
use minke_volumes::remove_tree;
use rustix::mount::UnmountFlags;
use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::machine::{STATE_DIRECTORY, lock_directory, own_cgroup, remove_own_cgroup};
use crate::{daemon, node};

/// Of its state directory, links and firewall table.
const INSTANCE: &str = "up";
const CGROUP: &str = "/minke-up";
/// It ends with the boot, as all the rest does.
pub(super) const LOGIND_DROP_IN: &str = "/run/systemd/logind.conf.d/zz-minke-up.conf";
const RECORD: &str = "tenancy.json";
/// It is there from the moment that pods are being stopped for good until the tenancy has ended.
const ENDING: &str = "ending";
const FORMAT: u32 = 1;

pub(super) fn state_directory() -> PathBuf {
    Path::new(STATE_DIRECTORY).join(INSTANCE)
}

/// Pods that were started outside a scope stay there until the tenancy ends.
pub(super) fn cgroup() -> String {
    let is_plain = |tenancy: Tenancy| Path::new(&tenancy.pods_cgroup).starts_with(CGROUP);
    if has_pods() && Tenancy::read().is_ok_and(|last| last.is_some_and(is_plain)) {
        CGROUP.into()
    } else {
        own_cgroup(CGROUP)
    }
}

pub(super) fn sandboxes() -> PathBuf {
    state_directory().join("sandboxes")
}

pub(super) fn network(range: Ipv4Net) -> Network {
    let shared_dir = Path::new(STATE_DIRECTORY).join("network");
    Network::new(minke_network::Config { owner: INSTANCE.into(), range, shared_dir })
}

/// Whether the runtime has any, running or not.
pub(crate) fn has_pods() -> bool {
    sandboxes().read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

/// The same, if they are this cluster's.
pub(crate) fn has_pods_of(layout: &Layout) -> Result<bool> {
    Ok(has_pods() && Tenancy::read()?.is_some_and(|tenancy| tenancy.layout().is_same_as(layout)))
}

/// This cluster's node would remove them.
pub(crate) fn refuse_pods_of_another(layout: &Layout) -> Result<()> {
    match Tenancy::read()?.filter(|last| has_pods() && !last.layout().is_same_as(layout)) {
        Some(last) => bail!("the cluster in {} still has pods here: run `minke down` first", last.data.display()),
        None => Ok(()),
    }
}

/// Whether a `minke down` has begun, and not finished.
pub(crate) fn is_ending() -> bool {
    state_directory().join(ENDING).exists()
}

pub(super) fn note_ending() {
    if let Err(error) = File::create(state_directory().join(ENDING)) {
        tracing::warn!("cannot note that the cluster is going down: {error}");
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tenancy {
    format: u32,
    data: PathBuf,
    pods_cgroup: String,
    /// How `minke up` was started, and where. `minke down` may have to stand in for it.
    pub arguments: Vec<String>,
    pub directory: PathBuf,
}

impl Tenancy {
    pub(super) fn of_this_process(layout: &Layout, settings: &Settings) -> Result<Self> {
        anyhow::ensure!(layout.root.to_str().is_some(), "the data directory's path must be UTF-8");
        let text = |argument: OsString| argument.to_string_lossy().into_owned();
        Ok(Self {
            format: FORMAT,
            data: layout.root.clone(),
            pods_cgroup: node::pods_cgroup(settings),
            arguments: std::env::args_os().map(text).collect(),
            directory: std::env::current_dir().map_or("/".into(), |path| text(path.into()).into()),
        })
    }

    /// `None` if no cluster has been up since the boot, or since the last `minke down`.
    pub(crate) fn read() -> Result<Option<Self>> {
        let path = state_directory().join(RECORD);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Self::parse(&bytes?).map(Some).with_context(|| format!("reading {}", path.display())),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        match serde_json::from_slice::<serde_json::Value>(bytes)?["format"].as_u64() {
            Some(format) if format != u64::from(FORMAT) => {
                bail!("it has format {format}, and this minke reads {FORMAT}")
            }
            _ => Ok(serde_json::from_slice(bytes)?),
        }
    }

    /// Call it under the [`Claim`], before anything on the machine is changed.
    pub(super) fn begin(&self) -> Result<()> {
        let path = state_directory().join(RECORD);
        let written = replace(&path, &serde_json::to_vec(self)?, PUBLIC, Flush::Nothing);
        written.with_context(|| format!("writing {}", path.display()))?;
        Ok(remove_tree(&state_directory().join(ENDING))?)
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout::at(self.data.clone())
    }
}

/// The right to change the tenancy.
pub(crate) struct Claim {
    _lock: File,
}

impl Claim {
    pub(crate) fn take() -> Result<Self> {
        let path = state_directory();
        let taken =
            || format!("another `minke up`, `minke down` or `minke reset` is running: it holds {}", path.display());
        Ok(Self { _lock: lock_directory(&path)?.with_context(taken)? })
    }

    /// Kills what is left of the pods, and removes every cgroup, link, route, rule and mount. The record goes last, so
    /// after a failure it can be tried again.
    pub(crate) fn vacate(self, tenancy: &Tenancy) -> Result<()> {
        note_ending();
        let cgroups = Hierarchies::discover()?;
        let pods = cgroups.cgroup(&tenancy.pods_cgroup)?;
        pods.kill()?;
        pods.remove()?;
        remove_own_cgroup(&cgroups, CGROUP)?;
        let threads = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        threads.block_on(network(DEFAULT_RANGE).sweep(INSTANCE))?;
        minke_network::set_home(None)?;
        minke_runtime::remove_state_directory(&sandboxes())?;

        let layout = tenancy.layout();
        minke_node::sweep_volumes(&layout.node_root())?;
        unshare_mounts(&layout);
        for path in [layout.containers(), layout.revival_mark(), LOGIND_DROP_IN.into()] {
            remove_tree(&path)?;
        }
        // If it answers, it is another node's.
        let _ = daemon::remove_if_stale(minke_why::SOCKET.as_ref());
        self.release()
    }

    /// For when there is no tenancy.
    pub(crate) fn release(self) -> Result<()> {
        minke_devices::vacate(minke_devices::PLUGIN_DIRECTORY.as_ref());
        Ok(remove_tree(&state_directory())?)
    }
}

/// On a machine whose mounts are not shared, the node has mounted its directory on itself.
fn unshare_mounts(layout: &Layout) {
    let device = |path: PathBuf| path.metadata().map(|found| found.dev()).ok();
    if device(layout.node_root()) == device(layout.up()) {
        // On any other machine it is no mount.
        let _ = rustix::mount::unmount(layout.node_root(), UnmountFlags::DETACH | UnmountFlags::NOFOLLOW);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_whole_and_a_newer_one_is_refused() {
        let sample = r#"{"format":1,"data":"/d","podsCgroup":"/c","arguments":["minke","up"],"directory":"/"}"#;
        assert_eq!(serde_json::to_string(&Tenancy::parse(sample.as_bytes()).unwrap()).unwrap(), sample);
        assert!(Tenancy::parse(br#"{"format":2}"#).unwrap_err().to_string().contains("has format 2"));
    }
}
