//! ReplicaSets, and the ReplicationControllers that came before them.

use minke_model::{At, Json, LabelSelector, Write};
use serde_json::Value;

use super::columns::{self, CONTAINERS, IMAGES, SELECTOR, counted};
use super::{borrow_labels, check_counts, check_lasting, check_own_selector, not_negative, number, old};
use crate::declared::{AGE, Declared, NAME, Shown, column};
use crate::pods::template;

const DESIRED: Shown = column("Desired", |set| number(&set["spec"]["replicas"]).into()).of_type("integer");
const CURRENT: Shown = column("Current", |set| counted(set, "replicas")).of_type("integer");
const READY: Shown = column("Ready", |set| counted(set, "readyReplicas")).of_type("integer");
const PARTS: [&str; 3] = ["fullyLabeledReplicas", "readyReplicas", "availableReplicas"];

pub(crate) static REPLICA_SET: Declared = Declared {
    default,
    gated: &[("DeploymentReplicaSetTerminatingReplicas", "status.terminatingReplicas")],
    template: Some("spec.template"),
    validate: |set, write| match write.subresource {
        "status" => check_counts(set, old(write), &PARTS),
        _ => validate(set, write),
    },
    generation: &["spec"],
    columns: &[NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES, SELECTOR],
    ..Declared::PLAIN
};

pub(crate) static REPLICATION_CONTROLLER: Declared = Declared {
    default: default_controller,
    template: Some("spec.template"),
    validate: |controller, write| match write.subresource {
        "status" => check_counts(controller, old(write), &PARTS),
        _ => validate_controller(controller, write),
    },
    generation: &["spec"],
    selected,
    columns: &[
        NAME,
        DESIRED,
        CURRENT,
        READY,
        AGE,
        CONTAINERS,
        IMAGES,
        column("Selector", |controller| columns::labels(&controller["spec"]["selector"])).wide(),
    ],
    ..Declared::PLAIN
};

/// This and the next are also what a Deployment has of a ReplicaSet.
pub(super) fn default(set: &mut Value) {
    let spec = set.at("spec");
    spec.or_set("replicas", 1);
    template::default(spec.at("template"));
}

pub(super) fn validate(set: &At, write: Write) {
    let spec = set.field("spec");
    not_negative(&spec, &["replicas", "minReadySeconds"]);
    if check_own_selector(&spec) {
        check_lasting(&spec.field("template"));
        template::validate(&spec.field("template"), &old(write)["spec"]["template"]);
    }
    match write.old {
        Some(old) => spec.field("selector").immutable(&old["spec"]["selector"]),
        None => template::warn_of_name(set),
    }
}

fn default_controller(controller: &mut Value) {
    borrow_labels(controller);
    let spec = controller.at("spec");
    spec.or_set("replicas", 1);
    spec.get_mut("template").into_iter().for_each(template::default);
    if spec["selector"].is_null() {
        spec.put("selector", spec["template"]["metadata"]["labels"].clone());
    }
}

fn validate_controller(controller: &At, write: Write) {
    let spec = controller.field("spec");
    let template = spec.field("template");
    not_negative(&spec, &["replicas", "minReadySeconds"]);
    spec.field("selector").require();
    if template.require() {
        let labels = template.field("metadata").field("labels");
        let is_selected = LabelSelector::of_labels(&spec["selector"]).matches(&labels);
        labels.check(is_selected, "`selector` does not match template `labels`");
        check_lasting(&template);
        template::validate(&template, &old(write)["spec"]["template"]);
    }
    if write.old.is_none() {
        template::warn_of_name(controller);
    }
}

fn selected(set: &Value, field: &str) -> Option<String> {
    (field == "status.replicas").then(|| number(&set["status"]["replicas"]).to_string())
}
