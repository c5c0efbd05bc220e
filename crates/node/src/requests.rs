//! Turns a pod's spec into what the runtime is asked to make, under the kubelet's labels and annotations.

pub(crate) mod container;
pub(crate) mod sandbox;
mod security;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use minke_model::go_checksum;
use serde_json::Value;

use crate::pod::PodExt;

pub(crate) const POD_NAME_LABEL: &str = "io.kubernetes.pod.name";
pub(crate) const POD_NAMESPACE_LABEL: &str = "io.kubernetes.pod.namespace";
pub(crate) const POD_UID_LABEL: &str = "io.kubernetes.pod.uid";
pub(crate) const HASH_ANNOTATION: &str = "io.kubernetes.container.hash";
pub(crate) const PRE_STOP_ANNOTATION: &str = "io.kubernetes.container.preStopHandler";
pub(crate) const PORTS_ANNOTATION: &str = "io.kubernetes.container.ports";
pub(crate) const GRACE_ANNOTATION: &str = "io.kubernetes.pod.terminationGracePeriod";
/// Only a sidecar has it: its place among the init containers.
pub(crate) const SIDECAR_ANNOTATION: &str = "minke.sidecarPlace";

fn pod_labels(pod: &Pod) -> BTreeMap<String, String> {
    [(POD_NAME_LABEL, pod.name()), (POD_NAMESPACE_LABEL, pod.namespace()), (POD_UID_LABEL, pod.uid())]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into()
}

pub(crate) fn sandbox_labels(pod: &Pod) -> BTreeMap<String, String> {
    pod.metadata.labels.clone().into_iter().flatten().chain(pod_labels(pod)).collect()
}

/// Tells whether a container was made from this image name, which not every runtime keeps as it was written.
///
/// It is the kubelet's value, so either can take over the other's containers: the checksum of some JSON's bytes.
pub(crate) fn container_hash(name: &str, image: &str) -> String {
    let json = format!(r#"{{"image":{},"name":{}}}"#, Value::from(image), Value::from(name));
    let printed = format!("([]uint8)[{}]", json.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>().join(" "));
    format!("{:x}", go_checksum(&printed))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_is_the_one_that_the_kubelet_writes() {
        assert_eq!(super::container_hash("h", "localhost:5000/busybox:1"), "ce4820c3");
    }
}
