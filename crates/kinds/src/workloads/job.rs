//! Jobs.

use jiff::Timestamp;
use minke_model::formats::dns_label;
use minke_model::{At, Json, LabelSelector, Write, time};
use serde_json::Value;

use super::columns::{CONTAINERS, IMAGES, SELECTOR};
use super::job_status::{self, holds};
use super::{borrow_labels, check_selector, job_policies, not_negative, number, old};
use crate::amounts::is_same;
use crate::checks::{Checks, path_with_domain};
use crate::declared::{AGE, Declared, NAME, column};
use crate::edits;
use crate::pods::{free_placement, template};

const UID_LABEL: &str = "batch.kubernetes.io/controller-uid";
/// With more completions than this, the status could not list the indexes that have failed.
const MANY_INDEXES: i64 = 100_000;
const FIXED: [&str; 6] =
    ["selector", "completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy"];

pub(crate) static JOB: Declared = Declared {
    default,
    template: Some("spec.template"),
    prepare,
    validate,
    generation: &["spec"],
    selected: |job, field| (field == "status.successful").then(|| number(&job["status"]["succeeded"]).to_string()),
    columns: &[
        NAME,
        column("Status", |job| state(job).into()),
        column("Completions", |job| completions(job).into()),
        column("Duration", |job| duration(&job["status"]).unwrap_or_default().into()),
        AGE,
        CONTAINERS,
        IMAGES,
        SELECTOR,
    ],
    ..Declared::PLAIN
};

