//! A Deployment's counts and conditions.

use jiff::Timestamp;
use minke_model::{Json, time};
use serde_json::{Value, json};

use super::sets::{HISTORY, REVISION, Sets};
use super::sizes::Bounds;
use crate::framework::conditions::{self, Condition};
use crate::workloads::making::REPLICA_FAILURE;
use crate::workloads::{annotated, number};

pub(super) const CREATE_ERROR: &str = "ReplicaSetCreateError";
const PROGRESSING: &str = "Progressing";
const COMPLETE: &str = "NewReplicaSetAvailable";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";
const PAUSED: &str = "DeploymentPaused";

pub(super) struct Report {
    pub status: Value,
    /// Whether it is complete or paused.
    pub is_at_rest: bool,
    /// When it will have gone too long without progress.
    pub deadline: Option<Timestamp>,
}

/// `refusal` is why its new ReplicaSet cannot be made.
pub(super) fn of(deployment: &Value, sets: &Sets, refusal: Option<&str>, now: Timestamp) -> Report {
    let (bounds, sum) = (Bounds::of(deployment), |field| sets.sum(|set| set.counted(field)));
    let available = sum("availableReplicas");
    let mut status = json!({
        "observedGeneration": deployment["metadata"]["generation"],
        "replicas": sum("replicas"),
        "updatedReplicas": sets.latest().map_or(0, |new| new.counted("replicas")),
        "readyReplicas": sum("readyReplicas"),
        "availableReplicas": available,
        "unavailableReplicas": (sets.sum(|set| set.size) - available).clamp(0, i32::MAX.into()),
    });
    let is_complete = sets.latest().is_some()
        && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|field| status[field] == bounds.replicas);
    let rollout = Rollout { deployment, sets, status: &status, is_complete, now };

    let (holds, reason, message) = match available >= bounds.fewest_available {
        true => ("True", "MinimumReplicasAvailable", "Deployment has minimum availability."),
        false => ("False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability."),
    };
    let availability = rollout.kept(Condition { kind: "Available", status: holds, reason, message });
    let has_deadline = number(&deployment["spec"]["progressDeadlineSeconds"]) < i32::MAX.into();
    let progress = rollout.progress(refusal).filter(|_| has_deadline);
    let deadline = progress.as_ref().and_then(|progress| rollout.deadline(progress));
    let failure = sets.all.iter().rev().map(|set| set.value.condition(REPLICA_FAILURE)).find(|it| !it.is_null());
    let failure = failure.map(|it| {
        let [status, reason, message] = ["status", "reason", "message"].map(|field| it[field].text());
        rollout.kept(Condition { kind: REPLICA_FAILURE, status, reason, message })
    });

    let mut all = deployment["status"]["conditions"].items().to_vec();
    for (kind, new) in [("Available", Some(availability)), (PROGRESSING, progress), (REPLICA_FAILURE, failure)] {
        conditions::set(&mut all, kind, new);
    }
    status.put("conditions", all.into());
    Report { status, is_at_rest: is_complete || deployment["spec"]["paused"] == true, deadline }
}

struct Rollout<'a> {
    deployment: &'a Value,
    sets: &'a Sets,
    /// The new counts.
    status: &'a Value,
    is_complete: bool,
    now: Timestamp,
}

