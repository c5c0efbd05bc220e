//! Short ways to find and change fields, for defaults and for what the server sets.

use minke_model::{Json, Write};
use serde_json::Value;

/// The field at a dotted path.
pub(crate) fn below<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |parent, name| &parent[name])
}

/// Edits all that is there at a dotted path, in which a `*` is every item of a list.
pub(crate) fn visit(value: &mut Value, path: &str, edit: &mut dyn FnMut(&mut Value)) {
    match (path.split_once('.').unwrap_or((path, "")), value) {
        (_, Value::Null) => {}
        (("", _), value) => edit(value),
        (("*", rest), Value::Array(items)) => items.iter_mut().for_each(|item| visit(item, rest, edit)),
        ((name, rest), value) => value.get_mut(name).into_iter().for_each(|field| visit(field, rest, edit)),
    }
}

/// Sets a text that is absent or empty.
pub(crate) fn or_text(parent: &mut Value, name: &str, text: &str) {
    if parent[name].text().is_empty() {
        parent.put(name, text.into());
    }
}

/// Puts these fields back as they are in `old`.
pub(crate) fn restore(parent: &mut Value, old: &Value, fields: &[&str]) {
    fields.iter().for_each(|name| parent.put(name, old[name].clone()));
}

/// For the kinds whose metadata cannot be changed along with their status.
pub(crate) fn status_alone(object: &mut Value, write: Write) {
    if let (Some(old), "status") = (write.old, write.subresource) {
        restore(object.at("metadata"), &old["metadata"], &["labels", "annotations", "finalizers", "ownerReferences"]);
    }
}
