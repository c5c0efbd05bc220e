//! What a structural schema does to a value. Each part walks the two side by side, so the value bounds the work.

mod defaults;
mod extensions;
mod faults;
mod formats;
mod keywords;
mod pruning;
mod rules;

use std::collections::HashMap;

use minke_model::Json;
use serde_json::Value;

pub(crate) use self::defaults::fill_defaults;
pub(crate) use self::faults::{Faults, Path, quoted};
pub(crate) use self::formats::{is_known_format, is_uri, nanoseconds};
pub use self::pruning::prune;
pub(crate) use self::pruning::{prune_fields, prune_part};
pub(crate) use self::rules::{apply_rules, field_path};

pub(crate) const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub(crate) const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub(crate) const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub(crate) const LIST_TYPE: &str = "x-kubernetes-list-type";
pub(crate) const MAP_TYPE: &str = "x-kubernetes-map-type";
pub(crate) const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
pub(crate) const RULES: &str = "x-kubernetes-validations";

/// What every resource has, whatever its schema says.
pub(crate) const COMMON_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// All that is wrong with a custom resource but for its CEL rules. An update answers only for what it changes.
pub(crate) fn faults(schema: &Value, object: &Value, old: Option<&Value>, is_status: bool) -> Faults {
    let mut faults = Faults::default();
    if !is_status {
        keywords::check(Place { schema, value: object, old }, Path::Root, &mut faults);
        extensions::check_embedded(schema, object, &mut faults);
    } else if let Some(value) = object.get("status") {
        let status = Place { schema: &schema["properties"]["status"], value, old: old.and_then(|it| it.get("status")) };
        keywords::check(status, Path::Field(&Path::Root, "status"), &mut faults);
    }
    let duplicates = extensions::duplicates(schema, object);
    if !duplicates.is_empty() && old.is_none_or(|old| extensions::duplicates(schema, old).is_empty()) {
        faults.append(duplicates);
    }
    faults
}

/// All that is wrong with the default that a schema has.
pub(crate) fn faults_of_default(schema: &Value, value: &Value) -> Faults {
    let mut faults = Faults::default();
    extensions::check_embedded(schema, value, &mut faults);
    if faults.is_empty() {
        keywords::check(Place { schema, value, old: None }, Path::Root, &mut faults);
    }
    if faults.is_empty() {
        apply_rules(schema, value, None, &mut faults);
    }
    faults
}

/// The schema of an object's field or a map's entry. Null if there is none.
fn of_field<'a>(schema: &'a Value, name: &str) -> &'a Value {
    schema["properties"].get(name).unwrap_or(&schema["additionalProperties"])
}

/// A value, its schema, and the value that it replaces if that can be told.
#[derive(Clone, Copy)]
struct Place<'a> {
    schema: &'a Value,
    value: &'a Value,
    old: Option<&'a Value>,
}

impl<'a> Place<'a> {
    fn is_unchanged(&self) -> bool {
        self.old == Some(self.value)
    }

    /// Visits each field, entry and item that has a schema.
    fn children(&self, path: Path, visit: &mut dyn FnMut(Place<'a>, Path)) {
        for (name, value) in self.value.entries() {
            let place = Place { schema: of_field(self.schema, name), value, old: self.old.and_then(|it| it.get(name)) };
            match self.schema["properties"].get(name) {
                Some(_) => visit(place, Path::Field(&path, name)),
                None if place.schema.is_object() => visit(place, Path::Key(&path, name)),
                None => {}
            }
        }
        let Some(schema) = self.schema.get("items") else { return };
        // Only keys can tell which item of the old list an item was.
        let old_items = self.old.filter(|_| self.schema[LIST_TYPE] == "map").map_or(&[][..], Value::items);
        let old_items: HashMap<_, _> = old_items.iter().map(|item| (identity(self.schema, item), item)).collect();
        for (index, value) in self.value.items().iter().enumerate() {
            let old = (!old_items.is_empty()).then(|| old_items.get(&identity(self.schema, value)).copied());
            visit(Place { schema, value, old: old.flatten() }, Path::Index(&path, index));
        }
    }
}

/// What tells an item from the others of a set or of a list with keys.
fn identity<'a>(list_schema: &Value, item: &'a Value) -> Vec<Option<&'a Value>> {
    match list_schema.get(LIST_KEYS) {
        Some(keys) => keys.texts().map(|key| item.get(key)).collect(),
        None => vec![Some(item)],
    }
}
