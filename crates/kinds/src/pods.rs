//! Pods. What a new one must be is in `minke_schema`, which files share.

mod columns;
mod resize;
mod status;
pub(crate) mod template;
mod update;
mod warnings;

use minke_model::pod::is_finished;
use minke_model::{At, Json, Write, time};
use minke_schema::{QosClass, defaults, validation};
use serde_json::{Value, json};

pub(crate) use update::free_placement;

use crate::checks::label_value_or_empty;
use crate::declared::Declared;

pub(crate) static POD: Declared = Declared {
    default: |pod| {
        defaults::pod(pod);
        template::default_claims(pod);
        pod.get_mut("status").into_iter().for_each(status::default);
    },
    template: Some(""),
    prepare,
    validate,
    generation: &["spec"],
    returns_deleted: true,
    grace,
    selected,
    columns: columns::COLUMNS,
    ..Declared::PLAIN
};

fn prepare(pod: &mut Value, write: Write) {
    let Some(old) = write.old else { return begin(pod) };
    match write.subresource {
        "status" => status::prepare(pod, old),
        "resize" => resize::prepare(pod, old),
        "ephemeralcontainers" => {
            let mut sent = start_from(old, pod);
            pod.at("spec").put("ephemeralContainers", sent.remove("ephemeralContainers"));
        }
        _ => {}
    }
}

/// Makes it the old pod, but for who manages its fields. Returns the spec that was sent.
fn start_from(old: &Value, pod: &mut Value) -> Value {
    let mut sent = std::mem::replace(pod, old.clone());
    pod.at("metadata").put("managedFields", sent.at("metadata").remove("managedFields"));
    sent.remove("spec")
}

fn begin(pod: &mut Value) {
    pod.put("status", json!({"phase": "Pending", "qosClass": QosClass::of(&pod["spec"]).as_str()}));
    if !pod["spec"]["schedulingGates"].is_null() {
        pod.at("status").at("conditions").push(json!({
            "type": "PodScheduled", "status": "False", "lastTransitionTime": time::now(),
            "reason": "SchedulingGated", "message": "Scheduling is blocked due to non-empty scheduling gates",
        }));
    }
    defaults::app_armor_from_annotations(pod);
    select_own_labels(pod);
}

/// Each key in `matchLabelKeys` or `mismatchLabelKeys` becomes an expression, with the value that this pod has for it.
fn select_own_labels(pod: &mut Value) {
    // One that is invalid will be refused, and may be too long to copy for each key.
    let labels = pod["metadata"]["labels"].entries().filter(|(_, value)| label_value_or_empty(value.text()).is_ok());
    let labels: Value = labels.map(|(key, value)| (key, value.clone())).collect();
    let extend = |term: &mut Value| {
        for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
            for key in term[list].clone().texts().filter(|key| !labels[key].is_null()) {
                let Some(selector) = term.get_mut("labelSelector") else { return };
                selector
                    .at("matchExpressions")
                    .push(json!({"key": key, "operator": operator, "values": [labels[key]]}));
            }
        }
    };
    let spec = pod.at("spec");
    spec.items_mut("topologySpreadConstraints").iter_mut().for_each(extend);
    for kind in ["/affinity/podAffinity", "/affinity/podAntiAffinity"] {
        let Some(rules) = spec.pointer_mut(kind) else { continue };
        rules.items_mut(validation::REQUIRED).iter_mut().for_each(extend);
        rules.items_mut(validation::PREFERRED).iter_mut().for_each(|weighted| extend(weighted.at("podAffinityTerm")));
    }
}

fn validate(pod: &At, write: Write) {
    if write.subresource == "status" {
        validation::pod_annotations(pod);
    } else {
        validation::pod(pod, write.old.is_none());
        template::check_claims(pod);
    }
    let Some(old) = write.old else {
        warnings::name(pod);
        return warnings::template(pod);
    };
    update::annotations(pod, old);
    match write.subresource {
        "status" => status::validate(pod, old),
        "resize" => resize::validate(pod, old),
        "ephemeralcontainers" => update::ephemeral_containers(pod, old),
        _ => update::spec(&pod.field("spec"), &old["spec"]),
    }
}

/// Only a pod that a node may be running has anything to wait for.
fn grace(pod: &Value, asked: Option<i64>) -> Option<i64> {
    let seconds = asked.or(pod["spec"]["terminationGracePeriodSeconds"].as_i64()).unwrap_or(0);
    Some(match seconds {
        _ if pod["spec"]["nodeName"].is_null() || is_finished(pod) => 0,
        ..0 => 1,
        _ => seconds,
    })
}

fn selected(pod: &Value, field: &str) -> Option<String> {
    Some(match field.split_once('.')? {
        ("spec", name @ ("nodeName" | "restartPolicy" | "schedulerName" | "serviceAccountName")) => {
            pod["spec"][name].text().into()
        }
        ("spec", "host") => pod["spec"]["nodeName"].text().into(),
        ("spec", "hostNetwork") => (pod["spec"]["hostNetwork"] == true).to_string(),
        // Upstream takes `podIPs`, and has no text for it either.
        ("status", name @ ("phase" | "podIP" | "podIPs" | "nominatedNodeName")) => pod["status"][name].text().into(),
        _ => return None,
    })
}
