//! HorizontalPodAutoscalers. They are stored and checked as v2, and `v1` is a view.

mod v1;
mod validation;

use minke_model::{Json, Write};
use serde_json::{Value, json};

use crate::cells::{self, NONE, UNKNOWN, UNSET};
use crate::declared::{AGE, Declared, NAME, Shown, column};
use crate::edits;
pub(crate) use v1::V1;

/// Each type of metric, and the field that describes it.
const SOURCES: [(&str, &str); 5] = [
    ("Object", "object"),
    ("External", "external"),
    ("Pods", "pods"),
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
];

const USUAL_CPU_PERCENT: i64 = 80;

pub(crate) static V2: Declared = Declared {
    default,
    gated: &[
        ("HPAConfigurableTolerance", "spec.behavior.scaleUp.tolerance"),
        ("HPAConfigurableTolerance", "spec.behavior.scaleDown.tolerance"),
    ],
    prepare,
    validate: validation::validate,
    columns: COLUMNS,
    ..Declared::PLAIN
};

const COLUMNS: &[Shown] = &[
    NAME,
    column("Reference", |scaler| {
        let target = &scaler["spec"]["scaleTargetRef"];
        format!("{}/{}", target["kind"].text(), target["name"].text()).into()
    }),
    column("Targets", |scaler| targets(&v1::as_v2(scaler))),
    column("MinPods", |scaler| cells::or(&scaler["spec"]["minReplicas"], UNSET)),
    column("MaxPods", |scaler| scaler["spec"]["maxReplicas"].clone()),
    column("Replicas", |scaler| scaler["status"]["currentReplicas"].as_i64().unwrap_or_default().into()),
    AGE,
];

fn default(scaler: &mut Value) {
    let spec = scaler.at("spec");
    spec.or_set("minReplicas", 1);
    spec.or_set("metrics", vec![cpu_metric(USUAL_CPU_PERCENT)]);
    edits::visit(spec, "behavior", &mut |behavior| {
        let policy = |kind, value| json!({"type": kind, "value": value, "periodSeconds": 15});
        behavior.at("scaleUp").or_set("stabilizationWindowSeconds", 0);
        behavior.at("scaleUp").or_set("policies", vec![policy("Pods", 4), policy("Percent", 100)]);
        behavior.at("scaleDown").or_set("policies", vec![policy("Percent", 100)]);
        ["scaleUp", "scaleDown"].iter().for_each(|way| _ = behavior.at(way).or_set("selectPolicy", "Max"));
    });
}

fn cpu_metric(percent: i64) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": percent});
    json!({"type": "Resource", "resource": {"name": "cpu", "target": target}})
}

fn prepare(scaler: &mut Value, write: Write) {
    v1::take_annotations(scaler);
    if write.old.is_none() {
        scaler.put("status", json!({"desiredReplicas": 0, "currentMetrics": null}));
    }
}

fn targets(scaler: &Value) -> Value {
    let metrics = scaler["spec"]["metrics"].items();
    let shown = metrics.iter().enumerate().take(2);
    let shown: Vec<_> =
        shown.map(|(index, metric)| progress(metric, &scaler["status"]["currentMetrics"][index])).collect();
    match metrics.len() {
        0 => NONE.into(),
        1 | 2 => shown.join(", ").into(),
        all => format!("{} + {} more...", shown.join(", "), all - 2).into(),
    }
}

/// Such as `cpu: 20%/80%`.
fn progress(metric: &Value, status: &Value) -> String {
    let Some((_, source)) = SOURCES.iter().find(|(kind, _)| metric["type"] == *kind) else { return UNKNOWN.into() };
    let (target, current) = (&metric[source]["target"], &status[source]["current"]);
    let name = metric[source]["name"].as_str().map(|name| format!("{name}: ")).unwrap_or_default();
    let (field, unit, ending) = match (*source, target["averageValue"].is_null()) {
        ("object" | "external", true) => ("value", "", ""),
        ("object" | "external", false) => ("averageValue", "", " (avg)"),
        (_, true) => ("averageUtilization", "%", ""),
        (_, false) => ("averageValue", "", ""),
    };
    let show = |side: &Value| side.get(field).map_or(UNKNOWN.into(), |amount| cells::plain(amount) + unit);
    format!("{name}{}/{}{ending}", show(current), show(target))
}
