//! How the server stops without losing a query: it reads no more, and answers those that it has read.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

/// New queries wait in the sockets meanwhile, so one that a slow server holds up is left for its client to ask again.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// Stops the [`Server`](crate::Server) that was given a clone of it.
#[derive(Clone, Default)]
pub struct Closer(watch::Sender<bool>);

/// Held by whatever owes a reply.
pub(crate) struct Duty(watch::Receiver<bool>);

impl Closer {
    /// Returns once every query that was read has had its reply. The rest stay in the sockets, for the next server.
    pub async fn close(&self) {
        self.0.send_replace(true);
        let _ = timeout(TIME_LIMIT, self.0.closed()).await;
    }

    pub(crate) fn duty(&self) -> Duty {
        Duty(self.0.subscribe())
    }
}

impl Duty {
    /// Waits for `work`, or gives `None` once the server is closing.
    pub(crate) async fn unless_closing<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            _ = self.0.wait_for(|is_closing| *is_closing) => None,
            outcome = work => Some(outcome),
        }
    }
}
