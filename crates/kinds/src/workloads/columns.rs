//! The columns that workloads share.

use minke_model::{Json, LabelSelector};
use serde_json::Value;

use super::number;
use crate::cells::{self, NONE};
use crate::declared::{Shown, column};

pub(super) const CONTAINERS: Shown = column("Containers", |workload| of_containers(&workload["spec"], "name")).wide();
pub(super) const IMAGES: Shown = column("Images", |workload| of_containers(&workload["spec"], "image")).wide();
pub(super) const SELECTOR: Shown = column("Selector", |workload| selector(&workload["spec"]["selector"])).wide();
pub(super) const READY_OF_WANTED: Shown = column("Ready", |workload| {
    format!("{}/{}", number(&workload["status"]["readyReplicas"]), number(&workload["spec"]["replicas"])).into()
});

/// One field of each container in the `template` of `holder`.
pub(super) fn of_containers(holder: &Value, field: &str) -> Value {
    cells::joined(holder["template"]["spec"]["containers"].items().iter().map(|container| container[field].text()), "")
}

pub(super) fn selector(selector: &Value) -> Value {
    cells::joined([LabelSelector::of(selector).to_string()], NONE)
}

pub(super) fn labels(labels: &Value) -> Value {
    cells::joined([LabelSelector::of_labels(labels).to_string()], NONE)
}

/// A number in the status.
pub(super) fn counted(workload: &Value, name: &str) -> Value {
    number(&workload["status"][name]).into()
}