fn default(job: &mut Value) {
    let spec = job.at("spec");
    default_parts(spec);
    if spec["parallelism"].is_null() {
        spec.or_set("completions", 1);
    }
    spec.or_set("parallelism", 1);
    spec.or_set("backoffLimit", if spec["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX });
    spec.or_set("completionMode", "NonIndexed");
    spec.or_set("suspend", false);
    spec.or_set("manualSelector", false);
    spec.or_set(
        "podReplacementPolicy",
        if spec["podFailurePolicy"].is_null() { "TerminatingOrFailed" } else { "Failed" },
    );
}

/// The defaults that a CronJob's template of a Job gets too.
pub(super) fn default_parts(spec: &mut Value) {
    template::default(spec.at("template"));
    edits::visit(spec, "podFailurePolicy.rules.*.onPodConditions.*", &mut |it| edits::or_text(it, "status", "True"));
}

/// The labels by which it knows its pods, unless it has a manual selector.
fn own_labels(job: &Value) -> Value {
    let (name, uid) = (job.name(), job.uid());
    Value::from_iter([
        ("job-name", name),
        ("batch.kubernetes.io/job-name", name),
        ("controller-uid", uid),
        (UID_LABEL, uid),
    ])
}

fn prepare(job: &mut Value, write: Write) {
    if write.old.is_none() && job["spec"]["manualSelector"] != true {
        let own = own_labels(job);
        let spec = job.at("spec");
        let labels = spec.at("template").at("metadata").at("labels");
        own.entries().for_each(|(key, value)| _ = labels.or_set(key, value.clone()));
        spec.at("selector").at("matchLabels").or_set(UID_LABEL, own[UID_LABEL].clone());
    }
    borrow_labels(job);
}

fn validate(job: &At, write: Write) {
    if write.subresource == "status" {
        return job_status::validate(job, old(write));
    }
    let spec = job.field("spec");
    spec.field("selector").require();
    check_selector(&spec);
    validate_spec(&spec, &old(write)["spec"]);
    match write.old {
        None => validate_new(job),
        Some(old) => validate_update(&spec, old),
    }
}

fn validate_new(job: &At) {
    let spec = job.field("spec");
    if spec["manualSelector"] != true {
        let own = own_labels(job);
        for (key, label) in spec.field("template").field("metadata").each_entry("labels") {
            label.check(own[key].is_null() || own[key] == *label, format_args!("must be {}", own[key]));
        }
        let selector = spec.field("selector");
        selector.check(LabelSelector::of(&selector).matches(&own), "`selector` not auto-generated");
    }
    if spec["completionMode"] == "Indexed" && number(&spec["completions"]) > 0 {
        let last = format!("{}-{}", job.name(), number(&spec["completions"]) - 1);
        job.field("metadata").field("name").check(dns_label(&last).is_ok(), format_args!("{last} must be a host name"));
    }
    template::warn_of_name(job);
}

fn validate_update(spec: &At, old: &Value) {
    let was = &old["spec"];
    spec.keeps(was, &FIXED);
    let completions = spec.field("completions");
    if spec["completionMode"] != "Indexed" {
        completions.immutable(&was["completions"]);
    } else if !completions.is_null() && *completions != was["completions"] {
        completions.check(*completions == spec["parallelism"], "can only be changed together with parallelism");
    }
    let has_never_run = was["suspend"] == true && old["status"]["startTime"].is_null();
    let fixed_part = |template: &Value| {
        let mut template = template.clone();
        if has_never_run {
            ["labels", "annotations"].iter().for_each(|name| _ = template.at("metadata").remove(name));
            ["tolerations", "schedulingGates"].iter().for_each(|name| _ = template.at("spec").remove(name));
            free_placement(template.at("spec"));
        }
        template
    };
    spec.field("template")
        .check(is_same(&fixed_part(&spec["template"]), &fixed_part(&was["template"])), "field is immutable");
}

/// All but its selector, which a CronJob's template does not have.
pub(super) fn validate_spec(spec: &At, old: &Value) {
    not_negative(spec, &["parallelism", "completions", "activeDeadlineSeconds", "ttlSecondsAfterFinished"]);
    not_negative(spec, &["backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes"]);
    if let Some(manager) = spec.set("managedBy") {
        manager.needs(path_with_domain);
        manager.at_most_bytes(63);
    }
    indexes(spec);
    job_policies::validate(spec);
    let policy = spec.field("template").field("spec").field("restartPolicy");
    match policy.text() {
        "Always" => policy.required(r#"valid values: "OnFailure", "Never""#),
        "OnFailure" => policy.check(spec["podFailurePolicy"].is_null(), "must be Never with a podFailurePolicy"),
        _ => policy.one_of(&["OnFailure", "Never"]),
    }
    template::validate(&spec.field("template"), &old["template"]);
}

fn indexes(spec: &At) {
    let [mode, completions, parallelism, per_index, most_failed] =
        ["completionMode", "completions", "parallelism", "backoffLimitPerIndex", "maxFailedIndexes"]
            .map(|name| spec.field(name));
    mode.may_be_one_of(&["NonIndexed", "Indexed"]);
    if !most_failed.is_null() && per_index.is_null() {
        per_index.required("maxFailedIndexes needs it");
    }
    if mode.value != "Indexed" {
        return [per_index, most_failed]
            .iter()
            .for_each(|at| at.check(at.is_null(), "needs `completionMode: Indexed`"));
    }
    let mut most = MANY_INDEXES;
    if completions.require() {
        most_failed.check(number(&most_failed) <= number(&completions).max(0), "must not be more than completions");
    }
    if number(&completions) > MANY_INDEXES && !per_index.is_null() {
        most_failed.require();
        most /= 10;
    }
    [parallelism, most_failed].iter().for_each(|at| at.within(0..=most));
}

fn state(job: &Value) -> &'static str {
    let first = |kinds: &[&'static str]| kinds.iter().copied().find(|kind| holds(job, kind));
    let ended = first(&["Complete", "Failed"]).or(job.is_deleting().then_some("Terminating"));
    ended.or_else(|| first(&["Suspended", "FailureTarget", "SuccessCriteriaMet"])).unwrap_or("Running")
}

fn completions(job: &Value) -> String {
    let succeeded = number(&job["status"]["succeeded"]);
    match (job["spec"]["completions"].as_i64(), number(&job["spec"]["parallelism"])) {
        (None, parallelism @ 2..) => format!("{succeeded}/1 of {parallelism}"),
        (wanted, _) => format!("{succeeded}/{}", wanted.unwrap_or(1)),
    }
}

fn duration(status: &Value) -> Option<String> {
    let end = time::read(&status["completionTime"]).unwrap_or_else(Timestamp::now);
    Some(time::span(end.as_second() - time::read(&status["startTime"])?.as_second()))
}
