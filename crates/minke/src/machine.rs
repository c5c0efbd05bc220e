//! What every command needs of the machine: root, and a place for its files.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use minke_cgroups::Hierarchies;
use minke_files::lock_within;
use minke_images::Store;
use rustix::process::{Resource, Rlimit};
use rustix::thread::CapabilitySet;

use crate::layout::Layout;

/// Shared by every minke on the machine, as its addresses and cgroups are, so it is not a setting.
pub(crate) const STATE_DIRECTORY: &str = "/run/minke";
/// Which ids the pods with user namespaces have.
pub(crate) const USER_RANGES: &str = "/run/minke/user-ranges";
pub(crate) const DEFAULT_DATA_DIRECTORY: &str = "/var/lib/minke";
pub(crate) const DATA_VARIABLE: &str = "MINKE_DATA_DIR";
/// A process that was killed as it started a program leaves its locks with the child, until that has executed.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const LOCK_TRIES: u32 = 100;

#[derive(Args)]
pub(crate) struct Directories {
    /// Where the cluster, images, and what containers write are kept
    #[arg(long, global = true, env = DATA_VARIABLE, value_name = "DIR", default_value = DEFAULT_DATA_DIRECTORY)]
    data_dir: PathBuf,
}

impl Directories {
    pub(crate) fn data(&self) -> Result<PathBuf> {
        std::path::absolute(&self.data_dir).context("finding the data directory")
    }

    pub(crate) fn layout(&self) -> Result<Layout> {
        self.data().map(Layout::at)
    }

    pub(crate) fn store(&self) -> Result<Store> {
        Ok(Store::open(self.layout()?.images())?)
    }
}

/// `purpose` completes "minke needs root to ...".
pub(crate) fn require_root(purpose: &str) -> Result<()> {
    require_root_user(purpose)?;
    if !rustix::thread::capabilities(None)?.effective.contains(CapabilitySet::SYS_ADMIN) {
        bail!("minke needs CAP_SYS_ADMIN to {purpose}. If this is a container, make it a privileged one");
    }
    minke_doctor::require_kernel()
}

/// The same, for what needs no capability.
pub(crate) fn require_root_user(purpose: &str) -> Result<()> {
    if !rustix::process::geteuid().is_root() {
        let program = std::env::current_exe().unwrap_or_else(|_| "minke".into()).display().to_string();
        let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
        let words: Vec<_> = [program].into_iter().chain(arguments).map(quote_for_shell).collect();
        bail!("minke needs root to {purpose}. Run it with sudo:\n  sudo {}", words.join(" "));
    }
    Ok(())
}

/// The cgroup that holds all of one command's pods or keepers. Under systemd it is a delegated scope.
pub(crate) fn own_cgroup(plain_path: &str) -> String {
    if minke_systemd::is_running() { format!("{plain_path}.scope") } else { plain_path.into() }
}

/// Kills what is in that cgroup, and removes it. A minke that knew no scopes may have made it, so it tries both names.
pub(crate) fn remove_own_cgroup(cgroups: &Hierarchies, plain_path: &str) -> Result<()> {
    for path in [plain_path, &format!("{plain_path}.scope")] {
        let cgroup = cgroups.cgroup(path)?;
        cgroup.kill()?;
        minke_systemd::remove(&cgroup)?;
    }
    Ok(())
}

/// Each container takes a few, and the usual soft limit is 1,024.
pub(crate) fn allow_many_open_files() {
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    // If this fails, the lower limit gives a clear error to the pod that reaches it.
    let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// Makes a directory for root alone if there is none, and locks it. `None` if another process has it.
pub(crate) fn lock_directory(path: &Path) -> Result<Option<File>> {
    for _ in 0..LOCK_TRIES {
        make_private_directory(path)?;
        let directory = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        if !lock_within(&directory, LOCK_PATIENCE).with_context(|| format!("cannot lock {}", path.display()))? {
            return Ok(None);
        }
        // Its last holder may have removed it.
        if !directory.metadata().is_ok_and(|found| found.nlink() == 0) {
            return Ok(Some(directory));
        }
    }
    bail!("cannot lock {}: it is removed each time, or its filesystem counts no links", path.display())
}

pub(crate) fn make_private_directory(path: &Path) -> Result<()> {
    minke_files::make_private_directory(path).with_context(|| format!("cannot make {}", path.display()))
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().trim().to_lowercase()
}

pub(crate) fn quote_for_shell(word: String) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "%+,-./:=@_".contains(c));
    if plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
