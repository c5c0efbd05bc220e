//! Jobs: pods that run to an end, each counted exactly once.
//!
//! A pod has a finalizer from its birth. When it ends, its uid is first written to the Job's status, then the finalizer
//! is taken off, and only when that has been seen does the uid become a count. A crash at any point loses nothing.
//!
//! | Module | Has |
//! |---|---|
//! | `tally` | what the pods that have ended add up to |
//! | `policies` | what a failure means, and whether the Job has succeeded or failed |
//! | `staffing` | which pods to make or give up, and the wait after failures |
//! | `plan` | all those together, and the status |
//! | `indexes` | sets of completion indexes |
//! | `strays` | takes the finalizer off pods that no Job will count |

mod indexes;
mod plan;
mod policies;
mod staffing;
pub(super) mod strays;
mod tally;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use jiff::Timestamp;
use minke_client::Error;
use minke_model::{Json, time};
use serde_json::{Value, json};

use self::plan::Plan;
use self::staffing::Start;
use super::making::{REPLICA_FAILURE, leftovers};
use super::owner::{Owner, Workload};
use super::pod::{FAILURES, IGNORED_FAILURES, INDEX, Pod, TRACKING, is_owned_or_unfinished};
use super::{number, suffixed};
use crate::framework::{Controller, Key, Next, Outcome, conditions, found, together};

/// Of those that their node ended or turned away. It is enough to take the wait after failures to its longest.
const REJECTED_PODS_KEPT: usize = 10;

struct Jobs(Arc<Workload>);

pub(super) async fn run(workload: Arc<Workload>) {
    let pods = &workload.cluster.pods;
    workload.observe(&[pods]);
    workload.queue.work(&Jobs(workload.clone()), &[&workload.owners, pods]).await;
}

/// The condition `Complete` or `Failed`, if it has finished.
pub(super) fn ending(job: &Value) -> Option<&Value> {
    ["Complete", "Failed"].into_iter().map(|kind| job.condition(kind)).find(|condition| condition["status"] == "True")
}

fn is_managed_elsewhere(job: &Value) -> bool {
    job["spec"]["managedBy"].as_str().is_some_and(|manager| manager != "kubernetes.io/job-controller")
}

/// By its node. A pod that merely fails or runs out of time is a matter for the Job's own back-off.
fn was_rejected(pod: &Pod) -> bool {
    !matches!(&*pod.reason, "" | "DeadlineExceeded") && !pod.was_stopped_by_shutdown()
}

#[async_trait]
impl Controller for Jobs {
    async fn sync(&self, key: &Key) -> Outcome {
        let Some(mut job) = self.0.owner(key).filter(|job| !job.object.is_deleting()) else { return Ok(Next::Rest) };
        if ending(&job.value).is_some() {
            return expire(&job).await;
        }
        if is_managed_elsewhere(&job.value) {
            return Ok(Next::Rest);
        }
        let pods = Pod::all(job.claim(&self.0.cluster.pods, &is_owned_or_unfinished, Some(TRACKING)).await?);
        job.heed_failures(&pods, was_rejected);
        let seen = job.value.clone();
        let Plan { mut status, counted, mut dismissed, starts, due } = Plan::of(&seen, &pods, Timestamp::now());
        let allowed = job.allowed(starts.len(), &pods);
        if allowed > 0 {
            let whole = job.confirm().await?;
            let pod = job.pod_from(&whole["spec"]["template"]);
            let made = job.create_pods(allowed, &|index| worker(pod.clone(), &whole, &starts[index])).await;
            status.put("active", (number(&status["active"]) + made as i64).into());
        }
        report(&job, status).await?;

        // Without its finalizer, a pod that the Job itself gives up is not taken for a failure.
        release(&job, counted.iter().chain(&dismissed).copied().collect()).await?;
        let rejected = pods.iter().filter(|pod| pod.is_finished() && !pod.is_tracked && !pod.reason.is_empty());
        dismissed.extend(leftovers(rejected, REJECTED_PODS_KEPT));
        job.delete_pods(&dismissed).await?;
        Ok(job.next(due))
    }
}

