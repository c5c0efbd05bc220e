//! Whether a pod belongs on a node, by the node's labels and taints. The scheduler and the node must agree on it.

use serde_json::Value;

use crate::{Json, LabelSelector};

/// A node may give itself any label under these.
pub const OPEN_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
/// The other labels of Kubernetes' own that it may.
const OWN_LABELS: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];

/// Whether a pod's `nodeSelector` and `nodeAffinity` allow the node with this name and these labels.
pub fn selects(selector: &Value, affinity: &Value, name: &str, labels: &Value) -> bool {
    let required = &affinity["requiredDuringSchedulingIgnoredDuringExecution"];
    LabelSelector::of_labels(selector).matches(labels)
        && (required.is_null() || required["nodeSelectorTerms"].items().iter().any(|term| meets(term, name, labels)))
}

/// A term that asks for nothing is met by no node.
pub fn meets(term: &Value, name: &str, labels: &Value) -> bool {
    let [of_labels, of_fields] = ["matchExpressions", "matchFields"].map(|it| LabelSelector::of_expressions(&term[it]));
    !(of_labels.is_empty() && of_fields.is_empty())
        && of_labels.matches(labels)
        && of_fields.matches_with(|field| (field == "metadata.name").then_some(name))
}

/// Whether a node may not give itself this label, since pods may be placed by it.
pub fn is_reserved_label(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_under = |parent: &str| domain.strip_suffix(parent).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
    (is_under("kubernetes.io") || is_under("k8s.io"))
        && !OPEN_DOMAINS.into_iter().any(is_under)
        && !OWN_LABELS.contains(&key)
}

/// The first of a pod's tolerations that covers the taint.
pub fn toleration<'a>(tolerations: &'a Value, taint: &Value) -> Option<&'a Value> {
    tolerations.items().iter().find(|toleration| {
        let covers = |field: &str| ["", taint[field].text()].contains(&toleration[field].text());
        covers("effect")
            && covers("key")
            && match toleration["operator"].text() {
                "" | "Equal" => toleration["value"].text() == taint["value"].text(),
                operator => operator == "Exists",
            }
    })
}
