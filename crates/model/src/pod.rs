//! The parts of a pod that several checks go through.

use serde_json::Value;

use crate::Json;

/// The annotation that marks a pod as the mirror of a static one.
pub const MIRROR: &str = "kubernetes.io/config.mirror";
pub const REJECTED_IN_SHUTDOWN: &str = "NodeShutdown";
const ENDED_BY_SHUTDOWN: &str = "Terminated";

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

/// Whether a pod's `status.reason` says that its node's shutdown ended it or turned it away.
pub fn is_shutdown(reason: &str) -> bool {
    matches!(reason, ENDED_BY_SHUTDOWN | REJECTED_IN_SHUTDOWN)
}

/// Whether a shutdown has turned the pod away, or has ended it where its restart policy would have it go on.
pub fn is_cut_short(pod: &Value) -> bool {
    shows_cut_short([&pod["status"]["reason"], &pod["status"]["phase"], &pod["spec"]["restartPolicy"]].map(Json::text))
}

/// The same, by those three fields.
pub fn shows_cut_short([reason, phase, restart_policy]: [&str; 3]) -> bool {
    match (reason, restart_policy) {
        (REJECTED_IN_SHUTDOWN, _) => true,
        (ENDED_BY_SHUTDOWN, "OnFailure") => phase == "Failed",
        (ENDED_BY_SHUTDOWN, policy) => policy != "Never",
        _ => false,
    }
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
