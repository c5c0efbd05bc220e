//! Measures one pod's share of a shortage.

use std::sync::Arc;

use minke_meters::Footprint;
use minke_node::PodView;
use minke_usage::{PodViewExt, Usage};

use super::levels::Contents;
use super::ranking::Consumption;
use crate::threshold::Resource;

pub(super) async fn measure(
    usage: &Arc<Usage>,
    pod: &PodView,
    resource: Resource,
    disk: Contents,
) -> Option<Consumption> {
    if !resource.is_disk() {
        let pod = pod.clone();
        return tokio::task::spawn_blocking(move || in_cgroups(&pod, resource)).await.ok()?;
    }
    pod.sandbox_id.as_ref()?;
    let storage = usage.storage_of(pod).await;
    let parts = [disk.node_files.then(|| storage.node_files()), disk.layers.then(|| storage.layers())];
    let total: Footprint = parts.into_iter().flatten().sum();
    let is_partial = (disk.node_files && !storage.has_all_node_files) || (disk.layers && !storage.has_all_layers);
    if resource == Resource::Inodes {
        return Some(Consumption { total: total.inodes, containers: Vec::new(), is_partial });
    }
    let containers = storage.containers.iter().map(|container| (container.name.clone(), container.total().bytes));
    Some(Consumption { total: total.bytes, containers: containers.collect(), is_partial })
}

fn in_cgroups(pod: &PodView, resource: Resource) -> Option<Consumption> {
    let cgroup = pod.cgroup.as_ref()?;
    if resource == Resource::Pids {
        let total = cgroup.threads().or_else(|_| cgroup.processes().map(|pids| pids.len() as u64)).ok()?;
        return Some(Consumption { total, ..Default::default() });
    }
    let containers = pod.container_cgroups().into_iter();
    let containers = containers.filter_map(|(name, cgroup)| Some((name, cgroup.memory().ok()?.working_set)));
    Some(Consumption { total: cgroup.memory().ok()?.working_set, containers: containers.collect(), is_partial: false })
}
