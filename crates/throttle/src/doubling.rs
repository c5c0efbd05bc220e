//! The wait between tries of what keeps failing.

use std::time::Duration;

/// The first wait, doubled so many times, up to the longest.
pub fn doubled([first, longest]: [Duration; 2], times: u32) -> Duration {
    first.saturating_mul(2u32.saturating_pow(times)).min(longest)
}

#[test]
fn a_wait_doubles_up_to_its_limit_and_stays_there() {
    let waits = [0, 1, 3, 4, u32::MAX].map(|times| doubled([1, 10].map(Duration::from_secs), times).as_secs());
    assert_eq!(waits, [1, 2, 8, 10, 10]);
}
