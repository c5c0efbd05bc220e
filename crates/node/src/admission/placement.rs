//! Whether a pod belongs on this node, by the node's labels and taints.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Pod, Taint};
use minke_model::placement;
use minke_schema::{QosClass, pod_requests};
use serde_json::json;

use super::{Rejection, reject};
use crate::is_static;
use crate::pod::PodExt;

/// What a node's object says of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// Of the resources that have a domain in their names.
    pub capacity: BTreeMap<String, i64>,
}

impl Placement {
    pub fn suits(&self, pod: &Pod) -> bool {
        let is_listed =
            |name: &str, amount| !name.contains('/') || self.capacity.get(name).is_some_and(|all| *all >= amount);
        self.check(pod).is_ok() && pod_requests(pod.spec()).iter().all(|(name, amount)| is_listed(name, amount.value()))
    }

    pub(crate) fn check(&self, pod: &Pod) -> Result<(), Rejection> {
        let fails = |reason: &str, text: &str| reject(reason, format!("Predicate {reason} failed: node(s) {text}"));
        let spec = pod.spec();
        let affinity = spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
        if !placement::selects(&json!(spec.node_selector), &json!(affinity), &self.name, &json!(self.labels)) {
            return fails("NodeAffinity", "didn't match Pod's node affinity/selector");
        }
        if !is_static(pod) && self.taints.iter().any(|taint| taint.effect == "NoExecute" && !tolerates(pod, taint)) {
            return fails("TaintToleration", "had taints that the pod didn't tolerate");
        }
        Ok(())
    }
}

fn tolerates(pod: &Pod, taint: &Taint) -> bool {
    placement::toleration(&json!(pod.spec().tolerations), &json!(taint)).is_some()
}

/// Whether it is admitted while the node is short of memory.
pub(super) fn bears_low_memory(pod: &Pod) -> bool {
    let taint =
        Taint { key: "node.kubernetes.io/memory-pressure".into(), effect: "NoSchedule".into(), ..Taint::default() };
    QosClass::of(pod.spec()) != QosClass::BestEffort || tolerates(pod, &taint)
}
