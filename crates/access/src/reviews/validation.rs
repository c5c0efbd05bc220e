//! The form of the three access reviews.

use minke_model::{At, Findings, Json, Status, formats};
use serde_json::Value;

/// `namespace` is empty unless the review is a local one.
pub(super) fn access_review(review: &Value, has_subject: bool, namespace: &str) -> Result<(), Status> {
    let findings = Findings::default();
    let (metadata, spec) = (findings.at(review).field("metadata"), findings.at(review).field("spec"));
    let (resource, path) = (spec.field("resourceAttributes"), spec.field("nonResourceAttributes"));
    path.check(path.is_null() || resource.is_null(), "cannot be set beside resourceAttributes");
    resource.check(!path.is_null() || !resource.is_null(), "it or nonResourceAttributes must be set");
    if has_subject {
        let has_one = !spec["user"].text().is_empty() || !spec["groups"].items().is_empty();
        spec.field("user").check(has_one, "it or groups must be set");
    }
    for (field, is_of_labels) in [("fieldSelector", false), ("labelSelector", true)] {
        if let Some(at) = resource.set(field) {
            selector(&at, is_of_labels);
        }
    }
    let is_allowed = |field| field == "managedFields" || field == "namespace" && !namespace.is_empty();
    metadata.check(metadata.entries().all(|(field, value)| value.is_null() || is_allowed(field)), "must be empty");
    if !namespace.is_empty() {
        let asked = resource.field("namespace");
        asked.check(resource.is_null() || *asked == namespace, "must be the review's own namespace");
        path.check(path.is_null(), "cannot be set in a review for one namespace");
    }
    match &findings.take_faults()[..] {
        [] => Ok(()),
        faults => Err(Status::invalid_as("authorization.k8s.io", "", "", faults)),
    }
}

fn selector(selector: &At, is_of_labels: bool) {
    let (raw, requirements) = (selector.field("rawSelector"), selector.field("requirements"));
    match (raw.text().is_empty(), requirements.items().is_empty()) {
        (true, true) => requirements.required("it or rawSelector must be set"),
        (false, false) => raw.invalid("cannot be set beside requirements"),
        _ => {}
    }
    for requirement in selector.each("requirements") {
        let (key, values) = (requirement.field("key"), requirement.field("values"));
        if is_of_labels {
            key.conforms(formats::qualified_name);
            let labels = requirement.each("values").filter(|value| !value.text().is_empty());
            labels.for_each(|value| value.conforms(formats::label_value));
        } else {
            key.require();
        }
        // An operator that is not known may be a newer client's.
        match (requirement["operator"].text(), values.items().is_empty()) {
            ("In" | "NotIn", true) => values.required("the operator needs values"),
            ("Exists" | "DoesNotExist", false) => values.forbidden("the operator takes no values"),
            _ => {}
        }
    }
}
