//! When a workload takes a pod to be ready, and when available.
//!
//! The node says that a container with no probe is ready the moment that it starts, even one that is about to crash.
//! Taken at its word, a rollout of a broken image would replace every healthy pod and report success. So a pod is first
//! on probation, unless it is on its first run and another of its template has come through.

use jiff::{SignedDuration, Timestamp};
use minke_model::time;
use serde_json::Value;

use super::number;
use super::pod::{Facts, Pod};
use crate::framework::Object;

const PROBATION: SignedDuration = SignedDuration::from_millis(300);
const PROBATION_AFTER_RESTART: SignedDuration = SignedDuration::from_secs(1);

/// It must be told of every version of a pod.
pub(super) fn note_readiness(old: Option<&Object>, new: &Object, now: Timestamp) {
    let seen = old.map(Facts::of).and_then(|old| if old.is_ready() { seen_ready(&old) } else { Some(now) });
    let _ = Facts::of(new).ready_seen.set(seen);
}

/// A turn can come upon a version just before it is noted.
fn seen_ready(pod: &Facts) -> Option<Timestamp> {
    *pod.ready_seen.get_or_init(|| Some(Timestamp::now()))
}

#[derive(Clone, Copy)]
pub(super) struct Availability {
    /// The owner's `minReadySeconds`.
    seconds: i64,
    is_proven: bool,
    now: Timestamp,
}

impl Availability {
    /// `latest` are the pods of the owner's present template.
    pub(super) fn of<'a>(owner: &Value, latest: impl IntoIterator<Item = &'a Pod>, now: Timestamp) -> Self {
        let strict = Self { seconds: number(&owner["spec"]["minReadySeconds"]), is_proven: false, now };
        Self { is_proven: latest.into_iter().any(|pod| strict.is_ready(pod)), ..strict }
    }

    fn end_of_probation(self, pod: &Pod) -> Option<Timestamp> {
        let length = if pod.restarts > 0 { PROBATION_AFTER_RESTART } else { PROBATION };
        let seen = seen_ready(pod).filter(|_| pod.is_ready() && (pod.restarts > 0 || !self.is_proven))?;
        // The clock may have been set back.
        seen.checked_add(length).ok().filter(|_| self.now.duration_since(seen).abs() < length)
    }

    fn awaited(self, pod: &Pod) -> Option<Timestamp> {
        let due = time::after(pod.ready_since?, self.seconds);
        (self.seconds > 0 && due > self.now).then_some(due)
    }

    pub(super) fn is_ready(self, pod: &Pod) -> bool {
        pod.is_ready() && self.end_of_probation(pod).is_none()
    }

    pub(super) fn has(self, pod: &Pod) -> bool {
        self.is_ready(pod) && self.awaited(pod).is_none()
    }

    /// When the next of them will be ready or available.
    pub(super) fn next(self, pods: &[Pod]) -> Option<Timestamp> {
        pods.iter().flat_map(|pod| [self.end_of_probation(pod), self.awaited(pod)]).flatten().min()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::samples::{at, names, pods, versions};
    use super::*;

    #[test]
    fn a_pod_is_available_when_it_has_been_ready_long_enough() {
        let all = pods("a ready=90, b ready=95, c ready=99, d running, e ready=0 failed");
        let availability = Availability::of(&json!({"spec": {"minReadySeconds": 10}}), &all, at(100));
        assert_eq!(names(&Vec::from_iter(all.iter().filter(|pod| availability.has(pod)))), "a");
        assert_eq!(availability.next(&all), Some(at(105)));
    }

    #[test]
    fn a_pod_that_has_only_just_started_may_be_about_to_crash() {
        let after = |millis| at(100) + SignedDuration::from_millis(millis);
        let first = versions(&[(0, "first"), (100, "first ready")]);
        let again = versions(&[(0, "again running"), (100, "again ready restarts=1")]);
        let steady = versions(&[(0, "steady"), (50, "steady ready"), (100, "steady ready cost=1")]);
        for (all, millis, ready, next) in [
            (vec![&first, &again], 299, "", Some(300)),
            (vec![&first, &again], 300, "first", Some(1000)),
            (vec![&first, &again], 1000, "first again", None),
            (vec![&first, &again], -5000, "first again", None),
            (vec![&first, &again, &steady], 0, "first steady", Some(1000)),
        ] {
            let all = Vec::from_iter(all.into_iter().cloned());
            let availability = Availability::of(&Value::Null, &all, after(millis));
            let found = names(&Vec::from_iter(all.iter().filter(|pod| availability.is_ready(pod))));
            assert_eq!((&*found, availability.next(&all)), (ready, next.map(after)), "{millis}");
        }
    }
}
