//! Checks a schema's CEL rules, and warns of those that will not be enforced.

use minke_model::{At, Json};

use crate::cel::{self, Failure};
use crate::schema::{self, LIST_TYPE, RULES};

const REASONS: [&str; 4] = ["FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired"];

/// All but the expressions of one node's rules.
pub(super) fn check_form(node: &At) {
    if node.get(RULES).is_none() {
        return;
    }
    for rule in node.each(RULES) {
        let (source, message) = (rule["rule"].text().trim(), rule.field("message"));
        if source.is_empty() {
            rule.field("rule").required("rule is not specified");
        } else if !message.is_null() {
            let text = message.text().trim();
            message.check(!text.is_empty() && !text.contains(['\n', '\r']), "must be one line that is not empty");
        } else if source.contains(['\n', '\r']) {
            message.required("a rule with line breaks needs a message");
        }
        if let Some(expression) = rule.set("messageExpression").filter(|it| it.text().trim().is_empty()) {
            expression.required("must not be blank");
        }
        rule.set("reason").inspect(|reason| reason.one_of(&REASONS));
        if let Some(path) = rule.set("fieldPath") {
            path.check(schema::field_path(node, path.text()).is_some(), "must be a path to a field of the schema");
        }
    }
}

/// `has_old`: an update's value here can be matched with the one that it replaces.
pub(super) fn check_expressions(node: &At, has_old: bool) {
    for rule in node.each(RULES).filter(|rule| !rule["rule"].text().trim().is_empty()) {
        let source = rule.field("rule");
        if let Some(variables) = compile(&source, node) {
            let is_transition = variables.iter().any(|name| name == "oldSelf");
            source.check(has_old || !is_transition, "oldSelf cannot be used in the items of a list without keys");
            if let Some(optional) = rule.set("optionalOldSelf") {
                optional.check(is_transition, "may not be set if oldSelf is not used in rule");
            }
        }
        rule.set("messageExpression").filter(|it| !it.text().trim().is_empty()).inspect(|it| _ = compile(it, node));
    }
    let entries = node.set("additionalProperties").into_iter();
    entries.chain(node.each_entry("properties").map(|(_, it)| it)).for_each(|it| check_expressions(&it, has_old));
    node.set("items").inspect(|items| check_expressions(items, has_old && node[LIST_TYPE] == "map"));
}

fn compile(source: &At, node: &At) -> Option<Vec<String>> {
    let outcome = cel::check(source.text(), node);
    match &outcome {
        Err(Failure::Error(cause)) => source.invalid(cause),
        Err(Failure::Unsupported(cause)) => source.warn(format_args!("minke will not enforce this: {cause}")),
        _ => {}
    }
    outcome.ok()
}
