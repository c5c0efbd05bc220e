//! A node gets no pods until it is ready, and keeps them through a short outage.

use minke_model::Json;
use serde_json::{Value, json};

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const TOLERATED_SECONDS: i64 = 300;

pub(crate) fn tolerate_outages(spec: &mut Value) {
    for key in [NOT_READY, UNREACHABLE] {
        let speaks_of_it = |toleration: &Value| {
            ["", key].contains(&toleration["key"].text()) && ["", "NoExecute"].contains(&toleration["effect"].text())
        };
        if !spec["tolerations"].items().iter().any(speaks_of_it) {
            spec.at("tolerations").push(
                json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": TOLERATED_SECONDS}),
            );
        }
    }
}

pub(crate) fn mark_not_ready(spec: &mut Value) {
    if !spec["taints"].items().iter().any(|taint| taint["key"] == NOT_READY && taint["effect"] == "NoSchedule") {
        spec.at("taints").push(json!({"key": NOT_READY, "effect": "NoSchedule"}));
    }
}
