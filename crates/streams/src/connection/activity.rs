//! Notices a connection that carries nothing.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

pub(super) struct Activity(watch::Sender<Instant>);

impl Activity {
    pub(super) fn new() -> Self {
        Self(watch::Sender::new(Instant::now()))
    }

    pub(super) fn note(&self) {
        self.0.send_replace(Instant::now());
    }

    pub(super) async fn absent_for(&self, limit: Duration) {
        let deadline = || *self.0.borrow() + limit;
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
    }
}
