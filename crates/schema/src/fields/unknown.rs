//! Finds what a newer API server put in a pod that the typed objects would drop unseen.

use minke_fields::{Shape, Struct, Type};
use minke_model::At;
use serde_json::Value;

use crate::field_path::collect;
use crate::validation::Checks;

/// The paths of the fields under a pod's `spec` that Kubernetes 1.34 does not have, such as `spec.containers[0].x`.
///
/// Null, `""`, `[]` and `{}` ask for nothing, so they are left out. `false` and `0` may well ask for something.
pub fn unknown_pod_fields(pod: &Value) -> Vec<String> {
    collect(|at| visit(&pod["spec"], Struct::PodSpec, &at.field("spec"))).into_iter().map(|found| found.path).collect()
}

fn visit(object: &Value, owner: Struct, at: &At) {
    for (name, value) in object.as_object().into_iter().flatten() {
        let Some(field) = owner.field(name) else {
            if !is_empty(value) {
                at.field(name).wrong("");
            }
            continue;
        };
        let Type::Object(inner) = field.kind else { continue };
        let at = at.field(name);
        match (field.shape, value) {
            (Shape::List, Value::Array(items)) => {
                items.iter().enumerate().for_each(|(index, item)| visit(item, inner, &at.entry(index, &Value::Null)));
            }
            (Shape::Map, Value::Object(entries)) => {
                entries.iter().for_each(|(key, entry)| visit(entry, inner, &at.entry(key, &Value::Null)));
            }
            _ => visit(value, inner, &at),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
