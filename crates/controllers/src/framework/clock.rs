//! Timers count the time that the machine has been awake, so one that is set for a time of day can go wrong.

use minke_readiness::wall_clock;

/// Calls `tell` whenever the clock has been set or the machine has slept, for ever.
pub(crate) async fn on_jump(tell: impl Fn()) {
    let error = loop {
        // It is never due, so only a jump rings it. It is set first, so that none goes untold.
        let alarm = match wall_clock::alarm(u64::MAX) {
            Ok(alarm) => alarm,
            Err(error) => break error,
        };
        tell();
        if let Err(error) = alarm.readable().await {
            break error;
        }
    };
    tracing::warn!("cannot watch the clock, so CronJobs will be late if it is set or the machine sleeps: {error}");
}
