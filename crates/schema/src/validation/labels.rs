//! Labels, annotations, and the selectors of objects and of nodes. Each check takes the field itself, or null.

use minke_model::formats::{annotation_key, dns_subdomain, label_value, qualified_name};
use minke_model::{At, FaultKind, Json};
use serde_json::Value;

use super::checks::Checks;

const MAX_ANNOTATIONS_KIB: usize = 256;
const LABEL_OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];
const NODE_OPERATORS: [&str; 6] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];

pub fn labels(labels: &At) {
    for (key, value) in labels.value.entries() {
        let entry = labels.entry(key, value).reported_at(labels);
        entry.has_text(key, qualified_name);
        entry.conforms(label_value_or_empty);
    }
}

pub fn label_value_or_empty(text: &str) -> Result<(), &'static str> {
    if text.is_empty() { Ok(()) } else { label_value(text) }
}

pub fn annotations(annotations: &At) {
    for (key, _) in annotations.entries() {
        annotations.entry(key, &Value::Null).reported_at(annotations).has_text(key, annotation_key);
    }
    let size: usize = annotations.entries().map(|(key, value)| key.len() + value.text().len()).sum();
    if size > MAX_ANNOTATIONS_KIB << 10 {
        annotations.raise(FaultKind::TooLong, format_args!("too large: over the limit of {MAX_ANNOTATIONS_KIB} KiB"));
    }
}

pub fn label_selector(selector: &At) {
    labels(&selector.field("matchLabels"));
    selector.each("matchExpressions").for_each(|each| expression(&each, &LABEL_OPERATORS, true));
}

pub fn node_selector(selector: &At) {
    if !selector.is_null() && selector["nodeSelectorTerms"].items().is_empty() {
        selector.field("nodeSelectorTerms").required("needs at least one term");
    }
    selector.each("nodeSelectorTerms").for_each(|term| node_selector_term(&term));
}

pub fn node_selector_term(term: &At) {
    node_term(term, true);
}

/// A term that is only preferred may have values that no label can have.
pub(super) fn node_term(term: &At, checks_values: bool) {
    term.each("matchExpressions").for_each(|each| expression(&each, &NODE_OPERATORS, checks_values));
    for each in term.each("matchFields") {
        if !matches!(each["operator"].text(), "In" | "NotIn") {
            each.field("operator").invalid("must be In or NotIn");
        } else if each["values"].items().len() != 1 {
            each.field("values").required("needs exactly one value");
        }
        if each["key"] == "metadata.name" {
            each.each("values").for_each(|name| name.conforms(dns_subdomain));
        } else {
            each.field("key").invalid("must be metadata.name");
        }
    }
}

fn expression(expression: &At, operators: &[&str], checks_values: bool) {
    let (operator, values) = (expression["operator"].text(), expression.field("values"));
    let takes = |needed: &str| format!("the operator {operator} takes {needed}");
    match (operator, values.items().len()) {
        _ if !operators.contains(&operator) => {
            expression.field("operator").invalid(format_args!("is not one of {}", operators.join(", ")));
        }
        ("In" | "NotIn", 0) => values.required(takes("at least one value")),
        ("Exists" | "DoesNotExist", 1..) => values.forbidden(takes("no values")),
        ("Gt" | "Lt", 0 | 2..) => values.required(takes("exactly one value")),
        _ => {}
    }
    expression.field("key").conforms(qualified_name);
    if checks_values {
        expression.each("values").for_each(|value| value.conforms(label_value_or_empty));
    }
}

/// Keys of the pod's own labels, whose values are added to the `labelSelector` beside them when the pod is made.
pub(super) fn label_keys(term: &At, name: &str) {
    if term["labelSelector"].is_null() {
        return term.field(name).unwanted("needs a labelSelector");
    }
    term.each(name).for_each(|key| key.conforms(qualified_name));
}
