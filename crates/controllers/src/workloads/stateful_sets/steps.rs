//! Which of a StatefulSet's pods to make or delete next, and how they stand.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Value, json};

use crate::workloads::availability::Availability;
use crate::workloads::making::{MOST_IN_A_TURN, Step};
use crate::workloads::pod::Pod;
use crate::workloads::{number, revisions};

/// The number in a name like `stem-3`.
pub(super) fn ordinal_in(stem: &str, name: &str) -> Option<i64> {
    let digits = name.strip_prefix(stem)?.strip_prefix('-')?;
    digits.parse::<u32>().ok().filter(|ordinal| ordinal.to_string() == digits).map(i64::from)
}

pub(super) struct Roster<'a> {
    set: &'a Value,
    pub all: &'a [Pod],
    pub pods: BTreeMap<i64, &'a Pod>,
    pub wanted: Range<i64>,
    availability: Availability,
    is_latest: &'a (dyn Fn(&Pod) -> bool + Sync),
}

impl<'a> Roster<'a> {
    pub(super) fn of(
        set: &'a Value,
        all: &'a [Pod],
        availability: Availability,
        is_latest: &'a (dyn Fn(&Pod) -> bool + Sync),
    ) -> Self {
        let (name, start) = (minke_model::Json::name(set), number(&set["spec"]["ordinals"]["start"]));
        let pods = all.iter().filter_map(|pod| Some((ordinal_in(name, pod.name())?, pod))).collect();
        Self { set, all, pods, wanted: start..start + number(&set["spec"]["replicas"]), availability, is_latest }
    }

    fn is_rolling(&self) -> bool {
        self.set["spec"]["updateStrategy"]["type"] == "RollingUpdate"
    }

    fn is_healthy(&self, pod: &Pod) -> bool {
        pod.is_active() && self.availability.has(pod)
    }

    fn partition(&self) -> i64 {
        self.wanted.start + number(&self.set["spec"]["updateStrategy"]["rollingUpdate"]["partition"])
    }

    /// Whether a pod that is made now is of the revision that the set is moving from.
    pub(super) fn is_held_back(&self, ordinal: i64) -> bool {
        self.is_rolling() && ordinal < self.partition()
    }

    /// Those that are wanted and have no node, as when a claim is missing.
    pub(super) fn unbound(&self) -> impl Iterator<Item = i64> {
        self.pods.range(self.wanted.clone()).filter(|(_, pod)| !pod.is_bound && pod.is_active()).map(|(it, _)| *it)
    }

    pub(super) fn step(&self) -> Step<'a, i64> {
        let (mut step, is_ordered) = (Step::default(), self.set["spec"]["podManagementPolicy"] != "Parallel");
        for ordinal in self.wanted.clone() {
            match self.pods.get(&ordinal) {
                Some(pod) if self.is_healthy(pod) => continue,
                Some(pod) if pod.is_finished() && !pod.is_deleting() => step.finished.push(pod),
                Some(_) => {}
                None => step.create.push(ordinal),
            }
            if is_ordered || step.create.len() == MOST_IN_A_TURN {
                return step;
            }
        }

        let surplus = self.pods.iter().filter(|(ordinal, _)| !self.wanted.contains(ordinal));
        let surplus = Vec::from_iter(surplus.map(|(_, pod)| *pod));
        if let Some((last, others)) = surplus.split_last().filter(|_| is_ordered) {
            // One that is unwell may be so because another is, and is not given up until the others are well.
            let may_go = self.is_healthy(last) || last.is_finished() || others.iter().all(|pod| self.is_healthy(pod));
            step.delete.extend(Some(*last).filter(|last| may_go && !last.is_deleting()));
            return step;
        }
        step.delete.extend(surplus.into_iter().rev().filter(|pod| !pod.is_deleting()));

