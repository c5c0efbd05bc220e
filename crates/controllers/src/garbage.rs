//! Removing what has outlived its reason to exist.
//!
//! | Module | Does |
//! |---|---|
//! | `owners`, `graph` | deletes objects whose owners have gone, and holds an owner that is deleted in the foreground |
//! | `orphans` | frees the dependents of an owner that is deleted without them |
//! | `namespaces`, `definitions` | empties a deleted namespace or CustomResourceDefinition, by `purge`, and lets it go |
//! | `pods` | deletes pods that have finished, or whose node has gone |
//! | `events` | deletes old events |

pub(crate) mod definitions;
pub(crate) mod events;
mod graph;
pub(crate) mod namespaces;
pub(crate) mod orphans;
pub(crate) mod owners;
pub(crate) mod pods;
mod purge;

use minke_model::Json;
use serde_json::{Value, json};

const FOREGROUND: &str = "foregroundDeletion";
const ORPHAN: &str = "orphan";

fn has_finalizer(object: &Value, finalizer: &str) -> bool {
    object["metadata"]["finalizers"].texts().any(|each| each == finalizer)
}

/// Whether it has been deleted, and is held by this finalizer.
fn is_held_by(object: &Value, finalizer: &str) -> bool {
    object.is_deleting() && has_finalizer(object, finalizer)
}

fn references(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"].items()
}

/// A merge patch that takes some of an object's owners away.
fn disowning(object: &Value, is_dropped: impl Fn(&str) -> bool) -> Value {
    let kept = Vec::from_iter(references(object).iter().filter(|owner| !is_dropped(owner["uid"].text())));
    json!({"metadata": {"ownerReferences": kept}})
}
