//! Fills in a schema's defaults.

use minke_model::Json;
use serde_json::Value;

/// An absent field gets its default, as does a null that is not allowed. What is filled in gets defaults in turn.
///
/// A list of a million empty items would grow to gigabytes, so it stops once it has added more than the store takes.
pub(crate) fn fill_defaults(schema: &Value, value: &mut Value) {
    Filler { added_bytes: 0 }.fill(schema, value);
}

struct Filler {
    added_bytes: usize,
}

impl Filler {
    fn fill(&mut self, schema: &Value, value: &mut Value) {
        if !schema.is_object() || self.added_bytes > minke_store::MAX_OBJECT_BYTES {
            return;
        }
        if let Some(default) = schema.get("default").filter(|_| value.is_null() && schema["nullable"] != true) {
            *value = self.copy("", default);
        }
        match value {
            Value::Object(fields) => {
                for (name, property) in schema["properties"].entries() {
                    if let Some(default) = property.get("default").filter(|_| !fields.contains_key(name)) {
                        fields.insert(name.into(), self.copy(name, default));
                    }
                }
                fields.iter_mut().for_each(|(name, field)| self.fill(super::of_field(schema, name), field));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(&schema["items"], item)),
            _ => {}
        }
    }

    fn copy(&mut self, name: &str, default: &Value) -> Value {
        self.added_bytes += name.len() + default.to_string().len();
        default.clone()
    }
}
