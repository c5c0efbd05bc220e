//! The parts of a pod that several checks go through.

use serde_json::Value;

use crate::Json;

/// The annotation that marks a pod as the mirror of a static one.
pub const MIRROR: &str = "kubernetes.io/config.mirror";

pub fn is_mirror(pod: &Value) -> bool {
    !pod["metadata"]["annotations"][MIRROR].is_null()
}

/// Whether a pod in this phase has ended for good.
pub fn is_final(phase: &str) -> bool {
    matches!(phase, "Succeeded" | "Failed")
}

pub fn is_finished(pod: &Value) -> bool {
    is_final(pod["status"]["phase"].text())
}

/// Init, app and ephemeral containers, in that order.
pub fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers", "ephemeralContainers"].into_iter().flat_map(|list| spec[list].items())
}

/// The sources of all its projected volumes.
pub fn projections(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["volumes"].items().iter().flat_map(|volume| volume["projected"]["sources"].items())
}

/// The names of the Secrets that its containers and volumes use. Pull secrets are not among them.
pub fn secrets(spec: &Value) -> impl Iterator<Item = &str> {
    let sources = spec["volumes"].items().iter().flat_map(Json::entries);
    let of_volumes = sources.flat_map(|(_, source)| {
        [&source["secretName"], &source["secretRef"]["name"], &source["nodePublishSecretRef"]["name"]]
    });
    let projected = projections(spec).map(|source| &source["secret"]["name"]);
    of_volumes.chain(projected).chain(environment(spec, "secretRef", "secretKeyRef")).filter_map(Value::as_str)
}

pub fn pull_secrets(spec: &Value) -> impl Iterator<Item = &str> {
    spec["imagePullSecrets"].items().iter().filter_map(|secret| secret["name"].as_str())
}

pub fn config_maps(spec: &Value) -> impl Iterator<Item = &str> {
    let of_volumes = spec["volumes"].items().iter().chain(projections(spec)).map(|source| &source["configMap"]["name"]);
    of_volumes.chain(environment(spec, "configMapRef", "configMapKeyRef")).filter_map(Value::as_str)
}

fn environment<'a>(spec: &'a Value, whole: &'a str, one_key: &'a str) -> impl Iterator<Item = &'a Value> {
    containers(spec).flat_map(move |container| {
        let wholes = container["envFrom"].items().iter().map(move |source| &source[whole]["name"]);
        wholes.chain(container["env"].items().iter().map(move |variable| &variable["valueFrom"][one_key]["name"]))
    })
}
