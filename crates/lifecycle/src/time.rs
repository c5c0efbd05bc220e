//! Time as a value: the caller reads the clocks.

use std::ops::Add;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A longer wait is cut to this, so that no deadline overflows here or in the caller's timer.
pub(crate) const FOREVER: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// The present, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Now {
    /// For deadlines, which must not move when the wall clock is set.
    pub boot: Instant,
    /// For the times in a status.
    pub wall: Timestamp,
}

impl Now {
    /// How long ago a moment of the past was.
    pub(crate) fn age_of(self, moment: Timestamp) -> Duration {
        self.wall.duration_since(moment).try_into().unwrap_or_default()
    }

    /// A moment of the past on the boot clock. One from before the boot is the boot.
    pub(crate) fn boot_time_of(self, moment: Timestamp) -> Instant {
        Instant(self.boot.0.saturating_sub(self.age_of(moment)))
    }

    /// Any moment on the boot clock, supposing that the wall clock was not set between it and this reading.
    pub(crate) fn place(self, moment: Timestamp) -> Option<Instant> {
        let gap = moment.duration_since(self.wall);
        let shift = if gap.is_negative() { Duration::checked_sub } else { Duration::checked_add };
        shift(self.boot.0, gap.unsigned_abs()).map(Instant)
    }
}

/// A moment, as the time since the machine booted (`CLOCK_BOOTTIME`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Instant(pub Duration);

impl Instant {
    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, wait: Duration) -> Self {
        Self(self.0.saturating_add(wait.min(FOREVER)))
    }
}

/// A count of seconds from a pod's spec. A negative one is zero.
pub(crate) fn seconds(count: impl Into<i64>) -> Duration {
    Duration::from_secs(count.into().try_into().unwrap_or(0))
}

/// A duration as Kubernetes' messages write it: `250ms`, `10s`, `1m20s`.
pub(crate) fn spelled(duration: Duration) -> String {
    let millis = duration.as_millis();
    let seconds = (millis % 60_000) as f64 / 1000.0;
    match millis {
        0..1000 => format!("{millis}ms"),
        1000..60_000 => format!("{seconds}s"),
        _ => format!("{}m{seconds}s", millis / 60_000),
    }
}
