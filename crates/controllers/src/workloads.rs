//! The controllers of the kinds that make pods.
//!
//! None remembers what it has done: a write returns once the caches show it, so each turn starts from the objects
//! alone. A restart loses only how long a failing template or a pod that has just started must wait.
//!
//! | Module | Has |
//! |---|---|
//! | `owner` | what wakes a workload, what belongs to it, and its status and events |
//! | `pod` | a pod, as far as its owner cares |
//! | `availability` | when a pod counts as ready, and as available |
//! | `making`, `brake` | creating and deleting pods, and the wait when they are refused or fail at once |
//! | `revisions` | the history of a StatefulSet's or a DaemonSet's template |
//! | the rest | each the controller of the kind that it is named for: a pure decision, and the writes |

mod availability;
mod brake;
mod cron_jobs;
mod daemon_sets;
mod deployments;
mod jobs;
mod making;
mod owner;
mod pod;
mod replica_sets;
mod revisions;
#[cfg(test)]
mod samples;
mod stateful_sets;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use tokio::task::JoinSet;

use self::owner::Workload;
use crate::framework::{Cache, Cluster, clock};

pub(crate) fn start(cluster: &Arc<Cluster>, tasks: &mut JoinSet<()>) {
    cluster.pods.on_write(cluster, |_, change| {
        if let Some(new) = change.new {
            availability::note_readiness(change.old.map(Arc::as_ref), new, Timestamp::now());
        }
    });
    let mut all = Vec::new();
    let mut add = |owners: &Arc<Cache>, source, purpose| {
        let workload = Workload::new(cluster, owners, source, purpose);
        all.push(workload.clone());
        workload
    };
    let Cluster { cron_jobs, daemon_sets, deployments, jobs, replica_sets, stateful_sets, .. } = &**cluster;
    let older = &cluster.replication_controllers;
    tasks.spawn(deployments::run(add(deployments, "deployment-controller", "roll out the Deployment")));
    tasks.spawn(replica_sets::run(add(replica_sets, "replicaset-controller", "scale the ReplicaSet")));
    tasks.spawn(replica_sets::run(add(older, "replication-controller", "scale the ReplicationController")));
    tasks.spawn(stateful_sets::run(add(stateful_sets, "statefulset-controller", "roll out the StatefulSet")));
    tasks.spawn(daemon_sets::run(add(daemon_sets, "daemonset-controller", "roll out the DaemonSet")));
    tasks.spawn(jobs::run(add(jobs, "job-controller", "run the Job")));
    tasks.spawn(jobs::strays::run(cluster.clone()));
    tasks.spawn(cron_jobs::run(add(cron_jobs, "cronjob-controller", "keep the schedule of the CronJob")));
    tasks.spawn(clock::on_jump(move || all.iter().for_each(|workload| workload.queue.hurry())));
}

/// Zero if it is absent.
fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

/// The same, for a number in an annotation.
fn annotated(object: &Value, name: &str) -> Option<i64> {
    object["metadata"]["annotations"][name].as_str()?.parse().ok()
}

/// Zero if it is negative.
fn count(number: i64) -> usize {
    number.try_into().unwrap_or(0)
}

/// `name-ending`, with as much of the name as fits in `most` characters.
fn suffixed(name: &str, ending: &str, most: usize) -> String {
    let stem = name.get(..most.saturating_sub(ending.len() + 1)).unwrap_or(name);
    format!("{}-{ending}", stem.trim_end_matches('.'))
}

#[test]
fn a_long_name_makes_way_for_its_ending() {
    assert_eq!(["ab", "abcdef", "abc.ef"].map(|name| suffixed(name, "12", 7)), ["ab-12", "abcd-12", "abc-12"]);
}
