//! Makes one pod of a workload's template, as its controller would make the first.
//!
//! The workload has passed the field check, so its values have the right types.

use std::collections::BTreeMap;

use minke_model::{At, Json};
use serde_json::{Value, json};

use super::exported::{pointer, strip_object};
use super::kinds::Kind;
use crate::fields::Struct;
use crate::validation::Checks;

/// The name of the pod of a workload called `name`.
pub(super) fn pod_name(kind: &Kind, workload: &Value, name: &str) -> String {
    if kind.fields == Struct::StatefulSet { format!("{name}-{}", first_ordinal(workload)) } else { name.into() }
}

/// The pod, as yet unnamed, from the template at `path`. Adds a note for each thing that differs from a cluster.
pub(super) fn make_pod(kind: &Kind, path: &str, workload: &Value, notes: &mut Vec<String>, at: &At) -> Option<Value> {
    let Some(mut pod) = workload.pointer(&pointer(path)).filter(|template| template["spec"].is_object()).cloned()
    else {
        at.field(path).field("spec").wrong("is required");
        return None;
    };
    strip_object(&mut pod);
    let name = workload["metadata"]["name"].as_str().unwrap_or_default();
    let spec = workload.pointer(&pointer(path.trim_end_matches(".template"))).unwrap_or(workload);
    let template_at = at.field(path);
    let policy_at = template_at.field("spec.restartPolicy");
    let policy = pod["spec"]["restartPolicy"].as_str().filter(|policy| !policy.is_empty()).unwrap_or("Always");
    match kind.fields {
        Struct::PodTemplate => {}
        Struct::Job | Struct::CronJob => {
            if policy == "Always" {
                policy_at.wrong(format_args!("must be OnFailure or Never in a {}", kind.name));
            }
            add_job_identity(&mut pod, name, spec);
        }
        _ => {
            if policy != "Always" {
                policy_at.wrong(format_args!("must be Always in a {}", kind.name));
            }
            check_selector(&spec["selector"], &pod["metadata"]["labels"], kind, &template_at.field("metadata.labels"));
        }
    }
    if kind.fields == Struct::StatefulSet {
        add_stateful_identity(&mut pod, &pod_name(kind, workload, name), workload);
        add_claims(&mut pod, spec, notes, at);
    }
    Some(pod)
}

fn check_selector(selector: &Value, labels: &Value, kind: &Kind, at: &At) {
    let wanted = if kind.fields == Struct::ReplicationController { selector } else { &selector["matchLabels"] };
    for (key, value) in wanted.entries().filter(|(key, value)| labels[key] != **value) {
        at.entry(key, value).wrong(format_args!("must be {value} to match spec.selector"));
    }
}

fn add_job_identity(pod: &mut Value, name: &str, job: &Value) {
    for label in ["job-name", "batch.kubernetes.io/job-name"] {
        pod["metadata"]["labels"][label] = name.into();
    }
    // With one pod, the job's deadline is the pod's.
    let deadlines = [job, &pod["spec"]].map(|spec| spec["activeDeadlineSeconds"].as_i64());
    if let Some(seconds) = deadlines.into_iter().flatten().min() {
        pod["spec"]["activeDeadlineSeconds"] = seconds.into();
    }
    if job["completionMode"] != "Indexed" {
        return;
    }
    for map in ["labels", "annotations"] {
        pod["metadata"][map]["batch.kubernetes.io/job-completion-index"] = "0".into();
    }
    pod["spec"]["hostname"] = format!("{name}-0").into();
    for list in ["initContainers", "containers"] {
        for container in pod["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            if !container["env"].items().iter().any(|variable| variable["name"] == "JOB_COMPLETION_INDEX") {
                container.at("env").push(json!({"name": "JOB_COMPLETION_INDEX", "value": "0"}));
            }
        }
    }
}

fn first_ordinal(set: &Value) -> i64 {
    set["spec"]["ordinals"]["start"].as_i64().unwrap_or(0)
}

fn add_stateful_identity(pod: &mut Value, name: &str, set: &Value) {
    pod["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = name.into();
    pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"] = first_ordinal(set).to_string().into();
    pod["spec"]["hostname"] = name.into();
    pod["spec"]["subdomain"] = set["spec"]["serviceName"].clone();
}

/// A claim replaces the template's volume of the same name.
fn add_claims(pod: &mut Value, set: &Value, notes: &mut Vec<String>, at: &At) {
    let volumes = &mut pod["spec"]["volumes"];
    let names = volumes.items().iter().map(|volume| volume["name"].to_string());
    let written: BTreeMap<_, usize> = names.zip(0..).collect();
    for claim in at.field("spec").holding(set).each("volumeClaimTemplates") {
        let name = &claim["metadata"]["name"];
        if !name.is_string() {
            claim.field("metadata.name").wrong("is required");
            continue;
        }
        let volume = json!({"name": name, "emptyDir": {}});
        match written.get(&name.to_string()) {
            Some(index) => volumes[index] = volume,
            None => volumes.push(volume),
        }
        notes.push(format!("the volume claim {name} becomes an emptyDir: its data is lost when the pod ends"));
    }
}
