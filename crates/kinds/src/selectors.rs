//! Checks of label selectors and node selectors.

use minke_model::{At, Json, formats};

use crate::checks::{self, label_value_or_empty};

/// `matchLabels` and `matchExpressions`. An absent selector passes.
pub(crate) fn label_selector(selector: &At) {
    checks::labels(&selector.field("matchLabels"));
    selector.each("matchExpressions").for_each(|expression| requirement(&expression, false));
}

pub(crate) fn node_selector(selector: &At) {
    selector.field("nodeSelectorTerms").require();
    selector.each("nodeSelectorTerms").for_each(|term| node_selector_term(&term));
}

pub(crate) fn node_selector_term(term: &At) {
    term.each("matchExpressions").for_each(|expression| requirement(&expression, true));
    for expression in term.each("matchFields") {
        match (expression["operator"].text(), expression["values"].items().len()) {
            ("In" | "NotIn", 1) => {}
            ("In" | "NotIn", _) => expression.field("values").required("a field is matched with exactly one value"),
            _ => expression.field("operator").invalid("must be In or NotIn"),
        }
        if expression["key"] == "metadata.name" {
            expression.each("values").for_each(|name| name.conforms(formats::dns_subdomain));
        } else {
            expression.field("key").invalid("only metadata.name can be matched");
        }
    }
}

fn requirement(expression: &At, compares_numbers: bool) {
    let (operator, values) = (expression["operator"].text(), expression.field("values"));
    match (operator, values.items().len()) {
        ("In" | "NotIn", 0) => values.required(format_args!("the operator {operator} takes at least one value")),
        ("Exists" | "DoesNotExist", 1..) => values.forbidden(format_args!("the operator {operator} takes no values")),
        ("In" | "NotIn" | "Exists" | "DoesNotExist", _) => {}
        ("Gt" | "Lt", 1) if compares_numbers => {}
        ("Gt" | "Lt", _) if compares_numbers => {
            values.required(format_args!("the operator {operator} takes one value"))
        }
        _ => expression.field("operator").invalid("not a valid selector operator"),
    }
    expression.field("key").conforms(formats::qualified_name);
    expression.each("values").for_each(|value| value.conforms(label_value_or_empty));
}
