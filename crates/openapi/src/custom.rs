//! A custom resource's schema, as it is published.

use std::collections::BTreeSet;

use minke_model::Json;
use serde_json::{Value, json};

use crate::Version;

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// `common` has the schemas of `apiVersion`, `kind` and `metadata`.
pub(crate) fn publish(mut schema: Value, version: Version, common: &Value) -> Value {
    if !schema.is_object() {
        schema = json!({"type": "object", KEEPS_UNKNOWN: true});
    }
    if version == Version::V2 && schema[KEEPS_UNKNOWN] == true {
        return json!({"type": "object"});
    }
    rewrite(&mut schema, version, common);
    add_common(&mut schema, common);
    schema
}

fn rewrite(schema: &mut Value, version: Version, common: &Value) {
    if version == Version::V2 {
        simplify(schema);
    } else if schema["x-kubernetes-int-or-string"] == true && schema["allOf"].is_null() {
        schema.or_set("anyOf", json!([{"type": "integer"}, {"type": "string"}]));
    }
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(all)) => all.values_mut().for_each(|each| rewrite(each, version, common)),
            ("items" | "additionalProperties", inner) => rewrite(inner, version, common),
            _ => {}
        }
    }
    if schema["x-kubernetes-embedded-resource"] == true && schema["type"] == "object" {
        add_common(schema, common);
        for name in ["kind", "apiVersion"] {
            if !schema["required"].texts().any(|required| required == name) {
                schema.at("required").push(name);
            }
        }
    }
}

fn add_common(schema: &mut Value, common: &Value) {
    common.entries().for_each(|(name, property)| schema.at("properties").put(name, property.clone()));
}

/// Clients validate by version 2, which cannot say "or null" or "and anything else". Where a schema says so, it has to
/// say nothing, or they would refuse what the server accepts.
fn simplify(schema: &mut Value) {
    let is_nullable = |schema: &Value| schema["nullable"] == true;
    let nullable: BTreeSet<_> =
        schema["properties"].entries().filter(|each| is_nullable(each.1)).map(|each| each.0).collect();
    let is_needed = |name: &&str| !nullable.contains(name) && !is_nullable(&schema["additionalProperties"]);
    let required: Vec<_> = schema["required"].texts().filter(is_needed).map(Value::from).collect();
    schema.put("required", Some(required).filter(|names| !names.is_empty()).into());
    // A list without a schema for its items would make clients refuse the whole document.
    let is_bare_list = schema["type"] == "array" && !schema["items"].is_object();
    let is_open = is_bare_list || is_nullable(schema) || schema[KEEPS_UNKNOWN] == true;
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, _| match keyword.as_str() {
            "allOf" | "anyOf" | "default" | "not" | "nullable" | "oneOf" => false,
            "items" | "properties" | "type" => !is_open,
            _ => true,
        });
    }
}
