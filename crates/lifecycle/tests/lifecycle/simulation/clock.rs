//! The machine's two clocks. A history's own time is on neither: it starts at zero, and runs on through reboots.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use minke_lifecycle::{Instant, Now};

const EPOCH: Timestamp = Timestamp::constant(1_900_000_000, 0);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    pub(super) booted: Instant,
    /// When the wall clock is set wrong, and by how much.
    pub(super) step: (Instant, SignedDuration),
}

impl Clock {
    /// As the API server has it.
    pub(super) fn true_time(moment: Instant) -> Timestamp {
        EPOCH + moment.0
    }

    pub(super) fn wall(self, moment: Instant) -> Timestamp {
        let (stepped, by) = self.step;
        Self::true_time(moment) + if moment >= stepped { by } else { SignedDuration::ZERO }
    }

    pub(super) fn read(self, moment: Instant) -> Now {
        Now { boot: Instant(moment.since(self.booted)), wall: self.wall(moment) }
    }

    /// The moment at which the boot clock shows this.
    pub(super) fn moment(self, boot: Instant) -> Instant {
        self.booted + boot.0
    }
}
