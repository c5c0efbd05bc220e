//! `/pods` and `/runningpods/`.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use minke_cri::{PodSandboxFilter, PodSandboxState};
use serde_json::json;

use super::{RUNTIME_LIMIT, lookup};
use crate::Backend;
use crate::reply::{Refusal, from_runtime};

pub(super) fn all(backend: &Backend) -> Result<Vec<u8>, Refusal> {
    let mut views = backend.pods.list();
    views.sort_by_key(|view| (view.pod.metadata.namespace.clone(), view.pod.metadata.name.clone()));
    let pods = views.iter().map(|view| Pod { status: Some((*view.status).clone()), ..(*view.pod).clone() });
    pod_list(pods.map(|pod| serde_json::to_vec(&pod)))
}

/// As the runtime sees them, so with those that the node no longer wants.
pub(super) async fn running(backend: &Backend) -> Result<Vec<u8>, Refusal> {
    let sandboxes =
        from_runtime(RUNTIME_LIMIT, backend.runtime.list_pod_sandboxes(&PodSandboxFilter::default())).await?;
    let containers = from_runtime(RUNTIME_LIMIT, backend.runtime.list_containers(&lookup::running())).await?;

    let mut pods = BTreeMap::<_, Vec<_>>::new();
    for sandbox in &sandboxes {
        let inside = containers.iter().filter(|container| container.pod_sandbox_id == sandbox.id).map(|container| {
            let (name, image) = (container.metadata.as_ref(), container.image.as_ref());
            json!({"name": name.map(|it| &it.name), "image": image.map(|it| &it.image), "resources": {}})
        });
        let inside: Vec<_> = inside.collect();
        let is_alive = sandbox.state() == PodSandboxState::Ready || !inside.is_empty();
        if let Some(pod) = sandbox.metadata.as_ref().filter(|_| is_alive) {
            pods.entry((&pod.namespace, &pod.name, &pod.uid)).or_default().extend(inside);
        }
    }
    pod_list(pods.into_iter().map(|((namespace, name, uid), containers)| {
        let metadata = json!({"name": name, "namespace": namespace, "uid": uid});
        serde_json::to_vec(&json!({"metadata": metadata, "spec": {"containers": containers}, "status": {}}))
    }))
}

/// Takes one pod at a time, so that there is never a copy of them all.
fn pod_list(pods: impl Iterator<Item = serde_json::Result<Vec<u8>>>) -> Result<Vec<u8>, Refusal> {
    let mut list = br#"{"kind":"PodList","apiVersion":"v1","metadata":{},"items":["#.to_vec();
    for (index, pod) in pods.enumerate() {
        list.extend((index > 0).then_some(b','));
        list.extend(pod.map_err(Refusal::failed)?);
    }
    list.extend(b"]}\n");
    Ok(list)
}
