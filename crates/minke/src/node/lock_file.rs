//! `--lock-file`, by which one kubelet waits for another, or makes way for it.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};
use minke_settings::LockFile;
use rustix::fs::inotify::{self, WatchFlags};

/// Waits for the lock, which lasts as long as the file is open.
pub(super) async fn take(LockFile { path, .. }: &LockFile) -> Result<File> {
    let failure = || format!("locking {}", path.display());
    let file = File::options().create(true).append(true).mode(0o600).open(path).with_context(failure)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => tracing::info!("waiting for the lock on {}", path.display()),
        locked => return locked.map(|()| file).with_context(failure),
    }
    tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?.with_context(failure)
}

/// Watches from now on. If the node is to make way, the future ends when another process opens the file.
pub(super) fn contention(lock: Option<&LockFile>) -> Result<impl Future<Output = ()> + use<>> {
    let watch = |lock: &LockFile| {
        let events = minke_readiness::inotify()?;
        inotify::add_watch(&events, &lock.path, WatchFlags::OPEN | WatchFlags::DELETE_SELF)?;
        anyhow::Ok(events)
    };
    let events = lock.filter(|lock| lock.exit_on_contention).map(watch).transpose().context("watching --lock-file")?;
    Ok(async move {
        match events {
            Some(events) => drop(events.readable().await),
            None => std::future::pending().await,
        }
    })
}
