//! Fills in a schema's defaults.

use minke_model::Json;
use serde_json::Value;

/// An absent field gets its default, as does a null that is not allowed. What is filled in gets defaults in turn.
pub(crate) fn fill_defaults(schema: &Value, value: &mut Value) {
    if let Some(default) = schema.get("default").filter(|_| value.is_null() && schema["nullable"] != true) {
        *value = default.clone();
    }
    match value {
        _ if !schema.is_object() => {}
        Value::Object(fields) => {
            for (name, property) in schema["properties"].entries() {
                if let Some(default) = property.get("default").filter(|_| !fields.contains_key(name)) {
                    fields.insert(name.into(), default.clone());
                }
            }
            fields.iter_mut().for_each(|(name, field)| fill_defaults(super::of_field(schema, name), field));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_defaults(&schema["items"], item)),
        _ => {}
    }
}
