//! Objects as the rows of a Table, which kubectl prints.

use minke_model::{Column, Json, Kind};
use serde_json::{Value, json};

/// How much of its object a row carries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Included {
    None,
    Metadata,
    Object,
}

pub(super) fn column_definitions(kind: &Kind) -> Value {
    let define = |Column { name, kind, format, description, priority }| json!({"name": name, "type": kind, "format": format, "description": description, "priority": priority});
    kind.rules.columns().into_iter().map(define).collect()
}

pub(super) fn row(kind: &Kind, mut object: Value, included: Included, api_version: &str) -> Value {
    let mut row = json!({"cells": kind.rules.cells(&object)});
    // kubectl leaves out or marks the rows of finished pods by this.
    if kind.resource == "pods" && minke_model::pod::is_finished(&object) {
        let phase = object["status"]["phase"].text();
        let message = if phase == "Failed" { "The pod failed." } else { "The pod has completed successfully." };
        row["conditions"] = json!([{"type": "Completed", "status": "True", "reason": phase, "message": message}]);
    }
    row["object"] = match included {
        Included::None => Value::Null,
        Included::Object => object,
        Included::Metadata => {
            json!({"kind": "PartialObjectMetadata", "apiVersion": api_version, "metadata": object.remove("metadata")})
        }
    };
    row
}
