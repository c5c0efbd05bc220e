//! Decides, from what is available over time, which conditions hold and which thresholds call for action.

use std::time::{Duration, Instant};

use minke_node::Pressure;

use crate::threshold::Resource;
use crate::{Amount, EvictionPolicy, Signal, Threshold};

/// What a signal reads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    pub available: u64,
    pub capacity: u64,
}

pub(super) struct Monitor {
    /// The most urgent first.
    watches: Vec<Watch>,
    transition_period: Duration,
}

struct Watch {
    threshold: Threshold,
    state: State,
    last_met: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Clear,
    /// Within its grace period.
    MetSince(Instant),
    /// Until the minimum has been reclaimed.
    Due,
}

impl Level {
    fn is_below(self, threshold: &Threshold) -> bool {
        self.available < threshold.amount.of(self.capacity)
    }

    /// Whether there is still something to reclaim for a threshold that is due.
    pub(super) fn is_short_of(self, threshold: &Threshold) -> bool {
        let more = threshold.min_reclaim.map_or(0, |amount| amount.of(self.capacity));
        self.available < threshold.amount.of(self.capacity).saturating_add(more)
    }
}

impl Monitor {
    pub(super) fn new(policy: &EvictionPolicy) -> Self {
        // Either end of the scale is the customary way to turn a default threshold off.
        let is_on = |threshold: &Threshold| ![0.0, 100.0].map(Amount::Percent).contains(&threshold.amount);
        let given = policy.thresholds.iter().copied().filter(is_on);
        let on_memory =
            given.clone().filter(|it| policy.enforce_allocatable && it.signal == Signal::Memory && it.is_hard());
        let mut all: Vec<_> =
            given.chain(on_memory.map(|it| Threshold { signal: Signal::AllocatableMemory, ..it })).collect();
        all.sort_by_key(|it| (it.signal.resource() != Resource::Memory, !it.is_hard(), it.signal));
        let watches = all.into_iter().map(|threshold| Watch { threshold, state: State::Clear, last_met: None });
        Self { watches: watches.collect(), transition_period: policy.transition_period }
    }

    pub(super) fn signals(&self) -> Vec<Signal> {
        self.watches.iter().map(|watch| watch.threshold.signal).collect()
    }

    /// Returns the conditions, and the thresholds that are due. A signal that could not be read meets none.
    pub(super) fn step(&mut self, now: Instant, read: impl Fn(Signal) -> Option<Level>) -> (Pressure, Vec<Threshold>) {
        let mut pressure = Pressure::default();
        for Watch { threshold, state, last_met } in &mut self.watches {
            *state = state.after(threshold, read(threshold.signal), now);
            if *state != State::Clear {
                *last_met = Some(now);
            }
            *match threshold.signal.resource() {
                Resource::Memory => &mut pressure.memory,
                Resource::Storage | Resource::Inodes => &mut pressure.disk,
                Resource::Pids => &mut pressure.pids,
            } |= *state != State::Clear || last_met.is_some_and(|time| now - time < self.transition_period);
        }
        let due = self.watches.iter().filter(|watch| watch.state == State::Due);
        (pressure, due.map(|watch| watch.threshold).collect())
    }
}

impl State {
    fn after(self, threshold: &Threshold, level: Option<Level>, now: Instant) -> Self {
        let since = match (self, level) {
            (Self::Due, Some(level)) if level.is_short_of(threshold) => return Self::Due,
            (Self::MetSince(since), Some(level)) if level.is_below(threshold) => since,
            (Self::Clear, Some(level)) if level.is_below(threshold) => now,
            _ => return Self::Clear,
        };
        if now - since >= threshold.grace.unwrap_or_default() { Self::Due } else { Self::MetSince(since) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hard(signal: Signal, amount: &str) -> Threshold {
        Threshold::hard(signal, amount.parse().unwrap())
    }

    fn monitor(thresholds: &[Threshold], enforce_allocatable: bool) -> Monitor {
        let (thresholds, transition_period) = (thresholds.into(), Duration::from_secs(30));
        Monitor::new(&EvictionPolicy { thresholds, transition_period, enforce_allocatable, ..Default::default() })
    }

    /// Each step is the second, what is available of 1000, and whether the condition holds and action is due.
    #[track_caller]
    fn check(threshold: Threshold, steps: &[(u64, Option<u64>, bool, bool)]) {
        let (mut monitor, start) = (monitor(&[threshold], false), Instant::now());
        for &(second, available, disk, is_due) in steps {
            let level = available.map(|available| Level { available, capacity: 1000 });
            let (pressure, due) = monitor.step(start + Duration::from_secs(second), |_| level);
            assert_eq!((pressure, !due.is_empty()), (Pressure { disk, ..Default::default() }, is_due), "at {second}");
        }
    }

    #[test]
    fn a_hard_threshold_is_due_at_once_and_its_condition_lingers() {
        let steps = [
            (0, Some(100), false, false),
            (10, Some(99), true, true),
            (20, Some(100), true, false),
            (39, None, true, false),
            (40, Some(100), false, false),
        ];
        check(hard(Signal::NodeBytes, "10%"), &steps);
    }

    #[test]
    fn a_soft_threshold_sets_its_condition_at_once_but_must_stay_met() {
        let steps = [
            (0, Some(5), true, false),
            (15, Some(5), true, false),
            (16, Some(500), true, false),
            (25, Some(5), true, false),
            (44, Some(5), true, false),
            (45, Some(5), true, true),
        ];
        check(Threshold { grace: Some(Duration::from_secs(20)), ..hard(Signal::ImageInodes, "100") }, &steps);
    }

    #[test]
    fn the_minimum_reclaim_counts_only_once_action_is_due() {
        let steps = [
            (0, Some(120), false, false),
            (1, Some(90), true, true),
            (2, Some(149), true, true),
            (3, Some(150), true, false),
            (4, Some(120), true, false),
        ];
        check(Threshold { min_reclaim: "5%".parse().ok(), ..hard(Signal::NodeBytes, "100") }, &steps);
    }

    #[test]
    fn memory_goes_first_and_hard_before_soft() {
        use Signal::*;
        let soft = |signal| Threshold { grace: Some(Duration::from_secs(1)), ..hard(signal, "9") };
        let given = [soft(NodeBytes), hard(Pids, "9"), soft(Memory), hard(Memory, "9"), hard(ImageBytes, "100%")];
        let (mut monitor, start) = (monitor(&given, true), Instant::now());
        let empty = |_| Some(Level { available: 0, capacity: 10 });
        monitor.step(start, empty);
        let (pressure, due) = monitor.step(start + Duration::from_secs(1), empty);
        assert_eq!(pressure, Pressure { memory: true, disk: true, pids: true, disk_fault: None });
        assert_eq!(due, [given[3], hard(AllocatableMemory, "9"), given[2], given[1], given[0]]);
    }
}
