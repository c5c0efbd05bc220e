//! Checks that a schema is structural: that it gives each field one type, whatever its `anyOf` and the like say.
//! Only then can its defaults and its rules be checked.

use minke_model::{At, FaultKind, Json};
use serde_json::{Value, json};

use super::keywords::must_be;
use crate::pattern;
use crate::schema::{self, COMMON_FIELDS, EMBEDDED, INT_OR_STRING, PRESERVE};

/// What only the structure may say, besides all of `x-kubernetes-*`.
const STRUCTURAL: [&str; 6] = ["type", "additionalProperties", "default", "title", "description", "nullable"];

pub(super) fn check(root: &At) {
    let before = root.fault_count();
    node(root, true);
    combinations(root).for_each(|part| is_declared(&part, root));
    if root.fault_count() == before {
        defaults(root, true, false);
    }
    if root.fault_count() == before {
        super::rules::check_expressions(root, true);
    }
}

fn combinations<'a>(node: &At<'a>) -> impl Iterator<Item = At<'a>> {
    let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter(|keyword| node.get(keyword).is_some());
    lists.flat_map(|keyword| node.each(keyword)).chain(node.set("not"))
}

fn node(at: &At, is_root: bool) {
    let (kind, is_embedded) = (at.field("type"), at[EMBEDDED] == true);
    let (is_int_or_string, preserves) = (at[INT_OR_STRING] == true, at[PRESERVE] == true);
    if is_embedded {
        must_be(&kind, "object", "in an embedded resource");
        if !preserves && at.get("properties").is_none() {
            at.field("properties").required("an embedded resource needs them, or must preserve unknown fields");
        }
    } else if kind.is_null() && !is_int_or_string && !preserves {
        kind.required("must not be empty");
    }
    kind.check(!is_root || kind.is_null() || *kind == "object", "must be object at the root");
    if *kind == "array" && !at["items"].is_object() {
        at.field("items").required("must be specified");
    }
    for other in [PRESERVE, EMBEDDED].into_iter().filter(|other| is_int_or_string && at[*other] == true) {
        at.field(other).invalid("must be false if x-kubernetes-int-or-string is true");
    }
    if is_root || is_embedded {
        resource(at, is_root);
    }
    check_pattern(at);
    check_combinations(at);
    at.each_entry("properties").for_each(|(_, property)| node(&property, false));
    let inner = ["items", "additionalProperties"].into_iter().filter_map(|keyword| at.set(keyword));
    inner.filter(|inner| inner.is_object()).for_each(|inner| node(&inner, false));
}

fn resource(at: &At, is_root: bool) {
    if let Some(entries) = at.set("additionalProperties") {
        entries.forbidden("must not be used at the root of a resource");
    }
    for (name, property) in at.each_entry("properties").filter(|(name, _)| COMMON_FIELDS.contains(name)) {
        let wanted = if name == "metadata" { "object" } else { "string" };
        property.field("type").check(property["type"] == wanted, format_args!("must be {wanted}"));
        let is_allowed = |(keyword, value): (&str, &Value)| match keyword {
            "properties" => value.entries().all(|(name, _)| matches!(name, "name" | "generateName")),
            _ => matches!(keyword, "type" | "default" | "example" | "externalDocs"),
        };
        if is_root && name == "metadata" && !property.entries().all(is_allowed) {
            property.forbidden("must not specify anything other than name and generateName");
        }
    }
}

fn check_pattern(at: &At) {
    if let Some(Err(cause)) = at["pattern"].as_str().map(pattern::check) {
        at.field("pattern").invalid(format_args!("must be a valid regular expression, but {cause}"));
    }
}

/// The one combination that may name types is that of an integer or a string, alone or first in an `allOf`.
fn check_combinations(at: &At) {
    let choices = [&at["anyOf"], &at["allOf"][0]["anyOf"]].into_iter().filter(|choices| choices.is_array());
    let either = choices.filter(|choices| **choices == json!([{"type": "integer"}, {"type": "string"}]));
    let exempt: Vec<_> = either.flat_map(Value::items).collect();
    combinations(at).for_each(|part| judge(&part, &exempt));
}

/// Part of a combination, which may only judge values.
fn judge(part: &At, exempt: &[&Value]) {
    if exempt.iter().any(|choice| std::ptr::eq(*choice, part.value)) {
        return;
    }
    check_pattern(part);
    let is_structural = |keyword: &str| keyword.starts_with("x-kubernetes-") || STRUCTURAL.contains(&keyword);
    for (keyword, _) in part.entries().filter(|(keyword, value)| is_structural(keyword) && **value != false) {
        part.field(keyword).forbidden("must not be in allOf, anyOf, oneOf or not, to be structural");
    }
    for (name, property) in part.each_entry("properties") {
        if name == "metadata" {
            property.forbidden("must not be specified in a nested context");
        }
        judge(&property, exempt);
    }
    combinations(part).chain(part.set("items")).for_each(|inner| judge(&inner, exempt));
}

/// What a combination judges must be in the structure too.
fn is_declared(part: &At, structure: &At) {
    if structure.is_null() {
        return structure.required(format_args!("because it is defined in {}", part.path()));
    }
    combinations(part).for_each(|inner| is_declared(&inner, structure));
    part.set("items").inspect(|items| is_declared(items, &structure.field("items")));
    let properties = structure.field("properties");
    for (name, property) in part.each_entry("properties") {
        is_declared(&property, &properties.entry(name, &properties.value[name]));
    }
}

fn defaults(at: &At, is_root: bool, is_in_common_field: bool) {
    let is_resource = is_root || at[EMBEDDED] == true;
    let is_in_common_field = is_in_common_field && !is_resource;
    if let Some(default) = at.set("default") {
        let mut value = default.value.clone();
        match schema::prune_part(at, &mut value, is_root) {
            Err(cause) => default.raise(FaultKind::Invalid, cause),
            Ok(unknown) => {
                // Metadata has the fields that it has, whatever its schema names.
                let is_unknown = |path: &String| !(is_resource && path.starts_with("metadata."));
                default.check(is_in_common_field || !unknown.iter().any(is_unknown), "must not have unknown fields");
                schema::faults_of_default(at, default.value).report(&default);
            }
        }
    }
    at.set("items").inspect(|items| defaults(items, false, is_in_common_field));
    for (name, property) in at.each_entry("properties") {
        defaults(&property, false, is_in_common_field || is_resource && COMMON_FIELDS.contains(&name));
    }
}
