//! Evicts pods that are over their own limits on storage.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Container, PodSpec};
use minke_node::Eviction;
use minke_schema::{Quantity, Resources, pod_limits};
use minke_usage::PodStorage;

use crate::context::Context;
use crate::evictions::LEAST_GRACE;
use crate::threshold::units;

const STORAGE: &str = "ephemeral-storage";

pub(crate) async fn enforce(context: Arc<Context>) {
    if !context.config.eviction.storage_limits {
        return;
    }
    loop {
        tokio::time::sleep(context.config.eviction.period).await;
        for pod in context.evictions.candidates() {
            if let Some(spec) = pod.pod.spec.as_ref().filter(|spec| has_limit(spec))
                && let Some((cause, message)) = excess(spec, &context.usage.storage_of(&pod).await)
            {
                let eviction = Eviction { message, max_grace: Some(LEAST_GRACE), node_pressure: false };
                context.evictions.evict(&pod, cause, eviction);
            }
        }
    }
}

fn has_limit(spec: &PodSpec) -> bool {
    volume_limits(spec).chain(container_limits(spec)).next().is_some()
}

/// The first limit that is exceeded: its name in metrics, and the message for the pod.
fn excess(spec: &PodSpec, storage: &PodStorage) -> Option<(&'static str, String)> {
    let volume_is_over = |&(name, limit): &(&str, Quantity)| {
        storage.volumes.iter().any(|volume| volume.name == name && volume.footprint.bytes > units(limit))
    };
    if let Some((name, limit)) = volume_limits(spec).find(volume_is_over) {
        return Some((
            "emptydirfs.limit",
            format!("Usage of EmptyDir volume {name:?} exceeds the limit \"{limit}\". "),
        ));
    }
    let pod_is_over = |limit: &Quantity| !limit.is_zero() && storage.total().bytes > units(*limit);
    if let Some(limit) = pod_limits(spec).get(STORAGE).filter(pod_is_over) {
        let message = format!("Pod ephemeral local storage usage exceeds the total limit of containers {limit}. ");
        return Some(("ephemeralpodfs.limit", message));
    }
    let (name, limit) = container_limits(spec).find(|&(name, limit)| {
        storage.containers.iter().any(|container| container.name == name && container.total().bytes > units(limit))
    })?;
    let message = format!("Container {name} exceeded its local ephemeral storage limit \"{limit}\". ");
    Some(("ephemeralcontainerfs.limit", message))
}

/// A volume in memory is a filesystem of that size, which needs no watching.
fn volume_limits(spec: &PodSpec) -> impl Iterator<Item = (&str, Quantity)> {
    spec.volumes.iter().flatten().filter_map(|volume| {
        let on_disk = volume.empty_dir.as_ref().filter(|source| source.medium.as_deref().is_none_or(str::is_empty))?;
        let limit = Quantity::try_from(on_disk.size_limit.as_ref()?).ok()?;
        (limit > Quantity::ZERO).then_some((volume.name.as_str(), limit))
    })
}

fn container_limits(spec: &PodSpec) -> impl Iterator<Item = (&str, Quantity)> {
    containers(spec).filter_map(|container| {
        let limit = Resources::limits(container.resources.as_ref()).get(STORAGE)?;
        (limit > Quantity::ZERO).then_some((container.name.as_str(), limit))
    })
}

/// Ephemeral containers have no resources.
pub(crate) fn containers(spec: &PodSpec) -> impl Iterator<Item = &Container> {
    spec.init_containers.iter().flatten().chain(&spec.containers)
}

#[cfg(test)]
mod tests {
    use minke_meters::Footprint;
    use minke_usage::{ContainerStorage, VolumeStorage};
    use serde_json::{Value, json};

    use super::*;

    fn limited(name: &str, limit: &str) -> Value {
        json!({"name": name, "resources": {"limits": {STORAGE: limit}}})
    }

    /// KiB in the layers of `app` and `side`, in the logs of `app`, and in the volumes `disk` and `memory`.
    fn using([app, side, logs, disk, memory]: [u64; 5]) -> PodStorage {
        let size = |kib| Footprint { bytes: kib << 10, inodes: 1 };
        let container = |name: &str, layer, logs| ContainerStorage {
            name: name.into(),
            layer: Some(size(layer)),
            logs: Some(size(logs)),
        };
        let volume = |name: &str, kib| VolumeStorage {
            name: name.into(),
            footprint: size(kib),
            is_on_disk: name == "disk",
            ..Default::default()
        };
        let containers = vec![container("app", app, logs), container("side", side, 0)];
        PodStorage { containers, volumes: vec![volume("disk", disk), volume("memory", memory)], ..Default::default() }
    }

    #[test]
    fn volumes_come_before_the_pod_and_the_pod_before_its_containers() {
        let mut sidecar = limited("side", "20Ki");
        sidecar["restartPolicy"] = "Always".into();
        let volumes = json!([{"name": "disk", "emptyDir": {"sizeLimit": "25Ki"}}, {"name": "memory"}]);
        let spec = json!({"initContainers": [sidecar], "containers": [limited("app", "10Ki")], "volumes": volumes});
        let spec = serde_json::from_value(spec).unwrap();
        let of_pod = "Pod ephemeral local storage usage exceeds the total limit of containers 30Ki. ";
        for (usage, expected) in [
            ([5, 20, 5, 0, 999], None),
            ([5, 0, 0, 25, 0], None),
            ([5, 0, 6, 0, 0], Some("Container app exceeded its local ephemeral storage limit \"10Ki\". ")),
            ([0, 21, 0, 0, 0], Some("Container side exceeded its local ephemeral storage limit \"20Ki\". ")),
            ([5, 5, 0, 21, 0], Some(of_pod)),
            ([31, 0, 0, 0, 0], Some(of_pod)),
            ([99, 0, 0, 26, 0], Some("Usage of EmptyDir volume \"disk\" exceeds the limit \"25Ki\". ")),
        ] {
            assert_eq!(excess(&spec, &using(usage)).map(|(_, message)| message).as_deref(), expected, "{usage:?}");
        }
    }

    #[test]
    fn only_a_limit_that_can_be_exceeded_is_worth_measuring_for() {
        let volume = |source| json!({"containers": [], "volumes": [{"name": "disk", "emptyDir": source}]});
        for (spec, expected) in [
            (json!({"containers": [{"name": "app"}]}), false),
            (json!({"containers": [limited("app", "0")]}), false),
            (json!({"containers": [], "initContainers": [limited("side", "1")]}), true),
            (volume(json!({})), false),
            (volume(json!({"sizeLimit": "1", "medium": ""})), true),
            (volume(json!({"sizeLimit": "1", "medium": "Memory"})), false),
        ] {
            let spec = serde_json::from_value(spec).unwrap();
            assert_eq!((has_limit(&spec), excess(&spec, &using([9; 5])).is_some()), (expected, expected), "{spec:?}");
        }
    }
}
