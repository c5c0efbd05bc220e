//! Turns a pod's spec into what the runtime is asked to make, under the kubelet's labels and annotations.

pub(crate) mod container;
pub(crate) mod sandbox;
mod security;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;

use crate::pod::PodExt;

pub(crate) const POD_UID_LABEL: &str = "io.kubernetes.pod.uid";

fn pod_labels(pod: &Pod) -> BTreeMap<String, String> {
    [
        ("io.kubernetes.pod.name", pod.name()),
        ("io.kubernetes.pod.namespace", pod.namespace()),
        (POD_UID_LABEL, pod.uid()),
    ]
    .map(|(key, value)| (key.to_owned(), value.to_owned()))
    .into()
}
