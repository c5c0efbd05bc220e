//! Creating and deleting a workload's pods, as fast as its brake allows.

use std::cmp::Reverse;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use jiff::Timestamp;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::brake::INFANCY;
use super::owner::Owner;
use super::pod::{Phase, Pod};
use crate::framework::conditions::{self, Condition};
use crate::framework::{Next, Outcome, together};

pub(super) const REPLICA_FAILURE: &str = "ReplicaFailure";
/// More are left for the next turn, so that the status keeps up and a change of mind is heard.
pub(super) const MOST_IN_A_TURN: usize = 500;
/// The first goes alone, since if it is refused they all would be.
const BATCH: usize = 64;
/// A slip in `replicas` must not take all the machine's memory.
const MOST_PENDING: usize = 5000;
/// While so many pods are on their way, news of them is gathered for so long after each status.
const CROWD: usize = 8;
const GATHERING: Duration = Duration::from_millis(50);

/// What to do next for a workload that has one pod in each place: at an ordinal, or on a node.
#[derive(Default)]
pub(super) struct Step<'a, Place> {
    pub create: Vec<Place>,
    pub delete: Vec<&'a Pod>,
    /// These have ended, and must go before they can be replaced.
    pub finished: Vec<&'a Pod>,
}

/// For `heed_failures`, where pods are meant to run for ever. An end that was asked for says nothing of the template.
pub(super) fn ended_unasked(pod: &Pod) -> bool {
    !pod.is_deleting() && !pod.was_stopped_by_shutdown()
}

