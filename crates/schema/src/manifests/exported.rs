//! Removes what a cluster added to an object, so that the output of `kubectl get -o yaml` runs afresh.

use serde_json::Value;

use minke_yaml::Node;

const SERVER_METADATA: [&str; 10] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Removes what every kind's server owns.
pub(super) fn strip_object(object: &mut Value) {
    take(object, "status");
    if let Some(metadata) = object.get_mut("metadata") {
        SERVER_METADATA.iter().for_each(|name| drop(take(metadata, name)));
    }
}

/// The same for an object that is to be applied, if it has been in a cluster. Nothing there has the UIDs that it names:
/// it would be collected for lack of its owner, and a volume would be reclaimed for lack of its claim.
pub(super) fn strip_if_exported(object: &mut Value) {
    if ["uid", "resourceVersion", "managedFields"].iter().all(|name| object["metadata"][name].is_null()) {
        return;
    }
    strip_object(object);
    if object["kind"] == "PersistentVolume"
        && let Some(claim) = object.pointer_mut("/spec/claimRef")
    {
        ["uid", "resourceVersion"].iter().for_each(|name| drop(take(claim, name)));
    }
}

/// Removes what admission and `kubectl debug` gave a pod, and returns notes on it. It goes before [`strip_object`].
pub(super) fn strip_pod(pod: &mut Node) -> Vec<String> {
    let mut notes = Vec::new();
    let was_live = pod.value["metadata"]["uid"].is_string() || pod.value["status"]["phase"].is_string();
    if was_live && pod.value.get_mut("spec").and_then(|spec| take(spec, "ephemeralContainers")).is_some() {
        notes.push("left out the ephemeral containers that were added to the pod while it ran".into());
    }
    // It needs the cluster's token and CA, and the pod would wait for them for ever.
    let is_api_access = |volume: &&Value| {
        volume["name"].as_str().is_some_and(|name| name.starts_with("kube-api-access-"))
            && volume["projected"].is_object()
    };
    let Some(volume) = pod.value["spec"]["volumes"].as_array().and_then(|all| all.iter().find(is_api_access)) else {
        return notes;
    };
    let name = volume["name"].clone();
    remove_named(pod, "spec.volumes", &name);
    for list in ["initContainers", "containers"] {
        for index in 0..pod.value["spec"][list].as_array().map_or(0, Vec::len) {
            remove_named(pod, &format!("spec.{list}[{index}].volumeMounts"), &name);
        }
    }
    notes.push(format!("left out the volume {name}, which held the credentials of the pod's old cluster"));
    notes
}

fn take(object: &mut Value, name: &str) -> Option<Value> {
    object.as_object_mut()?.remove(name)
}

/// Removes items and their places together, so that later items keep their lines.
fn remove_named(node: &mut Node, path: &str, name: &Value) {
    let Some(Value::Array(items)) = node.value.pointer_mut(&pointer(path)) else { return };
    let places = node.places.take_items(path).into_iter().zip(items.iter());
    node.places.set_items(path, places.filter(|(_, item)| item["name"] != *name).map(|(place, _)| place));
    items.retain(|item| item["name"] != *name);
}

/// The JSON pointer for a path of plain field names and indexes.
pub(super) fn pointer(path: &str) -> String {
    format!("/{}", path.replace(['.', '['], "/").replace(']', ""))
}