async fn report(job: &Owner<'_>, mut status: Value) -> Result<(), Error> {
    let mut all = status["conditions"].items().to_vec();
    job.explain(&mut all);
    if policies::verdict_in(&json!({"status": status})).is_some() {
        conditions::set(&mut all, REPLICA_FAILURE, None);
    }
    status.put("conditions", all.into());
    let new = json!({"status": status});
    job.report_with(new.clone()).await?;
    match [&job.value, &new].map(|job| conditions::holds(job, "Suspended")) {
        [false, true] => job.tell("Suspended", "Job suspended"),
        [true, false] => job.tell("Resumed", "Job resumed"),
        _ => {}
    }
    match ending(&new) {
        Some(end) if end["type"] == "Complete" => job.tell("Completed", "Job completed"),
        Some(end) => job.warn(policies::known_reason(end["reason"].text()), end["message"].text()),
        None => {}
    }
    Ok(())
}

async fn release(job: &Owner<'_>, mut pods: Vec<&Pod>) -> Result<(), Error> {
    pods.sort_by(|one, other| one.name().cmp(other.name()));
    pods.dedup_by(|one, other| one.name() == other.name());
    let (cache, mut writes) = (&job.cluster.pods, Vec::new());
    for pod in pods.into_iter().filter(|pod| pod.is_tracked).map(|pod| pod.object.value()) {
        writes.push(async move { found(cache.release(&pod, TRACKING).await).map(drop) }.boxed());
    }
    together(writes).await
}

/// Deletes a finished Job when its `ttlSecondsAfterFinished` have passed.
async fn expire(job: &Owner<'_>) -> Outcome {
    let ended = ending(&job.value).and_then(|end| time::read(&end["lastTransitionTime"]));
    let due = ended.zip(job.value["spec"]["ttlSecondsAfterFinished"].as_i64()).map(|(end, ttl)| time::after(end, ttl));
    if due.is_none_or(|due| due > Timestamp::now()) {
        return Ok(Next::at(due));
    }
    // The time may have just been made longer.
    let unchanged = json!({"resourceVersion": job.object.version.to_string()});
    job.cluster
        .jobs
        .delete(&job.object, json!({"propagationPolicy": "Foreground", "preconditions": unchanged}))
        .await?;
    Ok(Next::Rest)
}

/// Gives a pod its finalizer, and its index in each of the places where programs look for that.
fn worker(mut pod: Value, job: &Value, start: &Start) -> Value {
    let metadata = pod.at("metadata");
    if metadata["finalizers"].texts().all(|finalizer| finalizer != TRACKING) {
        metadata.at("finalizers").push(TRACKING);
    }
    let Some(index) = start.index else { return pod };
    metadata.put("generateName", suffixed(job.name(), &format!("{index}-"), 58).into());
    ["labels", "annotations"].iter().for_each(|field| metadata.at(field).put(INDEX, index.to_string().into()));
    if !job["spec"]["backoffLimitPerIndex"].is_null() {
        let [counted, ignored] = start.earlier_failures;
        metadata.at("annotations").put(FAILURES, counted.to_string().into());
        metadata.at("annotations").put(IGNORED_FAILURES, (ignored > 0).then(|| ignored.to_string()).into());
    }
    let spec = pod.at("spec");
    spec.put("hostname", format!("{}-{index}", job.name()).into());
    let source = json!({"fieldRef": {"fieldPath": format!("metadata.labels['{INDEX}']")}});
    for list in ["initContainers", "containers"] {
        for container in spec.items_mut(list) {
            if container["env"].items().iter().all(|variable| variable["name"] != "JOB_COMPLETION_INDEX") {
                container.at("env").push(json!({"name": "JOB_COMPLETION_INDEX", "valueFrom": source}));
            }
        }
    }
    pod
}
