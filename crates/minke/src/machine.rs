//! What every command needs of the machine: root, and a place for its files.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use minke_images::Store;
use rustix::process::{Resource, Rlimit};
use rustix::thread::CapabilitySet;

/// Shared by every minke on the machine, as its addresses and cgroups are, so it is not a setting.
pub(crate) const STATE_DIRECTORY: &str = "/run/minke";

#[derive(Args)]
pub(crate) struct Directories {
    /// Where images, and what containers write, are kept
    #[arg(long, global = true, env = "MINKE_DATA_DIR", value_name = "DIR", default_value = "/var/lib/minke")]
    data_dir: PathBuf,
}

impl Directories {
    pub(crate) fn data(&self) -> Result<PathBuf> {
        std::path::absolute(&self.data_dir).context("finding the data directory")
    }

    pub(crate) fn store(&self) -> Result<Store> {
        Ok(Store::open(self.data()?.join("images"))?)
    }
}

/// `purpose` completes "minke needs root to ...".
pub(crate) fn require_root(purpose: &str) -> Result<()> {
    require_root_user(purpose)?;
    if !rustix::thread::capabilities(None)?.effective.contains(CapabilitySet::SYS_ADMIN) {
        bail!("minke needs CAP_SYS_ADMIN to {purpose}. If this is a container, make it a privileged one");
    }
    Ok(())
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

/// Each container takes a few, and the usual soft limit is 1,024.
pub(crate) fn allow_many_open_files() {
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    // If this fails, the lower limit gives a clear error to the pod that reaches it.
    let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

fn quote_for_shell(word: String) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "%+,-./:=@_".contains(c));
    if plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
