//! A pod, as far as its owner cares. Each version of one is parsed once.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use minke_model::{Json, time};
use serde_json::Value;

use super::{annotated, number};
use crate::framework::Object;
use crate::pods::{is_shutdown, node_of};

/// It keeps a Job's pod until the Job has counted it.
pub(super) const TRACKING: &str = "batch.kubernetes.io/job-tracking";
pub(super) const INDEX: &str = "batch.kubernetes.io/job-completion-index";
pub(super) const FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";
pub(super) const IGNORED_FAILURES: &str = "batch.kubernetes.io/job-index-ignored-failure-count";
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Pending,
    Unknown,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone)]
pub(super) struct Pod {
    pub object: Arc<Object>,
    facts: Arc<Facts>,
}

pub(super) struct Facts {
    pub phase: Phase,
    /// Why its node ended it or turned it away. Empty if it did neither.
    pub reason: Box<str>,
    /// Whether it is being deleted for a taint of its node, which a successor that names the node would be too.
    pub is_banished: bool,
    pub is_bound: bool,
    /// The node that it is on, or else the one that its affinity names.
    pub node: Box<str>,
    pub created: Timestamp,
    /// When it was last known to be alive.
    pub ended: Timestamp,
    pub ready_since: Option<Timestamp>,
    /// The same by our own clock, and to better than a second. None if it was ready when it was first heard of.
    pub ready_seen: OnceLock<Option<Timestamp>>,
    pub restarts: i64,
    deletion_cost: i64,
    pub is_tracked: bool,
    pub index: Option<i64>,
    /// How many pods of its index have failed before it: those that count, and those that do not.
    pub earlier_failures: [i64; 2],
}

impl Facts {
    pub(super) fn of(object: &Object) -> Arc<Self> {
        object.digest(Self::read)
    }

    fn read(pod: &Value) -> Self {
        let (metadata, status, ready) = (&pod["metadata"], &pod["status"], pod.condition("Ready"));
        let created = time::read(&metadata["creationTimestamp"]).unwrap_or_default();
        let changed = time::read(&ready["lastTransitionTime"]).unwrap_or(created);
        let exits = containers(pod).filter_map(|each| time::read(&each["state"]["terminated"]["finishedAt"]));
        let required = &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        let named = required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0].text();
        let is_bound = !node_of(pod).is_empty();
        Self {
            phase: match status["phase"].text() {
                "Running" => Phase::Running,
                "Succeeded" => Phase::Succeeded,
                "Failed" => Phase::Failed,
                "Unknown" => Phase::Unknown,
                _ => Phase::Pending,
            },
            reason: status["reason"].text().into(),
            is_banished: pod.condition("DisruptionTarget")["reason"] == "DeletionByTaintManager",
            is_bound,
            node: if is_bound { node_of(pod) } else { named }.into(),
            created,
            ended: exits.max().unwrap_or(changed).max(created),
            ready_since: (ready["status"] == "True").then_some(changed),
            ready_seen: OnceLock::new(),
            restarts: containers(pod).map(|each| number(&each["restartCount"])).sum(),
            deletion_cost: annotated(pod, DELETION_COST).unwrap_or(0),
            is_tracked: metadata["finalizers"].texts().any(|finalizer| finalizer == TRACKING),
            index: annotated(pod, INDEX).filter(|index| *index >= 0),
            earlier_failures: [FAILURES, IGNORED_FAILURES]
                .map(|name| annotated(pod, name).unwrap_or(0).clamp(0, i32::MAX.into())),
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.phase >= Phase::Succeeded
    }

    pub(super) fn was_shut_down(&self) -> bool {
        self.is_finished() && is_shutdown(&self.reason)
    }

    /// Unlike one that the shutdown turned away, which its successor would be too.
    pub(super) fn was_stopped_by_shutdown(&self) -> bool {
        &*self.reason == "Terminated"
    }

    pub(super) fn is_ready(&self) -> bool {
        self.ready_since.is_some() && !self.is_finished()
    }
}

/// The statuses of its init containers and its apps.
pub(super) fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["containerStatuses", "initContainerStatuses"].into_iter().flat_map(|list| pod["status"][list].items())
}

impl Deref for Pod {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.facts
    }
}

impl Pod {
    pub(super) fn all(objects: Vec<Arc<Object>>) -> Vec<Self> {
        objects.into_iter().map(|object| Self { facts: Facts::of(&object), object }).collect()
    }

    pub(super) fn name(&self) -> &str {
        self.object.key.name()
    }

    pub(super) fn is_deleting(&self) -> bool {
        self.object.is_deleting()
    }

    pub(super) fn is_active(&self) -> bool {
        !self.is_finished() && !self.is_deleting()
    }

    pub(super) fn is_terminating(&self) -> bool {
        !self.is_finished() && self.is_deleting()
    }
}

/// An owner that does not adopt a pod which has finished, for `Owner::claim`.
pub(super) fn is_owned_or_unfinished(pod: &Object) -> bool {
    pod.controller().is_some() || !Facts::of(pod).is_finished()
}

/// The `count` of them whose loss matters least.
pub(super) fn most_expendable(mut pods: Vec<&Pod>, count: usize) -> Vec<&Pod> {
    if count == 0 {
        return Vec::new();
    }
    let mut crowds = BTreeMap::<&str, usize>::new();
    pods.iter().for_each(|pod| *crowds.entry(&pod.facts.node).or_default() += 1);
    pods.sort_by_cached_key(|pod| {
        let lateness = (crowds.get(&*pod.node).copied(), pod.ready_since, pod.restarts, pod.created);
        (pod.is_bound, pod.phase, pod.is_ready(), pod.deletion_cost, Reverse(lateness))
    });
    pods.truncate(count);
    pods
}

#[cfg(test)]
mod tests {
    use super::super::samples::{names, pods};
    use super::*;

    #[test]
    fn the_pods_that_have_come_least_far_are_given_up_first() {
        let all = pods(
            "dear ready=50 cost=5, old ready=10, crashy ready=10 restarts=3, young ready=20, cheap ready=1 cost=-1, \
             alone ready=90 node=other, unready running, pending, unbound node=",
        );
        let order = names(&most_expendable(all.iter().collect(), 9));
        assert_eq!(order, "unbound pending unready cheap young crashy old alone dear");
    }
}
