//! The v1 view of an autoscaler. It has fields only for CPU, and carries the rest as JSON in annotations.

use std::borrow::Cow;

use minke_fields::{Struct, normalize};
use minke_model::{Json, Write};
use serde_json::{Value, json};

use super::{COLUMNS, SOURCES, USUAL_CPU_PERCENT, cpu_metric, validation};
use crate::declared::Declared;
use crate::edits;

const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
const CURRENT_METRICS: &str = "autoscaling.alpha.kubernetes.io/current-metrics";
const CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";
const TARGET_CPU: &str = "targetCPUUtilizationPercentage";
const CURRENT_CPU: &str = "currentCPUUtilizationPercentage";

pub(crate) static V1: Declared = Declared {
    default: |scaler| {
        scaler.at("spec").or_set("minReplicas", 1);
        if scaler["metadata"]["annotations"][METRICS].is_null() {
            scaler.at("spec").or_set(TARGET_CPU, USUAL_CPU_PERCENT);
        }
    },
    prepare,
    validate: |scaler, write| validation::validate(&scaler.holding(&as_v2(scaler)), write),
    to_served,
    to_stored,
    columns: COLUMNS,
    ..Declared::PLAIN
};

/// The annotations count as part of the spec or of the status, and so cannot be changed with the other.
fn prepare(scaler: &mut Value, write: Write) {
    let fixed = if write.subresource == "status" { [METRICS, BEHAVIOR] } else { [CURRENT_METRICS, CONDITIONS] };
    let old = &write.old.unwrap_or_default()["metadata"]["annotations"];
    if fixed.iter().any(|key| old[key] != scaler["metadata"]["annotations"][key]) {
        edits::restore(scaler.at("metadata").at("annotations"), old, &fixed);
    }
    if write.old.is_none() {
        scaler.put("status", json!({"currentReplicas": 0, "desiredReplicas": 0}));
    }
}

pub(super) fn as_v2(scaler: &Value) -> Cow<'_, Value> {
    let mut scaler = Cow::Borrowed(scaler);
    if scaler["apiVersion"] == "autoscaling/v1" {
        to_stored(scaler.to_mut());
    }
    scaler
}

/// Takes out the metrics, the behavior, the current metrics and the conditions. What is not JSON reads as null.
pub(super) fn take_annotations(scaler: &mut Value) -> [Value; 4] {
    let mut annotations = scaler.at("metadata").remove("annotations");
    let taken = [METRICS, BEHAVIOR, CURRENT_METRICS, CONDITIONS].map(|key| annotations.remove(key));
    if annotations.entries().next().is_some() {
        scaler.at("metadata").put("annotations", annotations);
    }
    taken.map(|text| serde_json::from_str(text.text()).unwrap_or_default())
}

fn to_served(scaler: &mut Value) {
    let (metrics, current) = (scaler.at("spec").remove("metrics"), scaler.at("status").remove("currentMetrics"));
    let percent = |metric: &Value, side: &str| {
        let resource = Some(&metric["resource"]).filter(|resource| resource["name"] == "cpu");
        resource.and_then(|resource| resource[side]["averageUtilization"].as_i64())
    };
    scaler.at("spec").put(TARGET_CPU, metrics.items().iter().find_map(|metric| percent(metric, "target")).into());
    scaler.at("status").put(CURRENT_CPU, current.items().iter().find_map(|metric| percent(metric, "current")).into());
    scaler.at("status").or_set("currentReplicas", 0);

    let others = metrics.items().iter().filter(|metric| percent(metric, "target").is_none());
    let carried = [
        (METRICS, others.map(|metric| flattened(metric, "target")).collect()),
        (BEHAVIOR, recased(&scaler.at("spec").remove("behavior"), char::to_ascii_uppercase, 4)),
        (CURRENT_METRICS, current.items().iter().map(|metric| flattened(metric, "current")).collect()),
        (CONDITIONS, scaler.at("status").remove("conditions")),
    ];
    for (key, value) in carried.into_iter().filter(|(_, value)| value.is_object() || !value.items().is_empty()) {
        scaler.at("metadata").at("annotations").put(key, value.to_string().into());
    }
}

