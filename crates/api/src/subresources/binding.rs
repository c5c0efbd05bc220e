//! A scheduler's choice of a node for a pod.

use minke_model::{Json, Status};
use minke_store::Key;
use serde_json::{Value, json};

use super::created;
use crate::Result;
use crate::call::Call;
use crate::objects::rewrite;
use crate::request::WriteOptions;

pub(super) async fn bind(call: &Call<'_>, binding: &Value, options: &WriteOptions) -> Result<Value> {
    let (name, target) = (binding.name(), call.findings.at(binding).field("target"));
    target.field("kind").one_of(&["Node", ""]);
    target.field("name").require();
    let faults = call.findings.take_faults();
    if !faults.is_empty() {
        // The fault is the client's, but this is upstream's code.
        return Err(Status::new(500, "", Status::invalid_as("", "Binding", name, &faults)));
    }
    let key = Key::new("pods", &call.target.namespace, name);
    let assign = |pod: &mut Value| {
        check_is_meant(pod, binding).map_err(|cause| Status::conflict("pods", name, cause))?;
        assign(pod, binding).map_err(|cause| Status::conflict("pods/binding", name, cause))
    };
    rewrite(call.server, &key, options.is_dry_run, &assign).await?.ok_or_else(|| Status::not_found("pods", name))?;
    Ok(created())
}

fn check_is_meant(pod: &Value, binding: &Value) -> Result<(), String> {
    for field in ["uid", "resourceVersion"] {
        let (wanted, actual) = (&binding["metadata"][field], &pod["metadata"][field]);
        if !wanted.is_null() && wanted != actual {
            return Err(format!("Precondition failed: the {field} is {actual}, not {wanted}"));
        }
    }
    Ok(())
}

fn assign(pod: &mut Value, binding: &Value) -> Result<(), String> {
    let (name, node) = (binding.name(), pod["spec"]["nodeName"].text());
    if pod.is_deleting() {
        return Err(format!("pod {name} is being deleted, cannot be assigned to a host"));
    }
    if !node.is_empty() {
        return Err(format!("pod {name} is already assigned to node {node:?}"));
    }
    if !pod["spec"]["schedulingGates"].items().is_empty() {
        return Err(format!("pod {name} has non-empty .spec.schedulingGates"));
    }
    pod.at("spec").put("nodeName", binding["target"]["name"].clone());
    for (key, value) in binding["metadata"]["annotations"].entries() {
        pod.at("metadata").at("annotations").put(key, value.clone());
    }
    pod.set_condition(json!({"type": "PodScheduled", "status": "True", "lastProbeTime": null}));
    Ok(())
}
