//! The clocks that the lifecycle does not read for itself.

use std::time::Duration;

use jiff::Timestamp;
use minke_lifecycle::{Instant, Now};
use rustix::time::{ClockId, clock_gettime};

pub(crate) fn now() -> Now {
    Now { boot: boot(), wall: Timestamp::now() }
}

pub(crate) fn boot() -> Instant {
    Instant(Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default())
}

/// Never resolves without a deadline.
pub(crate) async fn reach(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep(deadline.since(boot())).await,
        None => std::future::pending().await,
    }
}
