//! Tests of the OpenAPI documents.
#![cfg(test)]

mod documents;
mod kubectl;
mod upstream;

use std::sync::Arc;

use minke_model::{Kind, Rules, Schema};
use serde_json::{Value, json};

struct Plain;

impl Rules for Plain {}

/// It has each thing that is published otherwise than it was written.
fn gadget_schema() -> Value {
    let (text, keeps_unknown) = (json!({"type": "string"}), "x-kubernetes-preserve-unknown-fields");
    let properties = json!({
        "size": {"type": "integer", "minimum": 1, "default": 3, "description": "How big it is."},
        "maybe": {"type": "object", "nullable": true, "properties": {"a": text}},
        "open": {"type": "object", keeps_unknown: true, "properties": {"a": text}},
        "port": {"x-kubernetes-int-or-string": true},
        "either": {"type": "string", "enum": ["a", "b"], "oneOf": [{"pattern": "a"}, {"pattern": "b"}]},
        "inner": {"type": "object", "x-kubernetes-embedded-resource": true, "properties": {"spec": text}},
        "openInner": {"type": "object", "x-kubernetes-embedded-resource": true, keeps_unknown: true},
        "map": {"type": "object", "required": ["k"], "additionalProperties": {"type": "string", "nullable": true}},
        "anyMap": {"type": "object", "additionalProperties": true},
        "set": {"type": "array", "x-kubernetes-list-type": "set", "items": text, "maxItems": 300},
    });
    let spec = json!({"type": "object", "required": ["size", "maybe", "open"], "properties": properties});
    json!({"type": "object", "properties": {"metadata": {"type": "object"}, "spec": spec}})
}

fn kinds_with(gadget_schema: Value) -> Vec<Arc<Kind>> {
    let mut gadget = Kind::new("tools.example.com/v1", "Gadget", "gadgets", Plain);
    gadget.schema = Some(Arc::new(Schema::new(move || gadget_schema.clone())));
    let mut definition =
        Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", Plain);
    (definition.is_namespaced, definition.subresources) = (false, vec!["status"]);
    minke_kinds::built_in().into_iter().chain([definition, gadget]).map(Arc::new).collect()
}

fn read(path: &str, kinds: &[Arc<Kind>]) -> Value {
    serde_json::from_slice(&minke_openapi::document(path, "", kinds).unwrap().body()).unwrap()
}

/// Version 2, and each group-version's document in version 3.
fn all_paths(kinds: &[Arc<Kind>]) -> Vec<String> {
    let index = read("/openapi/v3", kinds);
    let listed = index["paths"].as_object().unwrap().keys().map(|path| format!("/openapi/v3/{path}"));
    listed.chain(["/openapi/v2".into()]).collect()
}

fn schemas(document: &Value) -> &Value {
    document.get("definitions").unwrap_or(&document["components"]["schemas"])
}
