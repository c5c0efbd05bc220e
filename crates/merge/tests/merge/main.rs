//! Patches and apply. The API's differential test compares them with upstream's too.
#![allow(clippy::unwrap_used)]

mod apply;
mod patches;
mod properties;
mod updates;

use minke_fields::{Layout, Struct};
use minke_merge::Writer;
use minke_model::{Json, Status};
use serde_json::{Value, json};

fn layout() -> Layout<'static> {
    Layout::of(Struct::of("v1", "Pod").unwrap())
}

fn writer(manager: &str) -> Writer<'_> {
    Writer { manager, api_version: "v1", subresource: "", layout: layout(), unowned: &["status"] }
}

fn pod(mut fields: Value) -> Value {
    fields.put("apiVersion", "v1".into());
    fields.put("kind", "Pod".into());
    fields.at("metadata").put("name", "p".into());
    fields
}

fn labelled(labels: Value) -> Value {
    pod(json!({"metadata": {"labels": labels}}))
}

fn apply(manager: &str, live: &Value, config: &Value) -> Result<Value, Status> {
    minke_merge::apply(&writer(manager), live, config, false)
}

/// The object after a merge patch.
fn update(manager: &str, old: &Value, patch: Value) -> Value {
    let mut new = old.clone();
    minke_merge::merge_patch(&mut new, &patch);
    minke_merge::record_update(&writer(manager), old, &mut new);
    new
}

/// Each manager's fields, by its name.
fn owners(object: &Value) -> Value {
    let entries = object["metadata"]["managedFields"].items().iter();
    entries.map(|entry| (entry["manager"].text(), entry["fieldsV1"].clone())).collect()
}

/// The object as if all its managers had written long ago.
fn aged(mut object: Value) -> Value {
    for entry in object["metadata"].items_mut("managedFields") {
        entry["time"] = "2020-01-01T00:00:00Z".into();
    }
    object
}

/// One item for each letter.
fn named(letters: &str) -> Value {
    letters.chars().map(|name| json!({"name": name})).collect()
}

fn letters(list: &Value) -> String {
    list.items().iter().map(|item| item["name"].text()).collect()
}
