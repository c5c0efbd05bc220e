//! Every timing that does not come from the pod's spec.

use std::time::Duration;

/// The node's timings. The defaults are Kubernetes' wherever it has one.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long a sidecar with no startup probe and no postStart hook runs before the next container starts.
    pub sidecar_head_start: Duration,
    /// Between a container's restarts, after the first, which is immediate.
    pub crash_backoff: Backoff,
    /// A container or a sandbox that has lasted this long starts again with a clean record.
    pub stable_after: Duration,
    /// Between failed pulls.
    pub pull_backoff: Backoff,
    /// How long a failed pull shows as `ErrImagePull` before it shows as `ImagePullBackOff`.
    pub pull_error_shown: Duration,
    /// Between failures of any other call.
    pub call_backoff: Backoff,
    /// The first gap between the extra tries of a startup or readiness probe that has not yet passed.
    pub first_probe_retry: Duration,
    /// A probe that fails this soon after its container's start is not held against it.
    pub probe_amnesty: Duration,
    /// The shortest grace period, which is what a force delete leaves to preStop hooks.
    pub min_grace: Duration,
    /// The least time between a container's stop signal and SIGKILL.
    pub min_signal_to_kill: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let slow = Backoff { first: Duration::from_secs(10), max: Duration::from_secs(300) };
        Self {
            sidecar_head_start: Duration::from_millis(200),
            crash_backoff: slow,
            stable_after: Duration::from_secs(600),
            pull_backoff: slow,
            pull_error_shown: Duration::from_secs(2),
            call_backoff: Backoff { first: Duration::from_millis(500), max: Duration::from_secs(10) },
            first_probe_retry: Duration::from_millis(25),
            probe_amnesty: Duration::from_secs(1),
            min_grace: Duration::from_secs(1),
            min_signal_to_kill: Duration::from_secs(2),
        }
    }
}

/// A wait that doubles with each failure.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub max: Duration,
}

impl Backoff {
    /// The wait after this many failures in a row: none after none.
    pub(crate) fn after(self, failures: u32) -> Duration {
        match failures.checked_sub(1) {
            None => Duration::ZERO,
            Some(doublings) => self.first.saturating_mul(2u32.saturating_pow(doublings)).min(self.max),
        }
    }
}
