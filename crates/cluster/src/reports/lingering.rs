//! The pods that are on their way up or down, and whose statuses wait to be overtaken.

use std::time::Duration;

use tokio::sync::watch;

const ROUND: Duration = Duration::from_millis(100);

/// How many there are.
#[derive(Clone, Default)]
pub(super) struct Lingering(watch::Sender<usize>);

impl Lingering {
    /// Counts as one of them, and waits a round for each, since they share the CPUs.
    pub(super) async fn join(&self) {
        self.0.send_modify(|count| *count += 1);
        let _member = Member(self);
        for round in 1.. {
            tokio::time::sleep(ROUND).await;
            if round >= *self.0.borrow() {
                break;
            }
        }
    }

    pub(super) fn is_none(&self) -> bool {
        *self.0.borrow() == 0
    }

    pub(super) async fn until_none(&self) {
        // This holds a sender, so the channel is open.
        let _ = self.0.subscribe().wait_for(|count| *count == 0).await;
    }
}

struct Member<'a>(&'a Lingering);

impl Drop for Member<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}
