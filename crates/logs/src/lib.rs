//! Reads and rotates containers' logs.
//!
//! One run's log is a row of `files`: the rotated ones, then the one being written. `reading` turns them into the text
//! that the container wrote, and `rotation` keeps them small and few. The two meet in the log's `ledger`, through which
//! a follower is handed each new file, and both sleep on the one `watcher`.

mod files;
mod ledger;
mod reading;
mod rotation;
mod watcher;

use std::sync::Arc;

pub use reading::{Query, Text};
pub use rotation::Rotation;

/// A node's logs. Readers and the rotator must use clones of the same one.
#[derive(Clone)]
pub struct Logs {
    watcher: Arc<watcher::Watcher>,
    ledgers: Arc<ledger::Ledgers>,
}

impl Logs {
    /// Takes one inotify instance. It must be called inside a tokio runtime.
    #[allow(clippy::new_without_default, reason = "it starts a task")]
    pub fn new() -> Self {
        Self { watcher: Arc::new(watcher::Watcher::start()), ledgers: Arc::default() }
    }
}
