//! Changes whose client has hung up, as a node that is killed does.
//!
//! The next node takes its first listing for the whole truth. So a listing lets these changes end first.

use std::time::Duration;

use tokio::task::{JoinError, JoinHandle};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

/// From the hang-up. A change that is stuck on one pod must not keep a node from the others.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Unattended(TaskTracker);

/// Hands the change over if it is dropped first.
struct Attended<'a, T: Send + 'static>(Option<JoinHandle<T>>, &'a Unattended);

impl Unattended {
    pub(super) fn new() -> Self {
        let changes = TaskTracker::new();
        // It still takes work, and a wait on it ends whenever it has none.
        changes.close();
        Self(changes)
    }

    /// Awaits a change on behalf of its client.
    pub(super) async fn attend<T: Send + 'static>(&self, change: JoinHandle<T>) -> Result<T, JoinError> {
        let mut attended = Attended(None, self);
        attended.0.insert(change).await
    }

    pub(super) async fn settle(&self) {
        let _ = timeout(PATIENCE, self.0.wait()).await;
    }
}

impl<T: Send + 'static> Drop for Attended<'_, T> {
    fn drop(&mut self) {
        if let Some(change) = self.0.take().filter(|change| !change.is_finished()) {
            self.1.0.spawn(async { drop(timeout(PATIENCE, change).await) });
        }
    }
}
