//! Time limits that stretch on a slow machine.

use std::time::{Duration, Instant};

/// Multiplies `limit` by `MINKE_TEST_SLOWDOWN`, which is set under emulation.
pub fn scaled(limit: Duration) -> Duration {
    match std::env::var("MINKE_TEST_SLOWDOWN") {
        Ok(factor) => limit.mul_f64(factor.parse().expect("MINKE_TEST_SLOWDOWN must be a number")),
        Err(_) => limit,
    }
}

/// How long to wait for something that should happen at once.
pub fn patience() -> Duration {
    scaled(Duration::from_secs(60))
}

/// Returns when `condition` holds, and fails the test if [`patience`] runs out first.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(eventually(condition), "gave up after {:?} waiting for {what}", patience());
}

pub(crate) fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + patience();
    let mut pause = Duration::from_millis(1);
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
    true
}