impl Owner<'_> {
    /// Notes which of these pods have just failed. It must be called in each turn, before any is made.
    pub(super) fn heed_failures(&mut self, pods: &[Pod], counts: fn(&Pod) -> bool) {
        let now = Timestamp::now();
        let is_young = |pod: &Pod| now.duration_since(pod.created).unsigned_abs() < INFANCY;
        let has_failed = |pod: &Pod| pod.is_banished || pod.is_finished() && counts(pod);
        let failed = Vec::from_iter(pods.iter().filter(|pod| has_failed(pod) && is_young(pod)));
        let uids = Vec::from_iter(failed.iter().map(|pod| &*pod.object.uid));
        let Some(uid) = self.brake.see_failed(&uids, self.began) else { return };
        let pod = failed.iter().find(|pod| *pod.object.uid == *uid).map(|pod| pod.object.value()).unwrap_or_default();
        let account = Some(pod.condition("DisruptionTarget")).filter(|it| !it.is_null()).unwrap_or(&pod["status"]);
        let said = ["phase", "reason", "message"].map(|field| account[field].text());
        let said = Vec::from_iter(said.into_iter().filter(|text| !text.is_empty())).join(": ");
        let why = format!("pods end as soon as they are made, so the next must wait: {said}");
        self.warn("FailedCreate", &why);
        self.brake.explain_failure(why);
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.brake.allowance(self.began) == 0
    }

    /// Has the finished pods deleted too, when it is time to replace them.
    pub(super) fn clear_finished<Place>(&self, step: &mut Step<Place>, reason: &'static str) {
        if !self.is_waiting() {
            for pod in step.finished.iter().filter(|pod| !pod.was_shut_down()) {
                self.warn(reason, &format!("The pod {} has ended, and will be replaced", pod.name()));
            }
            step.delete.append(&mut step.finished);
        }
    }

    /// How many of the pods that it lacks may be made in this turn.
    pub(super) fn allowed(&mut self, lacking: usize, pods: &[Pod]) -> usize {
        if lacking == 0 || self.object.is_deleting() {
            self.brake.forget_refusals();
            if pods.iter().all(Pod::is_active) {
                self.brake.forget_unreplaced();
            }
            return 0;
        }
        let allowed = lacking.min(self.brake.allowance(self.began)).min(MOST_IN_A_TURN);
        let room = MOST_PENDING.saturating_sub(pods.iter().filter(|pod| pod.phase == Phase::Pending).count());
        if allowed > 0 && room == 0 {
            self.note_refusal(&format!("{MOST_PENDING} of its pods are already pending"));
        }
        allowed.min(room)
    }

    pub(super) fn note_refusal(&mut self, why: &str) {
        if self.brake.refused(why, Instant::now()) {
            self.warn("FailedCreate", &format!("Error creating: {why}"));
        }
    }

    /// A pod of this template, whose name the server will complete.
    pub(super) fn pod_from(&self, template: &Value) -> Value {
        let mut metadata = json!({
            "namespace": self.value.namespace(), "generateName": super::suffixed(self.value.name(), "", 253),
            "ownerReferences": [self.reference()],
        });
        for field in ["labels", "annotations", "finalizers"] {
            metadata.put(field, template["metadata"][field].clone());
        }
        json!({"metadata": metadata, "spec": template["spec"]})
    }

    /// Stops at a refusal, which is for the brake to deal with. Returns how many were made.
    pub(super) async fn create_pods(&mut self, count: usize, pod: &(dyn Fn(usize) -> Value + Sync)) -> usize {
        let (cache, mut made, mut refusal) = (&self.cluster.pods, 0, None);
        while made < count && refusal.is_none() {
            let batch = made..count.min(made + if made == 0 { 1 } else { BATCH });
            for (answer, index) in join_all(batch.clone().map(|it| self.make(cache, pod(it)))).await.iter().zip(batch) {
                match answer {
                    Ok(pod) => self.tell("SuccessfulCreate", &format!("Created pod: {}", pod.key.name())),
                    Err(error) => _ = refusal.get_or_insert_with(|| without_chance(&error.to_string(), &pod(index))),
                }
                made += usize::from(answer.is_ok());
            }
        }
        if made > 0 {
            self.brake.made(Instant::now());
        }
        if let Some(why) = refusal {
            self.note_refusal(&why);
        }
        made
    }

    pub(super) async fn delete_pods(&self, pods: &[&Pod]) -> Result<(), Error> {
        let mut writes = Vec::new();
        for pod in pods.iter().filter(|pod| !pod.is_deleting() && !self.object.is_deleting()) {
            let write = self.cluster.pods.delete(&pod.object, Value::Null).inspect(|answer| match answer {
                Ok(()) => self.tell("SuccessfulDelete", &format!("Deleted pod: {}", pod.name())),
                Err(error) => self.warn("FailedDelete", &format!("Error deleting: {error}")),
            });
            writes.push(write.boxed());
        }
        together(writes).await
    }

    /// Sets or takes out the condition that says why it lacks pods.
    pub(super) fn explain(&self, all: &mut Vec<Value>) {
        let condition = |message| Condition { kind: REPLICA_FAILURE, status: "True", reason: "FailedCreate", message };
        if !self.brake.is_unsure() {
            let new = self.brake.why().map(|why| condition(why).of(&self.value, Timestamp::now()));
            conditions::set(all, REPLICA_FAILURE, new);
        }
    }

    /// Reports a status of counts, to which it adds the generation and the conditions.
    pub(super) async fn report_counts(&self, mut status: Value, pods: &[Pod]) -> Result<(), Error> {
        let mut conditions = self.value["status"]["conditions"].items().to_vec();
        self.explain(&mut conditions);
        status.put("conditions", conditions.into());
        status.put("observedGeneration", self.value["metadata"]["generation"].clone());
        if self.report(status).await? && pods.iter().filter(|pod| pod.is_active() && !pod.is_ready()).count() >= CROWD {
            tokio::time::sleep(GATHERING).await;
        }
        Ok(())
    }

    /// Ends a turn in which it could not come to its pods.
    pub(super) async fn stall(&self) -> Outcome {
        let mut conditions = self.value["status"]["conditions"].items().to_vec();
        if self.brake.why().is_some() {
            self.explain(&mut conditions);
        }
        self.report(json!({"conditions": conditions})).await.map(|_| self.next(None))
    }

    /// Its next turn is at `due`, or sooner if the brake needs one.
    pub(super) fn next(&self, due: Option<Timestamp>) -> Next {
        Next::at(due).or_after(self.brake.next(self.began).map(|time| time - Instant::now()))
    }
}

/// Of some finished pods, all but the `kept` newest, which are there to be looked at.
pub(super) fn leftovers<'a>(finished: impl Iterator<Item = &'a Pod>, kept: usize) -> Vec<&'a Pod> {
    let mut all = Vec::from_iter(finished.filter(|pod| !pod.is_deleting()));
    all.sort_by_key(|pod| Reverse((pod.created, pod.object.version)));
    all.split_off(kept.min(all.len()))
}

/// Takes the random end of the pod's name out of a refusal, so that the same refusal reads the same.
fn without_chance(message: &str, pod: &Value) -> String {
    let prefix = pod["metadata"]["generateName"].text();
    let quoted = format!("\"{}", prefix.get(..58).unwrap_or(prefix));
    match message.split_once(&quoted).and_then(|(before, rest)| Some((before, rest.split_once('"')?))) {
        Some((before, (ending, after))) if ending.len() == 5 && pod.name().is_empty() => {
            format!("{before}{quoted}\"{after}")
        }
        _ => message.into(),
    }
}

#[test]
fn a_refusal_does_not_depend_on_the_name_that_was_drawn() {
    let pod = json!({"metadata": {"generateName": "web-"}});
    assert_eq!(without_chance(r#"Pod "web-x2x4z" is invalid: "a""#, &pod), r#"Pod "web-" is invalid: "a""#);
    assert_eq!(without_chance(r#"no account "web-account""#, &pod), r#"no account "web-account""#);
}
