//! Turns the CPU times that callers happen to read into rates, with no timer behind it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock;

/// Over less than this, a rate says more about the scheduler than about the program.
const MIN_WINDOW: Duration = Duration::from_secs(1);
/// A rate over more than this is not a recent one.
const MAX_WINDOW: Duration = Duration::from_secs(120);

/// Remembers the last readings of each of many counters.
#[derive(Debug, Default)]
pub struct CpuRates(Mutex<Counters>);

#[derive(Debug, Default)]
struct Counters {
    /// An older and a newer reading, so that one is old enough however often callers ask.
    readings: HashMap<String, [Reading; 2]>,
    next_pruning: Option<Instant>,
}

#[derive(Clone, Copy, Debug)]
struct Reading {
    at: Instant,
    used: Duration,
}

impl CpuRates {
    /// How long to wait between [`prime`](Self::prime) and a rate.
    pub const FIRST_WINDOW: Duration = Duration::from_millis(250);

    /// Takes a first reading if there is no recent one, and says whether it did.
    pub fn prime(&self, counter: &str, read: impl FnOnce() -> Option<Duration>) -> bool {
        let is_known = lock(&self.0).readings.get(counter).is_some_and(|[_, newer]| newer.at.elapsed() < MAX_WINDOW);
        !is_known && read().inspect(|used| _ = self.nano_cores(counter, *used)).is_some()
    }

    /// Billionths of a core since an earlier reading, if there is a recent one.
    pub fn nano_cores(&self, counter: &str, used: Duration) -> Option<u64> {
        lock(&self.0).add(counter, Reading { at: Instant::now(), used })
    }
}

impl Counters {
    fn add(&mut self, counter: &str, now: Reading) -> Option<u64> {
        if self.next_pruning.is_none_or(|next| now.at >= next) {
            self.next_pruning = Some(now.at + MAX_WINDOW);
            self.readings.retain(|_, [_, newer]| now.at - newer.at < MAX_WINDOW + MIN_WINDOW);
        }
        let [older, newer] = match self.readings.get(counter) {
            Some(&[_, newer]) if now.at - newer.at >= MIN_WINDOW => [newer, now],
            known => known.copied().unwrap_or([now; 2]),
        };
        // A counter that has fallen is that of a new cgroup at an old path.
        let is_usable = older.used <= now.used && newer.at - older.at < MAX_WINDOW + MIN_WINDOW;
        let [older, newer] = if is_usable { [older, newer] } else { [now; 2] };
        self.readings.insert(counter.to_owned(), [older, newer]);
        let window = now.at - older.at;
        (window >= CpuRates::FIRST_WINDOW).then(|| ((now.used - older.used).div_duration_f64(window) * 1e9) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_spans_enough_time_however_callers_ask() {
        // Milliseconds on the clock and of CPU, and the rate in thousandths of a core.
        let steps = [
            (0, 5000, None),
            (10, 5010, None),
            (250, 5125, Some(500)),
            (10_000, 15_000, Some(1000)),
            (10_001, 15_001, Some(1000)),
            (20_000, 15_000, Some(0)),
            (30_000, 100, None),
            (32_000, 4100, Some(2000)),
            (900_000, 9000, None),
        ];
        let (start, mut counters) = (Instant::now(), Counters::default());
        for (clock, used, expected) in steps {
            let reading = Reading { at: start + Duration::from_millis(clock), used: Duration::from_millis(used) };
            assert_eq!(counters.add("a", reading).map(|rate| rate / 1_000_000), expected, "at {clock}");
        }
        counters.add("b", Reading { at: start + Duration::from_secs(2000), used: Duration::ZERO });
        assert_eq!(counters.readings.keys().collect::<Vec<_>>(), ["b"]);
    }
}
