//! Selectors, affinity, tolerations and the other fields that say where a pod may run.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{
    NodeAffinity, NodeSelectorTerm, PodAffinityTerm, PodSpec, Toleration, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::metadata::labels;
use super::rules::POSITIVE;
use crate::field_path::At;
use minke_model::formats::{dns_label, dns_subdomain, label_value, qualified_name};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const LABEL_OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];
const NODE_OPERATORS: [&str; 6] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];

pub(super) fn scheduling(spec: &PodSpec, at: &At) {
    labels("nodeSelector", &spec.node_selector, at);
    at.optional_text("priorityClassName", &spec.priority_class_name, dns_subdomain);
    at.choice("preemptionPolicy", &spec.preemption_policy, &["PreemptLowerPriority", "Never"]);
    at.each("tolerations", &spec.tolerations).for_each(|(each, at)| toleration(each, &at));
    let mut gates = BTreeSet::new();
    for (gate, at) in at.each("schedulingGates", &spec.scheduling_gates) {
        at.text("name", &gate.name, qualified_name);
        at.unique("name", &gate.name, &mut gates);
    }
    for (spread, at) in at.each("topologySpreadConstraints", &spec.topology_spread_constraints) {
        at.number("maxSkew", Some(spread.max_skew), POSITIVE);
        at.number("minDomains", spread.min_domains, POSITIVE);
        at.text("topologyKey", &spread.topology_key, qualified_name);
        at.choice("whenUnsatisfiable", &spread.when_unsatisfiable, &["DoNotSchedule", "ScheduleAnyway"]);
        at.choice("nodeAffinityPolicy", &spread.node_affinity_policy, &["Honor", "Ignore"]);
        at.choice("nodeTaintsPolicy", &spread.node_taints_policy, &["Honor", "Ignore"]);
        label_selector("labelSelector", &spread.label_selector, &at);
    }

    let Some((affinity, at)) = at.set("affinity", &spec.affinity) else { return };
    if let Some((nodes, at)) = at.set("nodeAffinity", &affinity.node_affinity) {
        node_affinity(nodes, &at);
    }
    if let Some((near, at)) = at.set("podAffinity", &affinity.pod_affinity) {
        let required = &near.required_during_scheduling_ignored_during_execution;
        pod_affinity(required, &near.preferred_during_scheduling_ignored_during_execution, &at);
    }
    if let Some((apart, at)) = at.set("podAntiAffinity", &affinity.pod_anti_affinity) {
        let required = &apart.required_during_scheduling_ignored_during_execution;
        pod_affinity(required, &apart.preferred_during_scheduling_ignored_during_execution, &at);
    }
}

fn toleration(toleration: &Toleration, at: &At) {
    let [key, value] = [&toleration.key, &toleration.value].map(|text| text.clone().filter(|text| !text.is_empty()));
    at.optional_text("key", &key, qualified_name);
    at.optional_text("value", &value, label_value);
    at.choice("operator", &toleration.operator, &["", "Equal", "Exists"]);
    at.choice("effect", &toleration.effect, &["", "NoSchedule", "PreferNoSchedule", "NoExecute"]);
    if toleration.operator.as_deref() == Some("Exists") {
        at.field("value").require(value.is_none(), "must be empty when operator is Exists");
    } else {
        at.field("operator").require(key.is_some(), "must be Exists when there is no key");
    }
    let evicts = toleration.effect.as_deref() == Some("NoExecute");
    at.field("tolerationSeconds")
        .require(evicts || toleration.toleration_seconds.is_none(), "needs the effect NoExecute");
}

fn node_affinity(affinity: &NodeAffinity, at: &At) {
    if let Some((selector, at)) = at.set(REQUIRED, &affinity.required_during_scheduling_ignored_during_execution) {
        at.field("nodeSelectorTerms").require(!selector.node_selector_terms.is_empty(), "needs at least one term");
        at.each_of("nodeSelectorTerms", &selector.node_selector_terms).for_each(|(term, at)| node_term(term, &at));
    }
    for (term, at) in at.each(PREFERRED, &affinity.preferred_during_scheduling_ignored_during_execution) {
        at.number("weight", Some(term.weight), 1..=100);
        node_term(&term.preference, &at.field("preference"));
    }
}

fn node_term(term: &NodeSelectorTerm, at: &At) {
    for (each, at) in at.each("matchExpressions", &term.match_expressions) {
        expression(&each.key, &each.operator, &each.values, &NODE_OPERATORS, &at);
    }
    for (each, at) in at.each("matchFields", &term.match_fields) {
        at.choice("key", &each.key, &["metadata.name"]);
        at.choice("operator", &each.operator, &["In", "NotIn"]);
        at.field("values").require(each.values.iter().flatten().count() == 1, "needs exactly one value");
    }
}

fn pod_affinity(required: &Option<Vec<PodAffinityTerm>>, preferred: &Option<Vec<WeightedPodAffinityTerm>>, at: &At) {
    at.each(REQUIRED, required).for_each(|(term, at)| pod_term(term, &at));
    for (term, at) in at.each(PREFERRED, preferred) {
        at.number("weight", Some(term.weight), 1..=100);
        pod_term(&term.pod_affinity_term, &at.field("podAffinityTerm"));
    }
}

fn pod_term(term: &PodAffinityTerm, at: &At) {
    at.text("topologyKey", &term.topology_key, qualified_name);
    label_selector("labelSelector", &term.label_selector, at);
    label_selector("namespaceSelector", &term.namespace_selector, at);
    at.each("namespaces", &term.namespaces).for_each(|(name, at)| at.conforms(name, dns_label));
}

fn label_selector(name: &str, selector: &Option<LabelSelector>, at: &At) {
    let Some((selector, at)) = at.set(name, selector) else { return };
    labels("matchLabels", &selector.match_labels, &at);
    for (each, at) in at.each("matchExpressions", &selector.match_expressions) {
        expression(&each.key, &each.operator, &each.values, &LABEL_OPERATORS, &at);
    }
}

fn expression(key: &str, operator: &String, values: &Option<Vec<String>>, operators: &[&str], at: &At) {
    at.text("key", key, qualified_name);
    at.choice("operator", operator, operators);
    let needed = match (operator.as_str(), values.iter().flatten().count()) {
        ("In" | "NotIn", 0) => "at least one value",
        ("Exists" | "DoesNotExist", 1..) => "no values",
        ("Gt" | "Lt", 0 | 2..) => "exactly one value",
        _ => return,
    };
    at.field("values").error(format_args!("the operator {operator} takes {needed}"));
}
