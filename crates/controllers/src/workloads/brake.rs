//! How long a workload waits before it makes more pods, when the API refuses them or they fail at once.
//!
//! The queue's own back-off will not do: any change to the workload or to one of its pods cuts that short.

use std::collections::BTreeSet;
use std::time::Duration;

use minke_throttle::doubled;
use tokio::time::Instant;

/// What a refused pod lacks, such as its ServiceAccount, is often a moment away.
const AFTER_REFUSAL: [Duration; 2] = [Duration::from_millis(10), Duration::from_secs(30)];
const REFUSALS_BEFORE_TELLING: u32 = 3;
const AFTER_FAILURE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(300)];
/// A pod that has not failed after so long was not turned away by its node.
const TRIAL: Duration = Duration::from_secs(3);
/// A pod that fails at a greater age does not make its owner spin.
pub(super) const INFANCY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Brake {
    /// The uid and the generation of the workload. Any change to its spec is worth a try at once.
    subject: (String, i64),
    until: Option<Instant>,
    /// How many tries in a row the API has refused, and why it did last.
    refusals: u32,
    refusal: Option<String>,
    /// How many times in a row pods were made and failed, and why one did last.
    rounds: u32,
    failure: Option<String>,
    /// The uids of the failed pods that have been counted.
    counted: BTreeSet<Box<str>>,
    /// When pods were last made, if that was since the last failure.
    tried: Option<Instant>,
}

impl Brake {
    pub(super) fn resume(earlier: Option<Self>, uid: &str, generation: i64) -> Self {
        let subject = (uid.to_owned(), generation);
        earlier.filter(|earlier| earlier.subject == subject).unwrap_or_else(|| Self { subject, ..Self::default() })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.refusals == 0 && self.rounds == 0
    }

    /// Takes the uids of the pods that have failed young. Returns one of them if it begins a wait.
    pub(super) fn see_failed<'a>(&mut self, uids: &[&'a str], now: Instant) -> Option<&'a str> {
        let new = uids.iter().copied().find(|uid| !self.counted.contains(*uid));
        self.counted = uids.iter().map(|uid| (*uid).into()).collect();
        let calm = self.tried.map(|tried| now - tried);
        if new.is_some() && (calm.is_some() || self.rounds == 0) {
            (self.rounds, self.tried) = (self.rounds.saturating_add(1), None);
            // The first are replaced at once.
            self.until = Some(now + doubled(AFTER_FAILURE, self.rounds.checked_sub(2)?));
            return new;
        }
        if calm >= Some(TRIAL) {
            self.failure = None;
        }
        if calm >= Some(INFANCY) {
            (self.rounds, self.tried) = (0, None);
        }
        None
    }

    pub(super) fn explain_failure(&mut self, why: String) {
        self.failure = Some(why);
    }

    /// How many pods may be made now. After a wait for failures, one is sent ahead.
    pub(super) fn allowance(&self, now: Instant) -> usize {
        match self.until {
            Some(until) if now < until => 0,
            _ if self.is_scouting() => 1,
            _ => usize::MAX,
        }
    }

    fn is_scouting(&self) -> bool {
        self.rounds > 1 && self.tried.is_none()
    }

    pub(super) fn made(&mut self, now: Instant) {
        self.until = self.is_scouting().then(|| now + TRIAL);
        self.tried = (self.rounds > 0).then_some(now);
        self.forget_refusals();
    }

    /// Returns whether it has gone on for long enough to be told of.
    pub(super) fn refused(&mut self, why: &str, now: Instant) -> bool {
        self.until = Some(now + doubled(AFTER_REFUSAL, self.refusals));
        self.refusals = self.refusals.saturating_add(1);
        self.refusal = (self.refusals >= REFUSALS_BEFORE_TELLING).then(|| why.into());
        self.refusal.is_some()
    }

    pub(super) fn forget_refusals(&mut self) {
        (self.refusals, self.refusal) = (0, None);
    }

    /// For when the pods that failed need no successors, as when a DaemonSet no longer suits their node.
    pub(super) fn forget_unreplaced(&mut self) {
        if self.tried.is_none() {
            (self.rounds, self.failure, self.until) = (0, None, None);
        }
    }

    /// Whether it is too early to say if refusals will go on.
    pub(super) fn is_unsure(&self) -> bool {
        self.refusals > 0 && self.refusal.is_none()
    }

    pub(super) fn why(&self) -> Option<&str> {
        self.refusal.as_deref().or(self.failure.as_deref())
    }

    /// The first time after `since` at which it has something else to say.
    pub(super) fn next(&self, since: Instant) -> Option<Instant> {
        let ends = self.tried.into_iter().flat_map(|tried| [tried + TRIAL, tried + INFANCY]);
        ends.chain(self.until).filter(|time| *time > since).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pods_that_fail_at_once_are_replaced_ever_later_and_one_at_a_time() {
        let (mut brake, mut now, mut rounds) = (Brake::default(), Instant::now(), Vec::new());
        for round in 0..12 {
            let (uid, began) = (round.to_string(), now);
            // Neither a second look nor a second pod of the same round makes the wait longer.
            assert_eq!(brake.see_failed(&[&uid], now).is_some(), round > 0);
            assert_eq!(brake.see_failed(&[&uid, "another"], now), None);
            if brake.allowance(now) == 0 {
                now = brake.next(now).unwrap();
            }
            rounds.push(((now - began).as_secs(), brake.allowance(now)));
            brake.made(now);
        }
        assert_eq!(rounds[..4], [(0, usize::MAX), (1, 1), (2, 1), (4, 1)]);
        assert_eq!(rounds[11], (300, 1));

        brake.explain_failure("why".into());
        assert_eq!((brake.allowance(now), brake.why()), (0, Some("why")));
        brake.see_failed(&[], now + TRIAL);
        assert_eq!((brake.allowance(now + TRIAL), brake.why(), brake.is_idle()), (usize::MAX, None, false));
        brake.see_failed(&[], now + INFANCY);
        assert!(brake.is_idle());
    }

    #[test]
    fn refusals_are_told_of_if_they_go_on_and_a_new_spec_ends_the_wait() {
        let (mut brake, now) = (Brake::resume(None, "u", 1), Instant::now());
        assert_eq!([(); 3].map(|()| brake.refused("no", now)), [false, false, true]);
        assert_eq!((brake.allowance(now), brake.next(now)), (0, Some(now + Duration::from_millis(40))));
        let brake = Brake::resume(Some(brake), "u", 1);
        assert_eq!(brake.why(), Some("no"));
        assert!(Brake::resume(Some(brake), "u", 2).is_idle());
    }
}
