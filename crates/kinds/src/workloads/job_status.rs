//! A Job's status, which other controllers than the built-in one may write, and which only moves forward.

use std::collections::BTreeSet;

use minke_model::{At, Json};
use serde_json::Value;

use super::job_policies::check_indexes;
use super::{not_negative, number};
use crate::checks::Checks;

/// The conditions that cannot be taken back, each with the one that must come before it and those that it rules out.
const VERDICTS: [(&str, Option<&str>, &[&str]); 4] = [
    ("FailureTarget", None, &[]),
    ("Failed", Some("FailureTarget"), &[]),
    ("SuccessCriteriaMet", None, &["FailureTarget", "Failed"]),
    ("Complete", Some("SuccessCriteriaMet"), &["FailureTarget", "Failed"]),
];

pub(super) fn holds(job: &Value, condition: &str) -> bool {
    job.condition(condition)["status"] == "True"
}

pub(super) fn validate(job: &At, old: &Value) {
    let (status, spec) = (job.field("status"), &job["spec"]);
    not_negative(&status, &["active", "succeeded", "failed", "ready", "terminating"]);
    let ready = status.field("ready");
    ready.check(number(&ready) <= number(&status["active"]).max(0), "is more than active");
    // An indexed Job that is scaled down loses the successes beyond its new end.
    let is_elastic = spec["completionMode"] == "Indexed" && spec["completions"] == spec["parallelism"];
    for name in ["failed", "succeeded"].into_iter().filter(|name| *name == "failed" || !is_elastic) {
        status.field(name).check(number(&status[name]) >= number(&old["status"][name]), "cannot be lowered");
    }
    let (uncounted, mut uids) = (status.field("uncountedTerminatedPods"), BTreeSet::new());
    for uid in uncounted.each("succeeded").chain(uncounted.each("failed")) {
        if uid.is_blank() { uid.invalid("must not be empty") } else { uid.unique(&mut uids) }
    }
    if holds(job, "Complete") || holds(job, "Failed") {
        for count in [status.field("active"), status.field("terminating")] {
            count.check(number(&count) <= 0, "must be 0 in a Job that has finished");
        }
        uncounted.check(uncounted.entries().next().is_none(), "must be empty in a Job that has finished");
        if spec["suspend"] != true || spec["completions"] != 0 {
            status.field("startTime").require();
        }
    }
    verdicts(job, old);
    times(job, old);
    indexes(&status, spec, &old["status"]);
}

fn verdicts(job: &At, old: &Value) {
    let conditions = job.field("status").field("conditions");
    for (verdict, needed, excluded) in VERDICTS {
        if !holds(job, verdict) {
            if holds(old, verdict) {
                conditions.wrong(format_args!("{verdict} cannot be taken back"));
            }
            continue;
        }
        if let Some(needed) = needed.filter(|needed| !holds(job, needed)) {
            conditions.wrong(format_args!("{verdict} needs {needed}"));
        }
        if let Some(other) = excluded.iter().find(|other| holds(job, other)) {
            conditions.wrong(format_args!("{verdict} cannot hold together with {other}"));
        }
    }
}

/// Times are all written alike, so their texts are in their order.
fn times(job: &At, old: &Value) {
    let is_resuming = holds(old, "Suspended") && job.condition("Suspended")["status"] == "False";
    let old = &old["status"];
    let [start, end] = ["startTime", "completionTime"].map(|name| job.field("status").field(name));
    if !holds(job, "Complete") {
        end.check(end.is_null(), "is only for a Job that is Complete");
    } else if end.require() {
        end.check(end.text() >= start.text(), "is before startTime");
    }
    if !old["completionTime"].is_null() {
        end.immutable(&old["completionTime"]);
    }
    if !old["startTime"].is_null() && *start != old["startTime"] && job["spec"]["suspend"] != true && !is_resuming {
        start.required("cannot be changed unless the Job is suspended");
    }
}

fn indexes(status: &At, spec: &Value, old: &Value) {
    if ["completedIndexes", "failedIndexes"].iter().all(|name| status[name] == old[name]) {
        return;
    }
    let (completed, failed) = (status.field("completedIndexes"), status.field("failedIndexes"));
    completed.check(completed.is_null() || spec["completionMode"] == "Indexed", "needs `completionMode: Indexed`");
    failed.check(failed.is_null() || !spec["backoffLimitPerIndex"].is_null(), "needs backoffLimitPerIndex");
    let mut ranges = [&completed, &failed].map(|list| check_indexes(list, number(&spec["completions"]))).concat();
    ranges.sort_by_key(|range| *range.start());
    failed.check(ranges.array_windows().all(|[a, b]| a.end() < b.start()), "has an index that has completed");
}
