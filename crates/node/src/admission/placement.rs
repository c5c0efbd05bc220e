//! Whether a pod belongs on this node, by the node's labels and taints.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, Pod, Taint};
use minke_schema::QosClass;

use super::{Rejection, reject};
use crate::is_static;
use crate::pod::{PodExt, given};

/// What a node's object says of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
}

impl Placement {
    pub fn suits(&self, pod: &Pod) -> bool {
        self.check(pod).is_ok()
    }

    pub(crate) fn check(&self, pod: &Pod) -> Result<(), Rejection> {
        let fails = |reason: &str, text: &str| reject(reason, format!("Predicate {reason} failed: node(s) {text}"));
        let spec = pod.spec();
        let affinity = spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
        let required = affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref());
        if spec.node_selector.iter().flatten().any(|(key, value)| self.labels.get(key) != Some(value))
            || required.is_some_and(|selector| !selector.node_selector_terms.iter().any(|term| self.meets(term)))
        {
            return fails("NodeAffinity", "didn't match Pod's node affinity/selector");
        }
        if !is_static(pod) && self.taints.iter().any(|taint| taint.effect == "NoExecute" && !tolerates(pod, taint)) {
            return fails("TaintToleration", "had taints that the pod didn't tolerate");
        }
        Ok(())
    }

    /// A term that asks for nothing is met by no node.
    fn meets(&self, term: &NodeSelectorTerm) -> bool {
        let of_labels = term.match_expressions.iter().flatten().map(|each| (each, self.labels.get(&each.key)));
        let of_fields = term.match_fields.iter().flatten();
        let of_fields = of_fields.map(|each| (each, (each.key == "metadata.name").then_some(&self.name)));
        let mut all = of_labels.chain(of_fields).peekable();
        all.peek().is_some() && all.all(|(requirement, value)| holds(requirement, value))
    }
}

fn holds(requirement: &NodeSelectorRequirement, value: Option<&String>) -> bool {
    let listed = requirement.values.as_deref().unwrap_or_default();
    let order = || Some(value?.parse::<i64>().ok()?.cmp(&listed.first()?.parse().ok()?));
    match requirement.operator.as_str() {
        "In" => value.is_some_and(|value| listed.contains(value)),
        "NotIn" => value.is_none_or(|value| !listed.contains(value)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => order().is_some_and(|order| order.is_gt()),
        "Lt" => order().is_some_and(|order| order.is_lt()),
        _ => false,
    }
}

fn tolerates(pod: &Pod, taint: &Taint) -> bool {
    pod.spec().tolerations.iter().flatten().any(|toleration| {
        given(&toleration.effect).is_none_or(|effect| effect == taint.effect)
            && given(&toleration.key).is_none_or(|key| key == taint.key)
            && match given(&toleration.operator) {
                None | Some("Equal") => given(&toleration.value) == given(&taint.value),
                Some(operator) => operator == "Exists",
            }
    })
}

/// Whether it is admitted while the node is short of memory.
pub(super) fn bears_low_memory(pod: &Pod) -> bool {
    let taint =
        Taint { key: "node.kubernetes.io/memory-pressure".into(), effect: "NoSchedule".into(), ..Taint::default() };
    QosClass::of(pod.spec()) != QosClass::BestEffort || tolerates(pod, &taint)
}