fn to_stored(scaler: &mut Value) {
    let [metrics, behavior, current, conditions] = take_annotations(scaler);
    let all = |list: &Value, side| list.items().iter().map(|metric| nested(metric, side)).collect();

    let spec = scaler.at("spec");
    spec.put("metrics", checked("spec", "metrics", all(&metrics, "target")));
    spec.put("behavior", checked("spec", "behavior", recased(&behavior, char::to_ascii_lowercase, 4)));
    if let Some(percent) = spec.remove(TARGET_CPU).as_i64() {
        spec.at("metrics").push(cpu_metric(percent));
    }

    let status = scaler.at("status");
    status.put("conditions", checked("status", "conditions", conditions));
    *status.at("currentMetrics") = checked("status", "currentMetrics", all(&current, "current"));
    if let Some(percent) = status.remove(CURRENT_CPU).as_i64() {
        let cpu = json!({"name": "cpu", "current": {"averageUtilization": percent}});
        status.or_set("currentMetrics", json!([{"type": "Resource", "resource": cpu}]));
    }
    if status["currentReplicas"] == 0 {
        status.remove("currentReplicas");
    }
    super::default(scaler);
}

/// A field of v2 in normal form. An annotation can hold anything, so this is null if the value does not fit.
fn checked(part: &str, field: &str, value: Value) -> Value {
    let mut scaler = json!({part: {field: value}});
    let form = Struct::of("autoscaling/v2", "HorizontalPodAutoscaler");
    let fits = form.is_some_and(|form| normalize(form, &mut scaler).is_ok());
    if fits { scaler.at(part).remove(field) } else { Value::Null }
}

/// The dotted path of each field of a metric's source in v2, and its name in v1. `side` is `target` or `current`.
fn names(source: &str, side: &str) -> [(String, String); 8] {
    let average = if source == "object" { "averageValue".into() } else { format!("{side}AverageValue") };
    [
        ("name".into(), "name".into()),
        ("container".into(), "container".into()),
        ("describedObject".into(), "target".into()),
        ("metric.name".into(), "metricName".into()),
        ("metric.selector".into(), if source == "external" { "metricSelector" } else { "selector" }.into()),
        (format!("{side}.value"), format!("{side}Value")),
        (format!("{side}.averageValue"), average),
        (format!("{side}.averageUtilization"), format!("{side}AverageUtilization")),
    ]
}

fn flattened(metric: &Value, side: &str) -> Value {
    let mut flat = json!({"type": metric["type"]});
    for (_, source) in SOURCES.iter().filter(|(_, source)| metric[source].is_object()) {
        for (path, name) in names(source, side) {
            flat.at(source).put(&name, edits::below(&metric[source], &path).clone());
        }
    }
    flat
}

fn nested(flat: &Value, side: &str) -> Value {
    let mut metric = json!({"type": flat["type"]});
    for (_, name) in SOURCES.iter().filter(|(_, name)| flat[name].is_object()) {
        let source = metric.at(name);
        for (path, field) in names(name, side).iter().filter(|(_, field)| !flat[name][field].is_null()) {
            *path.split('.').fold(&mut *source, |parent, step| parent.at(step)) = flat[name][field].clone();
        }
        let amounts = source.at(side);
        let kinds = [("averageUtilization", "Utilization"), ("averageValue", "AverageValue"), ("value", "Value")];
        let Some((used, kind)) = kinds.into_iter().find(|(field, _)| !amounts[field].is_null()) else { continue };
        // v1 has to write some amounts, and makes them 0 where they are not meant.
        amounts.as_object_mut().into_iter().for_each(|all| all.retain(|field, amount| field == used || amount != "0"));
        if side == "target" {
            amounts.put("type", kind.into());
        }
    }
    metric
}

/// With the first letter of every field's name changed, down to a depth. In the annotation they are capitals.
fn recased(value: &Value, change: fn(&char) -> char, depth: u8) -> Value {
    let rename =
        |name: &str| name.chars().take(1).map(|first| change(&first)).chain(name.chars().skip(1)).collect::<String>();
    match (value, depth.checked_sub(1)) {
        (Value::Object(_), Some(depth)) => {
            value.entries().map(|(name, field)| (rename(name), recased(field, change, depth))).collect()
        }
        (Value::Array(items), Some(depth)) => items.iter().map(|item| recased(item, change, depth)).collect(),
        _ => value.clone(),
    }
}