impl Rollout<'_> {
    fn renewed(&self, condition: Condition) -> Value {
        let mut entry = condition.of(self.deployment, self.now);
        entry.put("lastUpdateTime", time::write(self.now));
        entry
    }

    /// The entry that it has, if that says the same.
    fn kept(&self, condition: Condition) -> Value {
        let is_same = condition.is_in(self.deployment);
        if is_same { self.deployment.condition(condition.kind).clone() } else { self.renewed(condition) }
    }

    fn progress(&self, refusal: Option<&str>) -> Option<Value> {
        let (old, new) = (self.deployment.condition(PROGRESSING), self.sets.latest());
        let says = |status, reason, message: &str| self.kept(Condition { kind: PROGRESSING, status, reason, message });
        let moves =
            |reason, message: &str| self.renewed(Condition { kind: PROGRESSING, status: "True", reason, message });
        let (kind, name) = new.map_or(("Deployment", self.deployment.name()), |set| ("ReplicaSet", set.value.name()));
        // The Deployment is given its new revision in the same write as this condition.
        let begun = new.filter(|set| annotated(self.deployment, REVISION) != Some(set.revision));
        let is_new_spec = self.status["observedGeneration"] != self.deployment["status"]["observedGeneration"];
        let is_only_scaling = new.is_some() && self.status["replicas"] == self.status["updatedReplicas"];
        Some(if self.deployment["spec"]["paused"] == true {
            if old["reason"] == TIMED_OUT { old.clone() } else { says("Unknown", PAUSED, "Deployment is paused") }
        } else if let Some(why) = refusal {
            says("False", CREATE_ERROR, why)
        } else if self.is_complete {
            says("True", COMPLETE, &format!("{kind} {name:?} has successfully progressed."))
        } else if begun.is_some_and(|set| set.value["metadata"]["annotations"][HISTORY].is_null()) {
            moves("NewReplicaSetCreated", &format!("Created new replica set {name:?}"))
        } else if old["reason"] == COMPLETE && is_only_scaling && begun.is_none() {
            old.clone()
        } else if begun.is_some() || self.has_moved() || is_new_spec && new.is_none() && !self.sets.all.is_empty() {
            moves("ReplicaSetUpdated", &format!("{kind} {name:?} is progressing."))
        } else if old["reason"] == PAUSED {
            says("Unknown", "DeploymentResumed", "Deployment is resumed")
        } else if old.is_null() {
            new.map(|_| moves("FoundNewReplicaSet", &format!("Found new replica set {name:?}")))?
        } else if self.deadline(old).is_some_and(|deadline| deadline <= self.now) {
            says("False", TIMED_OUT, &format!("{kind} {name:?} has timed out progressing."))
        } else {
            old.clone()
        })
    }

    /// Whether it has more new, ready or available pods than it had, or fewer old ones.
    fn has_moved(&self) -> bool {
        let (before, after) = (&self.deployment["status"], self.status);
        let old_pods = |status: &Value| number(&status["replicas"]) - number(&status["updatedReplicas"]);
        let has_grown = |field: &&str| number(&after[field]) > number(&before[field]);
        old_pods(after) < old_pods(before)
            || ["updatedReplicas", "readyReplicas", "availableReplicas"].iter().any(has_grown)
    }

    fn deadline(&self, progress: &Value) -> Option<Timestamp> {
        let is_under_way = ![COMPLETE, TIMED_OUT, PAUSED, CREATE_ERROR].contains(&progress["reason"].text());
        // The time was rounded down.
        let seconds = number(&self.deployment["spec"]["progressDeadlineSeconds"]) + 1;
        time::read(&progress["lastUpdateTime"]).filter(|_| is_under_way).map(|last| time::after(last, seconds))
    }
}

#[cfg(test)]
mod tests {
    use super::super::sets::tests::sets;
    use super::*;
    use crate::workloads::samples::at;

    #[test]
    fn progress_is_told_from_a_rollout_s_start_to_its_end() {
        let mut deployment =
            json!({"metadata": {"generation": 1}, "spec": {"replicas": 2, "progressDeadlineSeconds": 60}});
        for (second, is_paused, now, reason, deadline) in [
            (0, false, "new 2/0/0", "NewReplicaSetCreated", Some(61)),
            (10, false, "new 2/1", "ReplicaSetUpdated", Some(71)),
            (70, false, "new 2/1", "ReplicaSetUpdated", Some(71)),
            (70, true, "new 2/1", PAUSED, None),
            (500, false, "new 2/1", "DeploymentResumed", Some(561)),
            (561, false, "new 2/1", TIMED_OUT, None),
            (600, false, "new 2/2", COMPLETE, None),
            (700, false, "new 2/0", COMPLETE, None),
            (9000, false, "new 2/1", COMPLETE, None),
            (9001, false, "a 2/1, new 1/0", "NewReplicaSetCreated", Some(9062)),
            (9010, false, "a 1/1, new 1/0", "ReplicaSetUpdated", Some(9071)),
        ] {
            deployment["spec"]["paused"] = is_paused.into();
            let sets = sets(now, [2, 2]);
            let report = of(&deployment, &sets, None, at(second));
            deployment["status"] = report.status;
            deployment["metadata"]["annotations"][REVISION] = sets.all.len().to_string().into();
            let found = (deployment.condition(PROGRESSING)["reason"].text(), report.deadline);
            assert_eq!(found, (reason, deadline.map(at)), "{second}");
            assert_eq!(conditions::holds(&deployment, "Available"), second == 600);
            assert_eq!(of(&deployment, &sets, None, at(second)).status, deployment["status"]);
        }
    }
}
