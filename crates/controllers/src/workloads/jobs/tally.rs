//! What a Job's status and the pods that have ended since add up to.

use std::collections::{BTreeMap, BTreeSet};

use minke_model::Json;
use serde_json::{Value, json};

use super::indexes::Indexes;
use super::policies::{self, Failure};
use crate::workloads::number;
use crate::workloads::pod::{Phase, Pod};

/// Pods that ended in one way.
struct Count<'a> {
    settled: i64,
    /// The uids of those that still have their finalizer.
    pending: BTreeSet<&'a str>,
}

impl Count<'_> {
    fn total(&self) -> i64 {
        self.settled + self.pending.len() as i64
    }
}

/// The last failure of an index that is to be tried again, under `backoffLimitPerIndex`.
pub(super) struct Retry<'a> {
    pub pod: &'a Pod,
    /// Those that count, and those that do not. They include this one.
    pub failures: [i64; 2],
}

pub(super) struct Tally<'a> {
    job: &'a Value,
    succeeded: Count<'a>,
    failed: Count<'a>,
    pub completed: Indexes,
    /// The indexes that have failed for good.
    pub lost: Indexes,
    /// Why the failure policy ends the Job.
    pub fatal: Option<String>,
    pub retries: BTreeMap<i64, Retry<'a>>,
    /// Failed pods that keep their finalizer until a successor has their index's count. True for one that counts.
    held: Vec<(&'a Pod, bool)>,
    /// Those whose finalizer can go once the status has been written.
    pub counted: Vec<&'a Pod>,
}

pub(super) fn is_indexed(job: &Value) -> bool {
    job["spec"]["completionMode"] == "Indexed"
}

/// None if the Job has no such index, as after it was scaled down.
pub(super) fn index_of(job: &Value, pod: &Pod) -> Option<i64> {
    pod.index.filter(|index| is_indexed(job) && *index < number(&job["spec"]["completions"]))
}

impl<'a> Tally<'a> {
    pub(super) fn of(job: &'a Value, pods: &'a [Pod]) -> Self {
        let (status, tracked) = (&job["status"], Vec::from_iter(pods.iter().filter(|pod| pod.is_tracked)));
        let uids = BTreeSet::from_iter(tracked.iter().map(|pod| &*pod.object.uid));
        let [succeeded, failed] = ["succeeded", "failed"].map(|way| {
            let (pending, released): (BTreeSet<_>, _) =
                status["uncountedTerminatedPods"][way].texts().partition(|uid| uids.contains(uid));
            Count { settled: number(&status[way]) + released.len() as i64, pending }
        });
        let [completed, lost] = ["completedIndexes", "failedIndexes"]
            .map(|field| Indexes::parse(status[field].text(), number(&job["spec"]["completions"])));
        let (fatal, retries, held, counted) = Default::default();
        let mut tally = Self { job, succeeded, failed, completed, lost, fatal, retries, held, counted };

        let mut failures = Vec::new();
        for pod in tracked {
            if [&tally.succeeded, &tally.failed].iter().any(|count| count.pending.contains(&*pod.object.uid)) {
                tally.counted.push(pod);
            } else if pod.phase == Phase::Succeeded {
                tally.add_success(pod);
            } else if policies::has_failed(job, pod) {
                failures.push(pod);
            }
        }
        // Which try each index has come to.
        let mut tries = BTreeMap::new();
        for (index, pod) in pods.iter().filter(|pod| pod.is_tracked).filter_map(|pod| Some((pod.index?, pod))) {
            let latest = tries.entry(index).or_insert(0);
            *latest = pod.earlier_failures.iter().sum::<i64>().max(*latest);
        }
        for pod in failures {
            let is_last = pod.index.and_then(|index| tries.get(&index)) == Some(&pod.earlier_failures.iter().sum());
            tally.add_failure(pod, is_last);
        }
        tally
    }

    fn add_success(&mut self, pod: &'a Pod) {
        if !is_indexed(self.job) {
            self.succeeded.pending.insert(&pod.object.uid);
        } else if let Some(index) = index_of(self.job, pod).filter(|index| !self.lost.contains(*index)) {
            self.completed.insert(index);
        }
        self.counted.push(pod);
    }

    fn add_failure(&mut self, pod: &'a Pod, is_last_of_index: bool) {
        let failure = policies::judge(self.job, pod);
        let counts = failure != Failure::Ignored;
        let index =
            index_of(self.job, pod).filter(|index| !self.completed.contains(*index) && !self.lost.contains(*index));
        if let Some((index, limit)) = index.zip(self.job["spec"]["backoffLimitPerIndex"].as_i64()) {
            let [counted, ignored] = pod.earlier_failures;
            if failure == Failure::OfIndex || counts && counted >= limit {
                self.lost.insert(index);
            } else if is_last_of_index {
                let failures = [counted + i64::from(counts), ignored + i64::from(!counts)];
                self.retries.insert(index, Retry { pod, failures });
            }
        }
        if let Failure::OfJob(why) = failure {
            self.fatal.get_or_insert(why);
        }
        // A deleted pod is not held: no successor may ever come, as when its namespace is going.
        if is_last_of_index && index.is_some_and(|index| self.retries.contains_key(&index)) && !pod.is_deleting() {
            self.held.push((pod, counts));
        } else {
            self.settle(pod, counts);
        }
    }

    fn settle(&mut self, pod: &'a Pod, is_failure: bool) {
        if is_failure && (!is_indexed(self.job) || index_of(self.job, pod).is_some()) {
            self.failed.pending.insert(&pod.object.uid);
        }
        self.counted.push(pod);
    }

    /// Counts all that are left, for a Job whose end is decided. Those that its failure cuts short have failed too.
    pub(super) fn close(&mut self, pods: &'a [Pod], is_success: bool) {
        std::mem::take(&mut self.held).into_iter().for_each(|(pod, counts)| self.settle(pod, counts));
        for pod in pods.iter().filter(|pod| pod.is_tracked && !pod.is_finished()) {
            self.settle(pod, !is_success);
        }
    }

    pub(super) fn successes(&self) -> i64 {
        if is_indexed(self.job) { self.completed.count() } else { self.succeeded.total() }
    }

    pub(super) fn failures(&self) -> i64 {
        self.failed.total() + self.held.iter().filter(|(_, counts)| *counts).count() as i64
    }

    pub(super) fn status(&self) -> Value {
        let mut status = json!({
            "succeeded": self.succeeded.settled, "failed": self.failed.settled,
            "uncountedTerminatedPods": {"succeeded": self.succeeded.pending, "failed": self.failed.pending},
        });
        if is_indexed(self.job) {
            status.put("succeeded", self.completed.count().into());
            status.put("completedIndexes", self.completed.to_string().into());
        }
        if !self.job["spec"]["backoffLimitPerIndex"].is_null() {
            status.put("failedIndexes", self.lost.to_string().into());
        }
        status
    }
}
