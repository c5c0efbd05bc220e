//! The rules of one version of a custom resource.

use std::sync::Arc;

use minke_model::{At, Column, FaultKind, Json, Rules, Scale, Schema, Write};
use serde_json::Value;

use super::columns::Columns;
use crate::outline::Version;
use crate::schema;

/// The schema of each version of a definition, served or not, by its `apiVersion`.
pub(super) type Schemas = Arc<[(String, Arc<Schema>)]>;

pub(super) struct Custom {
    schema: Arc<Schema>,
    stored_schema: Arc<Schema>,
    all_schemas: Schemas,
    has_status: bool,
    scale: Option<Scale>,
    /// Without their leading dots.
    selectable: Vec<String>,
    columns: Columns,
}

impl Custom {
    pub(super) fn new(
        version: &Version,
        schema: Arc<Schema>,
        stored_schema: Arc<Schema>,
        all_schemas: Schemas,
    ) -> Self {
        let selectable = version.selectable_fields.items().iter();
        Self {
            schema,
            stored_schema,
            all_schemas,
            has_status: version.subresources["status"].is_object(),
            scale: super::scale_of(version),
            selectable: selectable.map(|field| field["jsonPath"].text().trim_start_matches('.').into()).collect(),
            columns: Columns::new(&version.additional_printer_columns),
        }
    }
}

impl Rules for Custom {
    fn default(&self, object: &mut Value) {
        schema::fill_defaults(&self.schema, object);
    }

    fn prepare(&self, object: &mut Value, write: Write) {
        if let (Some(old), "status") = (write.old, write.subresource) {
            let managed = object.at("metadata").remove("managedFields");
            object.put("metadata", old["metadata"].clone());
            object.at("metadata").put("managedFields", managed);
        }
    }

    fn validate(&self, object: &At, write: Write) {
        let is_status = write.subresource == "status";
        let mut faults = schema::faults(&self.schema, object, write.old, is_status);
        if let Some(scale) = &self.scale {
            let mut fault = |path: &str, is_right: fn(&Value) -> bool, requirement: &str| {
                let value = follow(object, path);
                if !path.is_empty() && !value.is_null() && !is_right(value) {
                    faults.add(&path, FaultKind::Invalid, format_args!("{}: {requirement}", schema::quoted(value)));
                }
            };
            let is_count = |value: &Value| value.as_u64().is_some_and(|count| i32::try_from(count).is_ok());
            for path in [&scale.actual].into_iter().chain((!is_status).then_some(&scale.wanted)) {
                fault(path, is_count, "should be a non-negative integer of 32 bits");
            }
            fault(&scale.selector, Value::is_string, "should be a string");
        }
        schema::apply_rules(&self.schema, object, write.old, &mut faults);
        faults.report(object);
    }

    fn has_generation(&self) -> bool {
        true
    }

    fn is_new_generation(&self, object: &Value, old: &Value) -> bool {
        let counts = |(name, _): &(&str, &Value)| *name != "metadata" && !(self.has_status && *name == "status");
        !object.entries().filter(counts).eq(old.entries().filter(counts))
    }

    fn needs_version_to_update(&self) -> bool {
        true
    }

    fn selected(&self, object: &Value, field: &str) -> Option<String> {
        self.selectable.iter().any(|each| each == field).then(|| match follow(object, field) {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        })
    }

    fn refresh_stored(&self, object: &mut Value) {
        let Some((_, own)) = self.all_schemas.iter().find(|(name, _)| object["apiVersion"] == **name) else { return };
        // `to_served` prunes by this version's.
        if !Arc::ptr_eq(own, &self.schema) {
            schema::prune_fields(own, object);
        }
        schema::fill_defaults(own, object);
    }

    fn to_served(&self, object: &mut Value) {
        schema::prune_fields(&self.schema, object);
    }

    fn to_stored(&self, object: &mut Value) {
        if !Arc::ptr_eq(&self.schema, &self.stored_schema) {
            schema::prune_fields(&self.stored_schema, object);
        }
    }

    fn columns(&self) -> Vec<Column> {
        self.columns.headers()
    }

    fn cells(&self, object: &Value) -> Vec<Value> {
        self.columns.cells(object)
    }
}

fn follow<'a>(object: &'a Value, path: &str) -> &'a Value {
    path.trim_start_matches('.').split('.').fold(object, |value, field| &value[field])
}
