//! The wait before a failed call is made again.

use std::time::Duration;

use minke_throttle::doubled;

use crate::Error;

/// An authorizer learns of a new pod a moment after the node does, so the first tries come quickly.
const FIRST: Duration = Duration::from_millis(4);
const LONGEST: Duration = Duration::from_secs(7);
/// About a second's worth.
const TRIES_BEFORE_IT_LASTS: u32 = 8;

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure. The wait is spread, so that a cluster's nodes do not all come back at once.
    pub fn pause(&mut self) -> Duration {
        let wait = doubled([FIRST, LONGEST], self.failures);
        self.failures = self.failures.saturating_add(1);
        wait.mul_f32(0.75 + fastrand::f32() / 4.0)
    }

    /// The same, but no sooner than the server has asked.
    pub fn after(&mut self, error: &Error) -> Duration {
        self.pause().max(error.retry_after())
    }

    pub async fn wait_after(&mut self, error: &Error) {
        tokio::time::sleep(self.after(error)).await;
    }

    /// Whether the trouble has gone on for long enough to tell of.
    pub fn has_lasted(&self) -> bool {
        self.failures >= TRIES_BEFORE_IT_LASTS
    }

    /// True once in a run of failures, for the log.
    pub fn has_just_lasted(&self) -> bool {
        self.failures == TRIES_BEFORE_IT_LASTS
    }
}
