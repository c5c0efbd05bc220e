//! What an autoscaler must be, in its v2 form.

use minke_model::{At, Json, Write, formats};

use super::SOURCES;
use crate::amounts;
use crate::checks::{Checks, NOT_NEGATIVE, POSITIVE, path_segment, quantity};

pub(super) fn validate(scaler: &At, write: Write) {
    if write.subresource == "status" {
        scaler.below("status.currentReplicas").within(NOT_NEGATIVE);
        return scaler.below("status.desiredReplicas").within(NOT_NEGATIVE);
    }
    let spec = scaler.field("spec");
    spec.field("minReplicas").within(POSITIVE);
    spec.field("maxReplicas").within(spec["minReplicas"].as_i64().unwrap_or(1).max(1)..=i64::MAX);
    let needs_no_pod = |metric: &serde_json::Value| matches!(metric["type"].text(), "Object" | "External");
    if spec["minReplicas"] == 0 && !spec["metrics"].items().iter().any(needs_no_pod) {
        spec.field("metrics").forbidden("scaling to zero needs an Object or an External metric");
    }
    let target = spec.field("scaleTargetRef");
    reference(&target);
    let names_group = target["apiVersion"].text().contains('/') || target["kind"] == "ReplicationController";
    target.field("apiVersion").check(names_group, "must name an API group, as in apps/v1");
    spec.each("metrics").for_each(|each| metric(&each));
    for rules in ["scaleUp", "scaleDown"].iter().filter_map(|way| spec.field("behavior").set(way)) {
        rules.field("stabilizationWindowSeconds").within(0..=3600);
        rules.field("selectPolicy").may_be_one_of(&["Disabled", "Max", "Min"]);
        for policy in rules.each("policies") {
            policy.field("type").one_of(&["Percent", "Pods"]);
            policy.field("value").within(POSITIVE);
            policy.field("periodSeconds").within(1..=1800);
        }
    }
}

fn reference(reference: &At) {
    reference.field("kind").needs(path_segment);
    reference.field("name").needs(path_segment);
    let api_version = reference.field("apiVersion");
    api_version.check(api_version.text().matches('/').count() < 2, "must be a group and a version");
}

fn metric(metric: &At) {
    metric.field("type").require();
    metric.field("type").one_of(&SOURCES.map(|(kind, _)| kind));
    let present: Vec<_> = SOURCES.iter().filter_map(|(kind, name)| Some((*kind, metric.set(name)?))).collect();
    if let Some((_, name)) = SOURCES.iter().find(|(kind, _)| metric["type"] == *kind) {
        metric.field(name).require();
    }
    present.first().inspect(|(kind, first)| source(kind, first));
    for (_, extra) in present.iter().filter(|(kind, _)| present.len() > 1 && metric["type"] != *kind) {
        extra.forbidden("only the source that the type names may be set");
    }
}

fn source(kind: &str, source: &At) {
    let target = source.field("target");
    target.field("type").require();
    let is_known = matches!(target["type"].text(), "Utilization" | "Value" | "AverageValue");
    target.field("type").check(is_known, "must be Utilization, Value or AverageValue");
    for amount in ["value", "averageValue"].iter().filter_map(|name| target.set(name)) {
        amount.check(quantity(&amount).milli_value() > 0, "must be positive");
    }
    target.field("averageUtilization").within(POSITIVE);

    // The two ways to give a target, of which the first is missed, and the second is in excess.
    let (missed, excess) = match kind {
        "Resource" | "ContainerResource" => ("averageUtilization", "averageValue"),
        "Pods" => ("averageValue", "averageValue"),
        _ => ("averageValue", "value"),
    };
    match (target.set(missed), target.set(excess)) {
        (None, None) => target.field(missed).required("a metric needs a target"),
        (Some(_), Some(both)) if !matches!(kind, "Pods" | "Object") => {
            both.forbidden(format_args!("excludes {missed}"))
        }
        _ => {}
    }
    match kind {
        "Resource" => _ = source.field("name").require(),
        "ContainerResource" => {
            source.field("name").needs(amounts::container_resource);
            source.field("container").needs(formats::dns_label);
        }
        _ => source.below("metric.name").needs(path_segment),
    }
    source.set("describedObject").inspect(reference);
}
