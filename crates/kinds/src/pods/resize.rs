//! The `resize` subresource: the CPU and memory of containers that run for as long as their pod.

use minke_model::pod::is_mirror;
use minke_model::{At, Json};
use minke_schema::{QosClass, is_sidecar};
use serde_json::Value;

use super::start_from;
use crate::checks::Checks;

const LISTS: [&str; 2] = ["containers", "initContainers"];

/// Containers that are not the old ones are left in, for `validate` to refuse.
pub(super) fn prepare(pod: &mut Value, old: &Value) {
    let mut sent = start_from(old, pod);
    for list in LISTS {
        let spec = pod.at("spec");
        if !names(&sent[list]).eq(names(&spec[list])) {
            spec.put(list, sent.remove(list));
            continue;
        }
        for (container, sent) in spec.items_mut(list).iter_mut().zip(sent.items_mut(list)) {
            ["resources", "resizePolicy"].iter().for_each(|name| container.put(name, sent.remove(name)));
        }
    }
}

fn names(containers: &Value) -> impl Iterator<Item = &str> {
    containers.items().iter().map(|container| container["name"].text())
}

pub(super) fn validate(pod: &At, old: &Value) {
    let spec = pod.field("spec");
    if let Some(cause) = why_never(old) {
        return pod.entry("", &Value::Null).forbidden(cause);
    }
    if old["status"]["qosClass"] != QosClass::of(spec.value).as_str() {
        spec.wrong("Pod QOS Class may not change as a result of resizing");
    }
    let running =
        old["status"]["containerStatuses"].items().iter().find(|status| !status["state"]["running"].is_null());
    if running.is_some_and(|status| status["resources"].is_null()) {
        spec.forbidden("the pod's node does not report resources, so it cannot resize them");
    }
    for list in LISTS {
        let old = old["spec"][list].items();
        if spec[list].items().len() != old.len() {
            spec.field(list).forbidden("containers may not be added or removed on resize");
            continue;
        }
        for (container, old) in spec.each(list).zip(old) {
            if container["name"] != old["name"] {
                container.field("name").forbidden("containers may not be renamed or reordered on resize");
            } else if list == "containers" || is_sidecar(old) {
                resources(&container.field("resources"), &old["resources"], &spec);
                if list == "initContainers" && container["resizePolicy"] != old["resizePolicy"] {
                    spec.forbidden("only cpu and memory resources for sidecar containers are mutable");
                }
            } else if container.value != old {
                spec.forbidden("resources for non-sidecar init containers are immutable");
            }
        }
    }
}

fn why_never(pod: &Value) -> Option<&'static str> {
    let is_set = |value: &Value| value.entries().next().is_some();
    let causes = [
        (is_mirror(pod), "static pods cannot be resized"),
        (pod["spec"]["os"]["name"] == "windows", "pods for Windows cannot be resized"),
        (is_set(&pod["spec"]["resources"]), "pods with resources of their own cannot be resized"),
    ];
    causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))
}

fn resources(new: &At, old: &Value, spec: &At) {
    let mut is_rest_kept = new["claims"] == old["claims"];
    for side in ["requests", "limits"] {
        let (new, old) = (new.field(side), &old[side]);
        if old.entries().any(|(name, _)| new[name].is_null()) {
            new.forbidden(format_args!("resource {side} cannot be removed"));
        }
        let mut names = new.entries().chain(old.entries()).map(|(name, _)| name);
        is_rest_kept &= names.all(|name| matches!(name, "cpu" | "memory") || new[name] == old[name]);
    }
    if !is_rest_kept {
        spec.forbidden("only cpu and memory resources are mutable");
    }
}
