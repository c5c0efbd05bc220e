//! Drops what a schema does not name.

use minke_fields::Struct;
use serde_json::{Map, Number, Value};

use super::{COMMON_FIELDS, EMBEDDED, PRESERVE, Path, of_field};

const MAX_REPORTED: usize = 100;

/// Decodes a custom resource. Ok: the paths of the unknown fields that it dropped. Err: what is malformed, and where.
pub fn prune(schema: &Value, object: &mut Value) -> Result<Vec<String>, String> {
    if !object.is_object() {
        return Err("it must be an object".into());
    }
    prune_part(schema, object, true)
}

pub(crate) fn prune_part(schema: &Value, value: &mut Value, is_resource: bool) -> Result<Vec<String>, String> {
    let mut pruner = Pruner { reads_metadata: true, ..Pruner::default() };
    pruner.walk(schema, value, Path::Root, is_resource, false);
    pruner.error.map_or(Ok(pruner.unknown), Err)
}

/// For a resource that has been decoded before, under another schema.
pub(crate) fn prune_fields(schema: &Value, object: &mut Value) {
    Pruner::default().walk(schema, object, Path::Root, true, false);
}

#[derive(Default)]
struct Pruner {
    reads_metadata: bool,
    unknown: Vec<String>,
    error: Option<String>,
}

impl Pruner {
    fn walk(&mut self, schema: &Value, value: &mut Value, path: Path, is_resource: bool, preserves: bool) {
        let preserves = preserves || schema[PRESERVE] == true;
        match value {
            Value::Object(fields) => {
                self.object(schema, fields, path, is_resource || schema[EMBEDDED] == true, preserves)
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.walk(&schema["items"], item, Path::Index(&path, index), false, preserves);
                }
            }
            Value::Number(number) => as_go_prints(number),
            _ => {}
        }
    }

    fn object(
        &mut self,
        schema: &Value,
        fields: &mut Map<String, Value>,
        path: Path,
        is_resource: bool,
        preserves: bool,
    ) {
        fields.retain(|name, value| {
            let (inner, path) = (of_field(schema, name), Path::Field(&path, name));
            if is_resource && COMMON_FIELDS.contains(&name.as_str()) {
                if self.reads_metadata {
                    self.common_field(name, value, path);
                }
                return !value.is_null();
            }
            if inner.is_null() && !preserves {
                self.report(format_args!("{path}"));
                return false;
            }
            self.walk(inner, value, path, false, inner.is_null());
            // A null that has a default is left for that to replace.
            !value.is_null() || !inner.is_object() || inner["nullable"] == true || inner.get("default").is_some()
        });
    }

    fn common_field(&mut self, name: &str, value: &mut Value, path: Path) {
        let outcome = match name {
            _ if value.is_null() => return,
            "metadata" => minke_fields::normalize(Struct::ObjectMeta, value),
            _ if value.is_string() => return,
            _ => Err("must be a string".into()),
        };
        match outcome {
            Ok(unknown) => unknown.iter().for_each(|field| self.report(format_args!("{path}.{field}"))),
            Err(cause) => _ = self.error.get_or_insert_with(|| format!("{path}: {cause}")),
        }
    }

    fn report(&mut self, path: std::fmt::Arguments) {
        if self.unknown.len() < MAX_REPORTED {
            self.unknown.push(path.to_string());
        }
    }
}

/// `1.0` and `1e3` are integers once stored, so they have to be equal to those, and valid where those are.
fn as_go_prints(number: &mut Number) {
    let Some(float) = number.as_f64().filter(|_| !number.is_i64()) else { return };
    if float.fract() == 0.0 && float.abs() < i64::MAX as f64 {
        *number = (float as i64).into();
    }
}