        // From the top down, each waits for the one above it to be of the latest revision and well.
        let mut rolled = (self.partition()..self.wanted.end).rev().map(|ordinal| self.pods.get(&ordinal));
        let first = rolled.find(|pod| pod.is_none_or(|pod| !(self.is_latest)(pod) || !self.is_healthy(pod))).flatten();
        step.delete.extend(first.filter(|pod| self.is_rolling() && pod.is_active() && !(self.is_latest)(pod)));
        step
    }

    pub(super) fn status(&self, [current, latest]: [&str; 2]) -> Value {
        let count = |counts: &dyn Fn(&Pod) -> bool| self.all.iter().filter(|pod| counts(pod)).count() as i64;
        let (ready, updated) =
            (count(&|pod| self.availability.is_ready(pod)), count(&|pod| !pod.is_deleting() && (self.is_latest)(pod)));
        let replicas = self.wanted.end - self.wanted.start;
        let is_done = self.is_rolling() && [self.all.len() as i64, ready, updated] == [replicas; 3];
        let current = if is_done { latest } else { current };
        let is_current = |pod: &Pod| !pod.is_deleting() && pod.object.label(revisions::LABEL) == Some(current);
        json!({
            "replicas": self.all.len(), "readyReplicas": ready,
            "availableReplicas": count(&|pod| self.availability.has(pod)),
            "currentRevision": current, "currentReplicas": if current == latest { updated } else { count(&is_current) },
            "updateRevision": latest, "updatedReplicas": updated,
            "collisionCount": number(&self.set["status"]["collisionCount"]),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::samples::{at, pods, with};

    fn set(spec: &Value) -> Value {
        let plain = json!({"replicas": 3, "updateStrategy": {"type": "RollingUpdate"}});
        with(json!({"metadata": {"name": "s"}, "spec": plain}), spec, &Value::Null)
    }

    fn is_latest(pod: &Pod) -> bool {
        pod.object.label(revisions::LABEL).is_none()
    }

    /// `+` makes, `-` deletes and `!` replaces.
    fn check(spec: Value, cases: &[(&str, &str)]) {
        let set = set(&spec);
        for (before, expected) in cases {
            let all = pods(&before.replace("old", "revision=old"));
            let step = Roster::of(&set, &all, Availability::of(&set, [], at(100)), &is_latest).step();
            let mut found = Vec::from_iter(step.create.iter().map(|ordinal| format!("+{ordinal}")));
            found.extend(step.delete.iter().map(|pod| pod.name().replace("s-", "-")));
            found.extend(step.finished.iter().map(|pod| pod.name().replace("s-", "!")));
            assert_eq!(found.join(" "), *expected, "{spec} {before}");
        }
    }

    #[test]
    fn in_order_each_pod_waits_for_those_before_it() {
        let cases = [
            ("", "+0"),
            ("s-0 running", ""),
            ("s-0 ready=95", ""),
            ("s-0 ready deleting", ""),
            ("s-0 ready, s-2 ready", "+1"),
            ("s-0 ready, s-1 failed", "!1"),
        ];
        check(json!({"minReadySeconds": 10}), &cases);
        let cases = [
            ("s-0 ready, s-1 ready, s-10 ready, s-2 ready", "-10"),
            ("s-0 ready, s-1 ready, s-2 ready deleting", ""),
            ("s-0 running, s-1 ready", ""),
            ("s-0 ready, s-1 running, s-2 running", ""),
            ("s-0 ready, s-1 ready, s-2 running", "-2"),
        ];
        check(json!({"replicas": 1}), &cases);
        check(json!({"replicas": 1, "ordinals": {"start": 5}}), &[("s-0 ready", "+5"), ("s-0 ready, s-5 ready", "-0")]);
    }

    #[test]
    fn in_parallel_only_updates_wait() {
        let cases = [
            ("", "+0 +1 +2"),
            ("s-1 failed, s-2, s-3, s-4", "+0 -4 -3 !1"),
            ("s-0 old, s-1 old, s-2 old", "-2"),
            ("s-0 ready old, s-1 ready old", "+2"),
            ("s-0 ready old, s-1 ready old, s-2 running", ""),
        ];
        check(json!({"podManagementPolicy": "Parallel"}), &cases);
    }

    #[test]
    fn an_update_goes_from_the_top_down_to_the_partition() {
        let (begun, half) = ("s-0 ready old, s-1 ready old, s-2 ready", "s-0 ready old, s-1 ready, s-2 ready");
        check(json!({}), &[(begun, "-1"), (half, "-0"), ("s-0 running old, s-1 ready old, s-2 ready", "")]);
        let partitioned = json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}});
        check(partitioned, &[(begun, "-1"), (half, "")]);
        check(json!({"updateStrategy": {"type": "OnDelete"}}), &[(begun, "")]);
    }

    #[test]
    fn the_latest_revision_becomes_the_current_one_when_all_its_pods_are_ready() {
        let set = set(&json!({"replicas": 2}));
        for (now, expected) in [
            ("s-0 ready revision=old, s-1 ready", json!(["old", 1, 1])),
            ("s-0 running, s-1 ready", json!(["old", 0, 2])),
            ("s-0 ready, s-1 ready", json!(["new", 2, 2])),
        ] {
            let all = pods(now);
            let status = Roster::of(&set, &all, Availability::of(&set, [], at(0)), &is_latest).status(["old", "new"]);
            assert_eq!(
                json!([status["currentRevision"], status["currentReplicas"], status["updatedReplicas"]]),
                expected
            );
        }
    }

    #[test]
    fn an_ordinal_is_written_one_way() {
        let found = ["s-0", "s-12", "s-01", "s--1", "s-+1", "s-a-1", "s1"].map(|name| ordinal_in("s", name));
        assert_eq!(found, [Some(0), Some(12), None, None, None, None, None]);
    }
}
