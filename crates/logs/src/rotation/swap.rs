//! One rotation: make room, rename the file, and have the runtime begin a new one.

use std::fs;
use std::io;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rustix::fs::{CWD, RenameFlags};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Rotator, compression};
use crate::files;

pub(super) const RUNTIME_LIMIT: Duration = Duration::from_secs(10);
/// containerd answers while it still has a few records to write to the old file.
const CLOSE_LIMIT: Duration = Duration::from_secs(2);

pub(super) async fn swap(rotator: &Rotator, log: &Path, container_id: &str) -> io::Result<()> {
    let ledger = rotator.logs.ledgers.of(log);
    let followers = ledger.lock().await;

    // The task of a directory that has just been replaced may have had its turn first.
    if fs::metadata(log).is_ok_and(|file| file.len() < rotator.rotation.max_size.max(1)) {
        return Ok(());
    }

    let mut renamed = None;
    if log.exists() {
        let (path, max_files) = (log.to_owned(), rotator.rotation.max_files);
        // Two places are needed: for the file that is rotated now, and for its successor.
        let newest = spawn_blocking(move || keep_newest(&path, max_files.saturating_sub(2))).await??;
        let (name, closing) = (files::next_name(log, newest, Timestamp::now()), rotator.logs.watcher.on_close(log));
        fs::rename(log, &name)?;
        renamed = Some((name, closing));
    }

    let reopened = timeout(RUNTIME_LIMIT, rotator.runtime.reopen_container_log(container_id)).await;
    // Whatever the answer was, the runtime has done its part exactly if there is a new file.
    if !log.exists() {
        if let Some((name, _)) = renamed {
            rustix::fs::renameat_with(CWD, name, CWD, log, RenameFlags::NOREPLACE)?;
        }
        reopened?.map_err(io::Error::other)?;
        return Err(io::Error::other("the runtime began no new file at the log's path"));
    }
    if let Some((_, mut closing)) = renamed {
        let _ = timeout(CLOSE_LIMIT, closing.rung()).await;
    }
    followers.hand_over(log, &rotator.rotation);
    Ok(())
}

/// Removes the other rotated files. Returns the time in the newest name that there was.
fn keep_newest(log: &Path, count: usize) -> io::Result<Option<Timestamp>> {
    let rotated = files::rotated(log)?;
    for file in &rotated[..rotated.len().saturating_sub(count)] {
        fs::remove_file(&file.path)?;
        // Left by a crash, if it is there at all.
        let _ = fs::remove_file(compression::unfinished(&file.path));
    }
    Ok(rotated.last().map(|file| file.time))
}
