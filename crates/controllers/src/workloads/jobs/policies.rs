//! What a pod's failure means for its Job, and whether the Job has succeeded or failed.

use jiff::Timestamp;
use minke_model::{Json, time};
use serde_json::Value;

use super::indexes::Indexes;
use super::tally::Tally;
use crate::framework::conditions;
use crate::workloads::number;
use crate::workloads::pod::{Phase, Pod, containers};

const BY_POLICY: &str = "PodFailurePolicy";
const TOO_MANY_FAILURES: &str = "BackoffLimitExceeded";
const TOO_LATE: &str = "DeadlineExceeded";
const TOO_MANY_INDEXES: &str = "MaxFailedIndexesExceeded";
const SOME_INDEXES: &str = "FailedIndexes";

#[derive(Debug, PartialEq)]
pub(super) enum Failure {
    Counted,
    Ignored,
    OfIndex,
    /// With the reason.
    OfJob(String),
}

/// Whether a pod that is being deleted keeps its place, and is not counted, until it has ended.
pub(super) fn awaits_ends(job: &Value) -> bool {
    job["spec"]["podReplacementPolicy"] == "Failed" || !job["spec"]["podFailurePolicy"].is_null()
}

pub(super) fn has_failed(job: &Value, pod: &Pod) -> bool {
    pod.phase == Phase::Failed || pod.is_terminating() && !awaits_ends(job)
}

/// A pod that the machine's shutdown ended is not at fault, and its exit code says nothing. Only a rule about its
/// conditions makes it count.
pub(super) fn judge(job: &Value, pod: &Pod) -> Failure {
    let (value, name) = (pod.object.value(), &pod.object.key);
    for (position, rule) in job["spec"]["podFailurePolicy"]["rules"].items().iter().enumerate() {
        let by_code = matching_exit(&rule["onExitCodes"], &value).filter(|_| !pod.was_shut_down());
        let by_code = by_code
            .map(|(container, code)| format!("Container {container} for pod {name} failed with exit code {code}"));
        let is_met = |wanted: &&Value| value.condition(wanted["type"].text())["status"] == wanted["status"];
        let by_condition = rule["onPodConditions"].items().iter().find(is_met);
        let by_condition = by_condition.map(|it| format!("Pod {name} has condition {}", it["type"].text()));
        let Some(cause) = by_code.or(by_condition) else { continue };
        return match rule["action"].text() {
            "FailJob" => Failure::OfJob(format!("{cause} matching FailJob rule at index {position}")),
            "FailIndex" => Failure::OfIndex,
            "Ignore" => Failure::Ignored,
            _ => Failure::Counted,
        };
    }
    if pod.was_shut_down() { Failure::Ignored } else { Failure::Counted }
}

fn matching_exit<'a>(wanted: &Value, pod: &'a Value) -> Option<(&'a str, i64)> {
    let exits = containers(pod).map(|it| (it["name"].text(), number(&it["state"]["terminated"]["exitCode"])));
    exits.filter(|(_, code)| *code != 0 && !wanted.is_null()).find(|(name, code)| {
        wanted["containerName"].as_str().is_none_or(|only| only == *name)
            && wanted["values"].items().iter().any(|value| value == code) == (wanted["operator"] == "In")
    })
}

/// How a Job is going to end. It is written down first, and holds from then on.
pub(super) struct Verdict {
    pub is_success: bool,
    pub reason: String,
    pub message: String,
}

impl Verdict {
    /// The types of the condition that announces it, and of the one that follows when the last pod has ended.
    pub(super) fn conditions(is_success: bool) -> [&'static str; 2] {
        if is_success { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] }
    }
}

pub(super) fn verdict_in(job: &Value) -> Option<Verdict> {
    let is_success = [true, false].into_iter().find(|it| conditions::holds(job, Verdict::conditions(*it)[0]))?;
    let condition = job.condition(Verdict::conditions(is_success)[0]);
    Some(Verdict { is_success, reason: condition["reason"].text().into(), message: condition["message"].text().into() })
}

/// For an event. Another writer of the status may have given any.
pub(super) fn known_reason(reason: &str) -> &'static str {
    let all = [BY_POLICY, TOO_MANY_FAILURES, TOO_LATE, TOO_MANY_INDEXES, SOME_INDEXES];
    all.into_iter().find(|known| *known == reason).unwrap_or("Failed")
}

/// When it will have been active for too long.
pub(super) fn deadline(job: &Value, started: Option<Timestamp>) -> Option<Timestamp> {
    let seconds = job["spec"]["activeDeadlineSeconds"].as_i64().filter(|_| job["spec"]["suspend"] != true)?;
    Some(time::after(started?, seconds))
}

pub(super) fn verdict(job: &Value, pods: &[Pod], tally: &Tally, is_late: bool) -> Option<Verdict> {
    let spec = &job["spec"];
    let (limit, completions, lost) = (number(&spec["backoffLimit"]), spec["completions"].as_i64(), tally.lost.count());
    let restarts: i64 = pods.iter().filter(|pod| pod.is_active()).map(|pod| pod.restarts).sum();
    let restarts_too_often = spec["template"]["spec"]["restartPolicy"] == "OnFailure" && restarts >= limit.max(1);
    let is_met = |rule: &Value| meets(rule, &tally.completed, completions.unwrap_or(0));
    let (is_success, reason, message) = if let Some(earlier) = verdict_in(job) {
        return Some(earlier);
    } else if let Some(why) = &tally.fatal {
        (false, BY_POLICY, why.clone())
    } else if tally.failures() > limit || restarts_too_often {
        (false, TOO_MANY_FAILURES, "Job has reached the specified backoff limit".into())
    } else if is_late {
        (false, TOO_LATE, "Job was active longer than specified deadline".into())
    } else if spec["maxFailedIndexes"].as_i64().is_some_and(|most| lost > most) {
        (false, TOO_MANY_INDEXES, "Job has exceeded the specified maximal number of failed indexes".into())
    } else if lost > 0 && Some(lost + tally.successes()) >= completions {
        (false, SOME_INDEXES, "Job has failed indexes".into())
    } else if let Some(position) = spec["successPolicy"]["rules"].items().iter().position(is_met) {
        (true, "SuccessPolicy", format!("Matched rules at index {position}"))
    } else if tally.successes() >= completions.unwrap_or(1) && !pods.iter().any(Pod::is_active) {
        (true, "CompletionsReached", "Reached expected number of succeeded pods".into())
    } else {
        return None;
    };
    Some(Verdict { is_success, reason: reason.into(), message })
}

fn meets(rule: &Value, completed: &Indexes, completions: i64) -> bool {
    let named = rule["succeededIndexes"].as_str().map(|text| Indexes::parse(text, completions));
    let done = named.as_ref().map_or(completed.count(), |named| named.count_shared(completed));
    let needed = rule["succeededCount"].as_i64().or(named.map(|named| named.count()));
    done > 0 && needed.is_some_and(|needed| done >= needed)
}
