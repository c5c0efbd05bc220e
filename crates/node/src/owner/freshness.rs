//! When a pod's volumes must be written again. Setting them up is the lifecycle's to ask for; this is the owner's own.

use std::time::Duration;

use minke_lifecycle::{Instant, Ticket};

use crate::clock;

const RETRY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Freshness {
    /// The action that sets them up.
    pub mounting: Option<Ticket>,
    pub are_mounted: bool,
    pub are_stale: bool,
    pub are_tended: bool,
    retry_at: Option<Instant>,
}

impl Freshness {
    /// Those that an earlier process set up may have missed a change.
    pub(super) fn new(are_mounted: bool) -> Self {
        Self { are_mounted, are_stale: are_mounted, ..Self::default() }
    }

    /// When a refresh is due, if no source changes first.
    pub(super) fn due(&self) -> Option<Instant> {
        let now = self.are_stale.then(Instant::default);
        now.or(self.retry_at).filter(|_| self.are_mounted)
    }

    pub(super) fn refresh_began(&mut self) {
        (self.are_stale, self.retry_at) = (false, None);
    }

    pub(super) fn refresh_failed(&mut self) {
        self.retry_at = Some(clock::boot() + RETRY);
    }
}
