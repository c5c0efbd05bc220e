//! Counters and histograms of what has happened since the node started.

mod metered;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::metrics::{Family, Histogram, Kind, Labels, Text};

const POD_START: Family = Family::histogram(
    "kubelet_pod_start_duration_seconds",
    &[
        0.5, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 20.0, 30.0, 45.0, 60.0, 120.0, 180.0, 240.0, 300.0, 360.0, 480.0,
        600.0, 900.0, 1200.0, 1800.0, 2700.0, 3600.0,
    ],
    "From when the node first saw a pod until it ran.",
);

type Series = BTreeMap<(&'static str, Labels), (Family, Histogram)>;

/// A series is kept for good, so label values must come from a small fixed set.
#[derive(Debug, Default)]
pub struct Tallies(Mutex<Series>);

impl Tallies {
    /// Adds one to a counter.
    pub fn count(&self, family: &Family, labels: &[(&str, &str)]) {
        self.observe(family, labels, Duration::ZERO);
    }

    /// Adds a time to a histogram.
    pub fn observe(&self, family: &Family, labels: &[(&str, &str)], time: Duration) {
        let (bounds, seconds) = (family.bounds(), time.as_secs_f64());
        let empty = || (*family, Histogram { buckets: vec![0; bounds.len()], ..Histogram::default() });
        let mut series = self.series();
        let (_, histogram) = series.entry((family.name, Labels::of(labels))).or_insert_with(empty);
        histogram.buckets.iter_mut().zip(bounds).for_each(|(count, bound)| *count += u64::from(seconds <= *bound));
        histogram.count += 1;
        histogram.sum += seconds;
    }

    /// Given the time from when the node first saw a pod until it ran.
    pub fn pod_started(&self, after: Duration) {
        self.observe(&POD_START, &[], after);
    }

    pub(crate) fn write(&self, text: &mut Text) {
        for ((_, labels), (family, histogram)) in self.series().iter() {
            match family.kind {
                Kind::Histogram(_) => text.histogram(family, labels, histogram),
                Kind::Counter | Kind::Gauge => text.sample(family, labels, histogram.count as f64),
            }
        }
    }

    fn series(&self) -> MutexGuard<'_, Series> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_are_cumulative_and_include_their_bound() {
        let (tallies, mut text) = (Tallies::default(), Text::default());
        let (times, calls) = (Family::histogram("t", &[0.5, 2.0], "Times."), Family::counter("c", "Calls."));
        for (millis, kind) in [(500, "y"), (1000, "x"), (4000, "y")] {
            tallies.observe(&times, &[("k", "v")], Duration::from_millis(millis));
            tallies.count(&calls, &[("k", kind)]);
        }
        tallies.write(&mut text);
        let expected = r#"# HELP c Calls.
# TYPE c counter
c{k="x"} 1
c{k="y"} 2
# HELP t Times.
# TYPE t histogram
t_bucket{k="v",le="0.5"} 1
t_bucket{k="v",le="2"} 2
t_bucket{k="v",le="+Inf"} 3
t_sum{k="v"} 5.5
t_count{k="v"} 3
"#;
        assert_eq!(text.finish(), expected);
    }
}
