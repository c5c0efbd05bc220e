//! Tells from `apiVersion` and `kind` what to do with an object.

use minke_model::{At, FaultKind};
use serde_json::Value;

use crate::fields::{Struct, describe};
use crate::spelling::nearest;
use crate::validation::Checks;

/// A kind that minke reads.
pub(super) struct Kind {
    pub(super) name: &'static str,
    api_version: &'static str,
    pub(super) fields: Struct,
    /// For a workload, the path of its pod template.
    pub(super) template: Option<&'static str>,
}

const fn kind(name: &'static str, api_version: &'static str, fields: Struct, template: Option<&'static str>) -> Kind {
    Kind { name, api_version, fields, template }
}

static KINDS: [Kind; 11] = [
    kind("Pod", "v1", Struct::Pod, None),
    kind("ConfigMap", "v1", Struct::ConfigMap, None),
    kind("Secret", "v1", Struct::Secret, None),
    kind("PodTemplate", "v1", Struct::PodTemplate, Some("template")),
    kind("ReplicationController", "v1", Struct::ReplicationController, Some("spec.template")),
    kind("Deployment", "apps/v1", Struct::Deployment, Some("spec.template")),
    kind("ReplicaSet", "apps/v1", Struct::ReplicaSet, Some("spec.template")),
    kind("StatefulSet", "apps/v1", Struct::StatefulSet, Some("spec.template")),
    kind("DaemonSet", "apps/v1", Struct::DaemonSet, Some("spec.template")),
    kind("Job", "batch/v1", Struct::Job, Some("spec.template")),
    kind("CronJob", "batch/v1", Struct::CronJob, Some("spec.jobTemplate.spec.template")),
];

pub(super) enum Treatment {
    Read(&'static Kind),
    /// Read its `items`, which are of this kind unless they say otherwise.
    List(String),
    /// Leave out an object of this kind.
    Skip(String),
}

/// `None` comes with an error.
pub(super) fn classify(object: &Value, at: &At) -> Option<Treatment> {
    if !object.is_object() {
        let advice =
            if object.is_array() { "; separate objects with `---`, or make them the items of a List" } else { "" };
        at.wrong(format_args!("expected an object with apiVersion and kind, found {}{advice}", describe(object)));
        return None;
    }
    let (api_version, name) = (type_field(object, "apiVersion", at), type_field(object, "kind", at)?);
    if let Some(item_kind) = name.strip_suffix("List").filter(|kind| kind.is_empty() || object.get("items").is_some()) {
        return Some(Treatment::List(item_kind.into()));
    }
    // A group with a domain is somebody else's, and may well have a Job or a StatefulSet of its own.
    if api_version.and_then(|text| text.split_once('/')).is_some_and(|(group, _)| is_foreign(group)) {
        return Some(Treatment::Skip(name.into()));
    }
    if let Some(kind) = KINDS.iter().find(|kind| kind.name == name) {
        if let Some(wrong) = api_version.filter(|given| *given != kind.api_version) {
            at.field("apiVersion").wrong(format_args!("a {name} has apiVersion {}, not {wrong:?}", kind.api_version));
        }
        return Some(Treatment::Read(kind));
    }
    match nearest(name, KINDS.iter().map(|kind| kind.name).chain(["List"])) {
        Some(meant) => at.field("kind").wrong(format_args!("unknown kind {name:?}; did you mean {meant:?}?")),
        None if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => return Some(Treatment::Skip(name.into())),
        None => at.field("kind").wrong(format_args!("unknown kind {name:?}; a kind has only ASCII letters and digits")),
    }
    None
}

fn is_foreign(group: &str) -> bool {
    group.contains('.') && !matches!(group, "core.k8s.io" | "apps.k8s.io" | "batch.k8s.io")
}

fn type_field<'v>(object: &'v Value, name: &str, at: &At) -> Option<&'v str> {
    let keys = object.as_object().into_iter().flat_map(|object| object.keys());
    match &object[name] {
        Value::String(text) if !text.is_empty() => return Some(text),
        Value::Null | Value::String(_) => {
            match keys.filter(|key| *key != name).find(|key| nearest(key, [name]).is_some()) {
                Some(key) => {
                    at.field(key).raise(FaultKind::NotFound, format_args!("unknown field; did you mean {name:?}?"))
                }
                None => at.field(name).wrong("is required in every Kubernetes object"),
            }
        }
        other => at.field(name).wrong(format_args!("expected a string, found {}", describe(other))),
    }
    None
}
