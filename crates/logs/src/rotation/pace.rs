//! How long to ignore a log after it has changed: briefly in a flood, longer for one that merely chatters.

use std::time::Duration;

pub(super) const SHORTEST: Duration = Duration::from_millis(10);
const LONGEST: Duration = Duration::from_secs(1);

/// The log `grew` by so many bytes in the time `elapsed`, and has `room` for so many more.
pub(super) fn next_pause(last: Duration, elapsed: Duration, grew: u64, room: u64) -> Duration {
    // After a silence nothing is known of the rate.
    if elapsed > last + LONGEST {
        return SHORTEST;
    }
    let until_full = elapsed.as_secs_f64() * room as f64 / grew.max(1) as f64;
    Duration::try_from_secs_f64(until_full).unwrap_or(LONGEST).min(last * 2).clamp(SHORTEST, LONGEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_grows_while_there_is_room_and_ends_when_the_file_will_be_full() {
        let pause = |last, elapsed, grew, room| {
            next_pause(Duration::from_millis(last), Duration::from_millis(elapsed), grew, room).as_millis()
        };
        assert_eq!(pause(10, 100, 80, 10 << 20), 20);
        assert_eq!(pause(800, 900, 800, 10 << 20), 1000);
        assert_eq!(pause(1000, 1000, 8 << 20, 2 << 20), 250);
        assert_eq!(pause(250, 250, 9 << 20, 0), 10);
        assert_eq!(pause(1000, 60_000, 80, 10 << 20), 10);
        assert_eq!(pause(1000, 1000, 0, u64::MAX), 1000);
    }
}
