//! Says when the folder may have changed.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::inotify::{self, WatchFlags};
use tokio::io::unix::AsyncFd;
use tokio::time::{sleep, timeout};

use crate::StaticPods;

/// An editor saves in several steps, and between two of them the file may be missing.
const SETTLING: Duration = Duration::from_millis(100);

pub(super) struct Changes {
    path: PathBuf,
    period: Duration,
    inotify: Option<AsyncFd<OwnedFd>>,
}

impl Changes {
    pub(super) fn of(config: &StaticPods) -> Self {
        let (opened, period) = (minke_readiness::inotify(), config.rescan_period);
        let inotify = opened.inspect_err(|error| tracing::warn!("static pods are only read every {period:?}: {error}"));
        Self { path: config.path.clone(), period, inotify: inotify.ok() }
    }

    /// Call it before each reading. It watches the folder, or if there is none, the nearest above it.
    pub(super) fn rearm(&self) {
        let Some(inotify) = &self.inotify else { return };
        let changes = WatchFlags::CREATE | WatchFlags::CLOSE_WRITE | WatchFlags::MOVE | WatchFlags::DELETE;
        let flags =
            changes | WatchFlags::ATTRIB | WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF | WatchFlags::ONLYDIR;
        let _ = self.path.ancestors().find(|path| inotify::add_watch(inotify, *path, flags).is_ok());
    }

    pub(super) async fn next(&mut self) {
        let Some(inotify) = &self.inotify else { return sleep(self.period).await };
        if let Ok(Ok(mut ready)) = timeout(self.period, inotify.readable()).await {
            sleep(SETTLING).await;
            ready.clear_ready();
            minke_readiness::discard_events(inotify);
        }
    }
}
