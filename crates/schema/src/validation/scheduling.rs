//! Affinity, tolerations and the other fields that say where a pod may run.

use std::collections::{BTreeMap, BTreeSet};

use minke_model::formats::{dns_label, dns_subdomain, qualified_name};
use minke_model::{At, FaultKind, Json};

use super::checks::{Checks, POSITIVE};
use super::labels::{label_keys, label_selector, label_value_or_empty, labels, node_selector, node_term};

/// The two sorts of terms in an affinity.
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub(super) fn scheduling(spec: &At) {
    labels(&spec.field("nodeSelector"));
    spec.field("priorityClassName").may_be(dns_subdomain);
    spec.set("preemptionPolicy").inspect(|policy| policy.needs_one_of(&["PreemptLowerPriority", "Never"]));
    tolerations(&spec.field("tolerations"));
    let mut gates = BTreeSet::new();
    for gate in spec.each("schedulingGates") {
        let name = gate.field("name").reported_at(&gate);
        name.conforms(qualified_name);
        name.unique(&mut gates);
    }
    spread(spec);

    let Some(affinity) = spec.set("affinity") else { return };
    node_selector(&affinity.field("nodeAffinity").field(REQUIRED));
    affinity.field("nodeAffinity").each(PREFERRED).for_each(|term| node_term(&term.field("preference"), false));
    for kind in ["nodeAffinity", "podAffinity", "podAntiAffinity"] {
        affinity.field(kind).each(PREFERRED).for_each(|term| term.field("weight").within(1..=100));
    }
    pod_affinity_terms(spec).for_each(|term| pod_term(&term));
}

/// The terms of a pod's affinity and anti-affinity to other pods, required and preferred.
pub fn pod_affinity_terms<'a>(spec: &At<'a>) -> impl Iterator<Item = At<'a>> + use<'a> {
    ["podAffinity", "podAntiAffinity"].map(|kind| spec.field("affinity").field(kind)).into_iter().flat_map(|rules| {
        rules.each(REQUIRED).chain(rules.each(PREFERRED).map(|weighted| weighted.field("podAffinityTerm")))
    })
}

pub fn tolerations(list: &At) {
    for (index, each) in list.value.items().iter().enumerate() {
        let toleration = list.entry(index, each);
        let (operator, effect) = (toleration.field("operator"), toleration.field("effect"));
        let value = toleration.field("value").reported_at(&operator);
        toleration.field("key").may_be(qualified_name);
        toleration.field("operator").may_be_one_of(&["Equal", "Exists"]);
        toleration.field("effect").may_be_one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        match operator.text() {
            "Exists" => value.check(value.is_null(), "must be empty when operator is Exists"),
            "Equal" | "" => value.conforms(label_value_or_empty),
            _ => {}
        }
        if toleration["key"].is_null() && operator.value != "Exists" {
            operator.wrong("must be Exists when there is no key");
        }
        if let Some(seconds) = toleration.set("tolerationSeconds").filter(|_| effect.value != "NoExecute") {
            seconds.reported_at(&effect).wrong("tolerationSeconds needs the effect NoExecute");
        }
    }
}

fn spread(spec: &At) {
    let mut earlier = BTreeMap::new();
    for rule in spec.each("topologySpreadConstraints") {
        rule.field("maxSkew").within(POSITIVE);
        rule.field("topologyKey").require();
        rule.field("whenUnsatisfiable").one_of(&["DoNotSchedule", "ScheduleAnyway"]);
        if let Some(least) = rule.set("minDomains") {
            least.within(POSITIVE);
            least.check(rule["whenUnsatisfiable"] == "DoNotSchedule", "needs `whenUnsatisfiable: DoNotSchedule`");
        }
        rule.field("nodeAffinityPolicy").may_be_one_of(&["Honor", "Ignore"]);
        rule.field("nodeTaintsPolicy").may_be_one_of(&["Honor", "Ignore"]);
        label_selector(&rule.field("labelSelector"));
        match_label_keys(&rule);
        let (key, when) = (rule.value["topologyKey"].text(), rule.value["whenUnsatisfiable"].text());
        if let Some(twin) = earlier.insert((key, when), rule.clone()) {
            let at = rule.field("topologyKey").reported_at(&twin.field("{topologyKey, whenUnsatisfiable}"));
            at.raise(FaultKind::Duplicate, format_args!("{key:?} with {when}"));
        }
    }
}

fn pod_term(term: &At) {
    let key = term.field("topologyKey");
    key.require();
    key.conforms(qualified_name);
    label_selector(&term.field("labelSelector"));
    label_selector(&term.field("namespaceSelector"));
    term.each("namespaces").for_each(|name| name.reported_at(&term.field("namespace")).conforms(dns_label));
    match_label_keys(term);
    label_keys(term, "mismatchLabelKeys");
    let mismatched: BTreeSet<_> = term["mismatchLabelKeys"].texts().collect();
    for key in term.each("matchLabelKeys") {
        key.check(!mismatched.contains(key.text()), "is in mismatchLabelKeys too");
    }
}

/// A pod's selector has been given an expression for each key, so only a second use of one is a fault.
fn match_label_keys(term: &At) {
    label_keys(term, "matchLabelKeys");
    let keys: BTreeMap<_, _> = term["matchLabelKeys"].texts().zip(0..).collect();
    let selector = &term["labelSelector"];
    let mut used: BTreeSet<_> = selector["matchLabels"].entries().map(|(key, _)| key).collect();
    for key in selector["matchExpressions"].items().iter().map(|expression| &expression["key"]) {
        if let (false, Some(index)) = (used.insert(key.text()), keys.get(key.text())) {
            let at = term.field("matchLabelKeys").entry(index, key).reported_at(&term.entry(index, key));
            at.invalid("is in the labelSelector too");
        }
    }
}
