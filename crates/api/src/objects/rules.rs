//! The rules that every kind's objects are held to: what the server decides, and what a write may not change.

use minke_model::{Findings, Json, Kind, Status, Write, time, uid};
use serde_json::Value;

use super::decode::Decoder;
use crate::Result;

/// The common rules and then the kind's own. It leaves the object in normal form.
pub(crate) fn prepare(kind: &Kind, object: &mut Value, write: Write, findings: &Findings) -> Result<()> {
    match write.old {
        None => begin(kind, object),
        Some(old) => carry_over(kind, object, old, write.subresource),
    }
    kind.rules.drop_gated(object, findings);
    kind.rules.prepare(object, write);
    Decoder::of(kind).normalize(object).map_err(Status::internal)?;
    // A Deployment's controller writes annotations with the status, and must not be told to start again.
    let counts = kind.rules.has_generation() && write.subresource != "status";
    if counts && write.old.is_some_and(|old| kind.rules.is_new_generation(object, old)) {
        next_generation(object);
    }
    Ok(())
}

/// An object that has no generation gets none.
pub(super) fn next_generation(object: &mut Value) {
    let generation = object["metadata"]["generation"].as_i64().filter(|generation| *generation > 0);
    object.at("metadata").put("generation", generation.map(|generation| generation.saturating_add(1)).into());
}

fn begin(kind: &Kind, object: &mut Value) {
    let metadata = object.at("metadata");
    for name in ["deletionTimestamp", "deletionGracePeriodSeconds", "resourceVersion", "selfLink"] {
        metadata.remove(name);
    }
    metadata.put("uid", uid().into());
    metadata.put("creationTimestamp", time::now());
    if kind.rules.has_generation() {
        metadata.put("generation", 1.into());
    }
    if kind.has("status") && !kind.rules.is_created_with_status() {
        object.remove("status");
    }
}

fn carry_over(kind: &Kind, object: &mut Value, old: &Value, subresource: &str) {
    if subresource == "status" {
        let kept = old.entries().filter(|(name, _)| !matches!(*name, "metadata" | "status"));
        let mut sent = std::mem::replace(object, kept.map(|(name, value)| (name, value.clone())).collect());
        object.put("status", sent.remove("status"));
        if kind.schema.is_some() {
            object.put("metadata", old["metadata"].clone());
            object.at("metadata").put("managedFields", sent.at("metadata").remove("managedFields"));
        } else {
            object.put("metadata", sent.remove("metadata"));
        }
    } else if kind.has("status") && !matches!(subresource, "finalize" | "approval") {
        object.put("status", old["status"].clone());
    }
    let (metadata, old) = (object.at("metadata"), &old["metadata"]);
    metadata.remove("selfLink");
    for name in ["creationTimestamp", "generation", "resourceVersion"] {
        metadata.put(name, old[name].clone());
    }
    if !old["deletionTimestamp"].is_null() {
        metadata.put("deletionTimestamp", old["deletionTimestamp"].clone());
    }
    for name in ["uid", "deletionGracePeriodSeconds"] {
        if metadata[name].is_null() {
            metadata.put(name, old[name].clone());
        }
    }
}

/// Whether a deleted object has nothing left to wait for.
pub(super) fn is_released(kind: &Kind, object: &Value) -> bool {
    let metadata = &object["metadata"];
    object.is_deleting()
        && metadata["finalizers"].items().is_empty()
        && metadata["deletionGracePeriodSeconds"].as_i64().unwrap_or(0) == 0
        && (kind.resource != "namespaces" || object["spec"]["finalizers"].items().is_empty())
}
