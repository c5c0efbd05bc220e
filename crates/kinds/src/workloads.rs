//! The kinds that make pods from a template, and the rules that they share.

mod columns;
mod cron_job;
mod daemon_set;
mod deployment;
mod job;
mod job_policies;
mod job_status;
mod replicas;
mod stateful_set;

use minke_model::{At, Json, LabelSelector, Write};
use minke_schema::validation::label_selector;
use serde_json::Value;

pub(crate) use cron_job::CRON_JOB;
pub(crate) use daemon_set::DAEMON_SET;
pub(crate) use deployment::DEPLOYMENT;
pub(crate) use job::JOB;
pub(crate) use replicas::{REPLICA_SET, REPLICATION_CONTROLLER};
pub(crate) use stateful_set::STATEFUL_SET;

use crate::cells::{self, NONE};
use crate::checks::{Checks, NOT_NEGATIVE};
use crate::declared::{AGE, Declared, NAME, column};
use crate::pods::template;

pub(crate) static POD_TEMPLATE: Declared = Declared {
    default: |holder| template::default(holder.at("template")),
    template: Some("template"),
    validate: |holder, write| template::validate(&holder.field("template"), &old(write)["template"]),
    generation: &["template"],
    returns_deleted: true,
    columns: &[
        NAME,
        column("Containers", |holder| columns::of_containers(holder, "name")),
        column("Images", |holder| columns::of_containers(holder, "image")),
        column("Pod Labels", |holder| columns::labels(&holder["template"]["metadata"]["labels"])),
    ],
    ..Declared::PLAIN
};

pub(crate) static CONTROLLER_REVISION: Declared = Declared {
    validate: |revision, write| {
        let data = revision.field("data");
        if data.require() && !data.is_object() {
            data.required("must be a JSON object");
        }
        write.old.inspect(|old| data.immutable(&old["data"]));
        revision.field("revision").within(NOT_NEGATIVE);
    },
    columns: &[
        NAME,
        column("Controller", controller),
        column("Revision", |revision| revision["revision"].clone()),
        AGE,
    ],
    ..Declared::PLAIN
};

fn controller(object: &Value) -> Value {
    let owners = object["metadata"]["ownerReferences"].items().iter();
    let named = owners.filter(|owner| owner["controller"] == true).map(|owner| {
        let group =
            owner["apiVersion"].text().split_once('/').map(|(group, _)| format!(".{group}")).unwrap_or_default();
        format!("{}{group}/{}", owner["kind"].text().to_lowercase(), owner["name"].text())
    });
    cells::joined(named, NONE)
}

/// Null for a create.
fn old(write: Write<'_>) -> &Value {
    write.old.unwrap_or(&Value::Null)
}

/// It is given its pods' labels if it has none.
fn borrow_labels(workload: &mut Value) {
    let labels = workload["spec"]["template"]["metadata"]["labels"].clone();
    if !labels.is_null() {
        workload.at("metadata").or_set("labels", labels);
    }
}

fn not_negative(owner: &At, names: &[&str]) {
    names.iter().for_each(|name| owner.field(name).within(NOT_NEGATIVE));
}

/// Zero if it is absent.
fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

/// Whether the selector makes sense. If it does, it must select the template's pods, which an absent one does not.
fn check_selector(spec: &At) -> bool {
    let (selector, faults_before) = (spec.field("selector"), spec.fault_count());
    label_selector(&selector);
    let is_sound = spec.fault_count() == faults_before;
    let labels = spec.field("template").field("metadata").field("labels");
    if is_sound && (selector.is_null() || !LabelSelector::of(&selector).matches(&labels)) {
        labels.invalid("`selector` does not match template `labels`");
    }
    is_sound
}

/// The selector of a workload that keeps its pods running. Returns whether it makes sense.
fn check_own_selector(spec: &At) -> bool {
    let selector = spec.field("selector");
    let is_sound = selector.require() & check_selector(spec) || selector.is_null();
    selector.check(is_sound, "invalid label selector");
    selector.check(selector.is_null() || selector.entries().next().is_some(), "must not be empty");
    is_sound
}

/// A template whose pods never end by themselves.
fn check_lasting(template: &At) {
    let spec = template.field("spec");
    spec.field("restartPolicy").one_of(&["Always"]);
    spec.field("activeDeadlineSeconds").unwanted("is only for pods that end, such as a Job's");
}

/// Every number in it is a count. Each of `parts` counts some of its `replicas`.
fn check_counts(workload: &At, old: &Value, parts: &[&str]) {
    let status = workload.field("status");
    status.entries().for_each(|(name, _)| status.field(name).within(NOT_NEGATIVE));
    let at_most = |part: &str, whole: &str| {
        status.field(part).check(number(&status[part]) <= number(&status[whole]), format_args!("is more than {whole}"));
    };
    parts.iter().for_each(|part| at_most(part, "replicas"));
    if parts.contains(&"availableReplicas") {
        at_most("availableReplicas", "readyReplicas");
    }
    let collisions = status.field("collisionCount");
    collisions.check(collisions.as_i64() >= old["status"]["collisionCount"].as_i64(), "cannot be lowered");
}

/// A number of pods or a percentage of them, which is returned without its sign. Zero if it is neither.
fn check_share(share: &At, may_exceed_all: bool) -> i64 {
    let Some(text) = share.as_str() else {
        share.within(NOT_NEGATIVE);
        return number(share);
    };
    let digits =
        text.strip_suffix('%').filter(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()));
    share.check(digits.is_some(), "must be a number or a percentage, such as 2 or 25%");
    let percent = digits.unwrap_or(text).parse().unwrap_or(0);
    share.check(may_exceed_all || digits.is_none() || percent <= 100, "must not be more than 100%");
    percent
}
