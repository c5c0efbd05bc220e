//! JSON as CEL sees it.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cel::objects::OptionalValue;
use minke_model::Json;
use serde_json::Value;

use crate::schema::{self, COMMON_FIELDS, EMBEDDED};

const RESERVED: &str = "as break const continue else false for function if import in let loop namespace null package \
                        return true var void while";

/// By its schema, which can make a string a time, and a whole number a double.
pub(crate) fn typed(schema: &Value, value: &Value, is_resource: bool) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => cel::Value::Bool(*truth),
        Value::Number(number) => match number.as_i64().filter(|_| schema["type"] != "number") {
            Some(whole) => cel::Value::Int(whole),
            None => cel::Value::Float(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => {
            let formatted = match schema["format"].text() {
                "byte" => BASE64_STANDARD.decode(text).ok().map(cel::Value::from),
                format => schema::nanoseconds(format, text).map(cel::Value::Int),
            };
            formatted.unwrap_or_else(|| text.as_str().into())
        }
        Value::Array(items) => items.iter().map(|item| typed(&schema["items"], item, false)).collect::<Vec<_>>().into(),
        Value::Object(_) => fields(schema, value, is_resource || schema[EMBEDDED] == true).into(),
    }
}

fn fields(schema: &Value, object: &Value, is_resource: bool) -> HashMap<String, cel::Value> {
    let mut fields = HashMap::new();
    for (name, value) in object.entries() {
        if is_resource && COMMON_FIELDS.contains(&name) && value.is_object() {
            let names = value.entries().filter(|(name, _)| matches!(*name, "name" | "generateName"));
            fields.insert(name.into(), untyped(&names.map(|(name, text)| (name, text.clone())).collect()));
        } else if let Some(schema) = schema["properties"].get(name) {
            if value.is_null() {
                continue;
            }
            let value = typed(schema, value, false);
            if RESERVED.split(' ').any(|word| word == name) {
                fields.insert(format!("__{name}__"), value.clone());
            }
            fields.insert(escaped(name), value);
        } else {
            fields.insert(name.into(), typed(&schema["additionalProperties"], value, false));
        }
    }
    fields
}

/// A property's name as an identifier.
fn escaped(name: &str) -> String {
    let escapes = [("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__")];
    escapes.iter().fold(name.into(), |name, (from, to)| if name.contains(from) { name.replace(from, to) } else { name })
}

pub(crate) fn untyped(value: &Value) -> cel::Value {
    typed(&Value::Null, value, false)
}

pub(crate) fn optional(value: Option<cel::Value>) -> cel::Value {
    cel::Value::Opaque(Arc::new(value.map_or_else(OptionalValue::none, OptionalValue::of)))
}
