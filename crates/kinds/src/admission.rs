//! The `admissionregistration.k8s.io` group: what webhooks and policies share is how they match requests.

mod policies;
mod webhooks;

use std::collections::BTreeSet;

use minke_model::{At, Json, formats};
use serde_json::{Value, json};

use crate::checks::Checks;
use crate::edits;
use minke_schema::validation::label_selector;
pub(crate) use policies::{POLICY, POLICY_BINDING};
pub(crate) use webhooks::{MUTATING, VALIDATING};

const SELECTORS: [&str; 2] = ["namespaceSelector", "objectSelector"];

fn default_matching(parent: &mut Value) {
    parent.or_set("matchPolicy", "Equivalent");
    SELECTORS.iter().for_each(|name| _ = parent.or_set(name, json!({})));
    for rules in ["rules.*", "resourceRules.*", "excludeResourceRules.*"] {
        edits::visit(parent, rules, &mut |rule| _ = rule.or_set("scope", "*"));
    }
}

fn matching(parent: &At) {
    parent.field("matchPolicy").one_of(&["Equivalent", "Exact"]);
    SELECTORS.iter().for_each(|name| label_selector(&parent.field(name)));
    ["rules", "resourceRules", "excludeResourceRules"]
        .iter()
        .flat_map(|name| parent.each(name))
        .for_each(|each| rule(&each));
}

fn rule(rule: &At) {
    for list in ["operations", "apiGroups", "apiVersions"].map(|name| rule.field(name)) {
        list.require();
        list.check(list.items().len() < 2 || list.texts().all(|each| each != "*"), "'*' must be the only value");
    }
    rule.each("operations").for_each(|operation| operation.one_of(&["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]));
    rule.each("apiVersions").for_each(|version| _ = version.require());
    rule.field("scope").one_of(&["*", "Cluster", "Namespaced"]);
    let mut names = BTreeSet::new();
    for name in rule.each("resourceNames") {
        name.conforms(crate::checks::path_segment);
        name.unique(&mut names);
    }
    resources(rule);
}

/// No entry may say again what a wildcard has said.
fn resources(rule: &At) {
    let (list, mut earlier) = (rule.field("resources"), BTreeSet::new());
    list.require();
    for resource in rule.each("resources").filter(At::require) {
        let Some((name, subresource)) = resource.value.text().split_once('/') else { continue };
        let is_covered = earlier.contains(&(name, "*")) || earlier.contains(&("*", subresource));
        resource.check(!is_covered, "is covered by an earlier wildcard");
        earlier.insert((name, subresource));
    }
    list.check(list.items().len() < 2 || !earlier.contains(&("*", "*")), "'*/*' must be the only value");
    // Upstream looks only at the last entry that has no subresource, so it takes ["pods", "*"].
    let last = list.texts().filter(|name| !name.is_empty() && !name.contains('/')).last();
    let is_repeated = list.texts().any(|name| name == "*") && last != Some("*");
    list.check(!is_repeated, "after '*', every entry must name a subresource");
}

/// Only their form: `minke_extensions` compiles a webhook's.
fn match_conditions(parent: &At) {
    parent.field("matchConditions").at_most_items(64);
    let mut names = BTreeSet::new();
    for condition in parent.each("matchConditions") {
        expression(&condition.field("expression"));
        condition.field("name").needs(formats::qualified_name);
        if !condition.field("name").is_blank() {
            condition.field("name").unique(&mut names);
        }
    }
}

fn expression(expression: &At) {
    if expression.text().trim().is_empty() {
        expression.required("");
    }
}
