//! What an earlier process of the node left: sorting it by pod, and removing what no source names any longer.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::{Container, Lifecycle, Pod, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use minke_cri::{ContainerFilter, PodSandboxFilter};
use serde::de::DeserializeOwned;

use crate::SOURCE_ANNOTATION;
use crate::actions::Listed;
use crate::context::NodeContext;
use crate::layout::PODS;
use crate::requests::{
    GRACE_ANNOTATION, POD_NAME_LABEL, POD_NAMESPACE_LABEL, POD_UID_LABEL, PORTS_ANNOTATION, PRE_STOP_ANNOTATION,
    SIDECAR_ANNOTATION,
};
use crate::volumes::external;

/// By uid. What lacks Kubernetes' labels is somebody else's.
pub(crate) async fn survey(node: &NodeContext) -> minke_cri::Result<HashMap<String, Listed>> {
    let mut pods = HashMap::<String, Listed>::new();
    for sandbox in node.ask(node.runtime.list_pod_sandboxes(&PodSandboxFilter::default())).await? {
        if let Some(uid) = sandbox.labels.get(POD_UID_LABEL) {
            pods.entry(uid.clone()).or_default().sandboxes.push(sandbox);
        }
    }
    for container in node.ask(node.runtime.list_containers(&ContainerFilter::default())).await? {
        if let Some(pod) = container.labels.get(POD_UID_LABEL).and_then(|uid| pods.get_mut(uid)) {
            pod.containers.push(container);
        }
    }
    Ok(pods)
}

/// As much of a pod as its containers' annotations tell, which is enough to stop it gracefully.
pub(crate) fn outline(uid: &str, listed: &Listed) -> Pod {
    fn read<T: DeserializeOwned>(annotations: &BTreeMap<String, String>, key: &str) -> Option<T> {
        serde_json::from_str(annotations.get(key)?).and_then(serde_json::from_value).ok()
    }
    let (mut containers, mut sidecars) = (BTreeMap::new(), BTreeMap::<usize, _>::new());
    for row in &listed.containers {
        let name = row.metadata.as_ref().map(|metadata| metadata.name.clone()).unwrap_or_default();
        let lifecycle = Some(Lifecycle { pre_stop: read(&row.annotations, PRE_STOP_ANNOTATION), ..Default::default() });
        let ports = read(&row.annotations, PORTS_ANNOTATION);
        let container =
            Container { name, lifecycle, ports, image_pull_policy: Some("Never".into()), ..Default::default() };
        match read(&row.annotations, SIDECAR_ANNOTATION) {
            Some(place) => sidecars.insert(place, Container { restart_policy: Some("Always".into()), ..container }),
            None => containers.insert(container.name.clone(), container),
        };
    }
    // An earlier run may lack the annotation.
    containers.retain(|name, _| sidecars.values().all(|sidecar| sidecar.name != *name));
    let label = |key| listed.sandboxes.first().and_then(|sandbox| sandbox.labels.get(key)).cloned();
    let source = listed.sandboxes.first().and_then(|sandbox| sandbox.annotations.get(SOURCE_ANNOTATION));
    let metadata = ObjectMeta {
        name: label(POD_NAME_LABEL),
        namespace: label(POD_NAMESPACE_LABEL),
        uid: Some(uid.into()),
        annotations: source.map(|source| [(SOURCE_ANNOTATION.into(), source.clone())].into()),
        ..Default::default()
    };
    let spec = PodSpec {
        init_containers: Some(sidecars.into_values().collect()),
        containers: containers.into_values().collect(),
        restart_policy: Some("Never".into()),
        dns_policy: Some("None".into()),
        termination_grace_period_seconds: listed
            .containers
            .iter()
            .find_map(|row| read(&row.annotations, GRACE_ANNOTATION)),
        ..Default::default()
    };
    Pod { metadata, spec: Some(spec), status: None }
}

/// Removes the directory and the cgroup of every pod that the node does not have, and unstages what no pod uses.
pub(crate) async fn remove_traces(node: &Arc<NodeContext>) {
    let own = node.clone();
    let with_volumes = tokio::task::spawn_blocking(move || remove_plain_traces(&own)).await.unwrap_or_default();
    external::unstage_unused(&node.storage);
    let remove = async |uid: &String| {
        external::release_orphan(node, uid).await;
        let directory = node.config.root_dir.join(PODS).join(uid);
        let _ = tokio::task::spawn_blocking(move || remove_directory(&directory)).await;
    };
    join_all(with_volumes.iter().map(remove)).await;
}

/// It blocks. Returns the uids of those whose volumes have to be given back first.
fn remove_plain_traces(node: &NodeContext) -> Vec<String> {
    let is_unknown = |uid: &str| node.roster().address(uid).is_none();
    for (uid, cgroup) in node.cgroups.list().into_iter().filter(|(uid, _)| is_unknown(uid)) {
        if let Err(error) = minke_systemd::remove(&cgroup) {
            tracing::warn!("cannot remove the cgroup of pod {uid}, which is gone: {error}");
        }
    }
    let mut with_volumes = Vec::new();
    for entry in fs::read_dir(node.config.root_dir.join(PODS)).into_iter().flatten().flatten() {
        match entry.file_name().to_string_lossy() {
            uid if !is_unknown(&uid) => {}
            uid if external::may_have(node, &uid) => with_volumes.push(uid.into()),
            _ => remove_directory(&entry.path()),
        }
    }
    with_volumes
}

fn remove_directory(directory: &Path) {
    if let Err(error) = minke_volumes::remove_tree(directory) {
        tracing::warn!("cannot remove the files of a pod that is gone: {error}");
    }
}
