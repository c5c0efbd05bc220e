//! A plugin's standard input, as a file.
//!
//! A plugin goes on adding a pod after the runtime has been killed, so a deletion by the next runtime could come first,
//! and the address would be lost. So an ADD's input is locked, which lasts for as long as the plugin has it open.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use minke_files::if_present;
use rustix::fs::{MemfdFlags, memfd_create};
use tokio::time::{sleep, timeout};

use crate::Config;
use crate::error::{Result, Step};

const PAUSE: Duration = Duration::from_millis(20);

pub(crate) fn path(config: &Config, id: &str) -> PathBuf {
    config.records_directory.join(format!("{id}.input"))
}

/// It takes no room on a disk, which may be full.
pub(crate) fn unnamed(text: &str) -> io::Result<File> {
    let file = File::from(memfd_create("cni", MemfdFlags::CLOEXEC)?);
    file.write_all_at(text.as_bytes(), 0).map(|()| file)
}

pub(crate) fn locked(path: &Path, text: &str) -> io::Result<File> {
    if_present(fs::remove_file(path))?;
    let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    file.try_lock()?;
    file.write_all_at(text.as_bytes(), 0).map(|()| file)
}

/// Gives a plugin that is still adding the sandbox as long as any plugin has.
pub(crate) async fn await_release(config: &Config, id: &str) -> Result<()> {
    let path = path(config, id);
    let Some(file) = if_present(File::open(&path)).step("open", &path)? else { return Ok(()) };
    let released = async {
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            sleep(PAUSE).await;
        }
    };
    if timeout(config.timeout, released).await.is_err() {
        tracing::warn!("a plugin that an earlier runtime started is still adding sandbox {id}, which is deleted now");
    }
    remove(config, id)
}

pub(crate) fn remove(config: &Config, id: &str) -> Result<()> {
    let path = path(config, id);
    if_present(fs::remove_file(&path)).map(drop).step("remove", &path)
}
