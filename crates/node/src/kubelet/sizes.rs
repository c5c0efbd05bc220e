//! The kubelet's two files of containers' resources, kept right for the day that it comes back.
//!
//! Without the first it would reject a running pod whose resize does not fit. Without the second it would take every
//! container for resized, and restart those whose `resizePolicy` says so.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus, ResourceRequirements};
use minke_files::{Flush, PUBLIC, replace};
use minke_model::go_checksum;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::Node;
use crate::pod::PodExt;

const FILES: [&str; 2] = ["allocated_pods_state", "actuated_pods_state"];
/// Gathers a burst of pods into one write, which then competes with no pod's start.
const PAUSE: Duration = Duration::from_millis(200);
/// The roster does not tell when a resize has been made.
const RECHECK_OF_RESIZE: Duration = Duration::from_secs(1);

/// By uid, then by container.
type Sizes<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a ResourceRequirements>>;

impl Node {
    /// Call it once every source has been read. It never returns.
    pub async fn keep_sizes_for_kubelet(&self) {
        let (changed, mut written) = (self.context.roster().changed.clone(), None::<[String; 2]>);
        loop {
            sleep(PAUSE).await;
            let pods = Vec::from_iter(self.context.roster().granted());
            let is_any_resizing = pods.iter().any(|(_, status)| is_resizing(status));
            // On a full node encoding takes milliseconds, for which the task that receives new pods must not stop.
            let context = self.context.clone();
            let keep = move || {
                let texts = encode_both(&pods);
                if written.as_ref() != Some(&texts) {
                    write_both(&context.config.root_dir, &texts);
                }
                texts
            };
            written = tokio::task::spawn_blocking(keep).await.ok();
            if is_any_resizing {
                let _ = timeout(RECHECK_OF_RESIZE, changed.notified()).await;
            } else {
                changed.notified().await;
            }
        }
    }
}

fn is_resizing(status: &PodStatus) -> bool {
    status.conditions.iter().flatten().any(|condition| condition.type_ == "PodResizeInProgress")
}

/// What `shown` has of a container goes before its spec. One with no resources needs no entry.
fn add<'a>(sizes: &mut Sizes<'a>, pod: &'a Pod, shown: Option<&'a PodStatus>) {
    for container in pod.containers() {
        let statuses = shown.into_iter().flat_map(|it| it.init_container_statuses.iter().chain(&it.container_statuses));
        let shown = statuses.flatten().find(|status| status.name == container.name);
        let resources = shown.and_then(|status| status.resources.as_ref()).or(container.resources.as_ref());
        if let Some(resources) = resources.filter(|it| it.requests.is_some() || it.limits.is_some()) {
            sizes.entry(pod.uid()).or_default().insert(&container.name, resources);
        }
    }
}

fn encode_both(pods: &[(Arc<Pod>, Arc<PodStatus>)]) -> [String; 2] {
    let (mut allocated, mut actuated) = (Sizes::new(), Sizes::new());
    for (pod, status) in pods {
        add(&mut allocated, pod, None);
        add(&mut actuated, pod, is_resizing(status).then_some(status));
    }
    [allocated, actuated].map(|sizes| encode(&sizes))
}

fn encode(sizes: &Sizes) -> String {
    let entries = BTreeMap::from_iter(sizes.iter().map(|(uid, all)| (uid, json!({"ContainerResources": all}))));
    let data = json!({"entries": entries}).to_string();
    json!({"checksum": go_checksum(&format!("(string){data}")), "data": data}).to_string()
}

fn write_both(root_dir: &Path, texts: &[String; 2]) {
    for (name, text) in FILES.into_iter().zip(texts) {
        let path = root_dir.join(name);
        // It is flushed, since the kubelet does not start beside a damaged one.
        if let Err(error) = replace(&path, text.as_bytes(), PUBLIC, Flush::Contents) {
            // The kubelet does better with none than with one that is out of date.
            let _ = fs::remove_file(&path);
            tracing::warn!("cannot write {}, which only the kubelet would read: {error}", path.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::pod::example;

    #[test]
    fn a_container_has_what_its_status_shows_until_a_resize_is_made() {
        let cpu = |amount| json!({"requests": {"cpu": amount}});
        let pod = example(json!({"containers": [{"name": "a", "resources": cpu("2")}, {"name": "b"}]}));
        let status = json!({"containerStatuses": [{"name": "a", "resources": cpu("1")}]});
        let status = serde_json::from_value(status).unwrap();
        for (shown, amount) in [(None, "2"), (Some(&status), "1")] {
            let mut sizes = Sizes::new();
            add(&mut sizes, &pod, shown);
            let file: Value = serde_json::from_str(&encode(&sizes)).unwrap();
            let data: Value = serde_json::from_str(file["data"].as_str().unwrap()).unwrap();
            assert_eq!(data, json!({"entries": {"u1": {"ContainerResources": {"a": cpu(amount)}}}}));
        }
    }
}
