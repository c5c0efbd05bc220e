//! What nodes and pods use. These are measured when they are asked for, and never stored.

use minke_model::Json;
use minke_schema::Quantity;
use serde_json::Value;

use crate::cells;
use crate::checks::quantity;
use crate::declared::{Declared, NAME, column};

pub(crate) static RULES: Declared = Declared {
    columns: &[
        NAME,
        column("cpu", |metrics| total(metrics, "cpu")),
        column("memory", |metrics| total(metrics, "memory")),
        column("Window", |metrics| cells::text(&metrics["window"])),
    ],
    ..Declared::PLAIN
};

/// A node's own, or that of a pod's containers.
fn total(metrics: &Value, resource: &str) -> Value {
    let parts = metrics["containers"].items().iter().chain([metrics]).filter_map(|part| part["usage"].get(resource));
    parts.map(quantity).reduce(|sum, part| sum + part).unwrap_or(Quantity::ZERO).to_string().into()
}
