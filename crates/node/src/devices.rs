//! A pod's devices: they are allocated before its sandbox, whose network plugin may ask which they are.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::{Container, Pod};
use minke_cri::{CdiDevice, ContainerConfig, ContainerState, Device, Mount};
use minke_devices::{Demand, Devices, Equipment, Failure, PodOutline, Want};
use minke_lifecycle::Ending;
use minke_model::formats::is_extended_resource;
use minke_schema::Resources;

use crate::Node;
use crate::actions::Listed;
use crate::admission::NO_DEVICES;
use crate::context::{NodeContext, PodContext};
use crate::pod::{PodExt, is_sidecar};

/// A container's ids by resource, which tell who has what if the checkpoint is lost.
const IDS_ANNOTATION: &str = "minke.devices";
const TOO_LATE: &str = "the pod is being stopped, and its devices are not ready";

/// A plugin that refuses a pod's `first` sandbox ends the pod, as it would at the kubelet's admission.
pub(crate) async fn allocate(context: &PodContext, is_first: bool) -> Result<(), String> {
    let wants = wants(&context.pod);
    let Some(devices) = context.node.config.devices.as_ref().filter(|_| !wants.is_empty()) else { return Ok(()) };
    let remark = |message| context.warn(None, "DevicesNotReady", message);
    let demand = Demand { pod: context.pod.uid(), wants, remark: &remark };
    match context.ending.run_until_cancelled(devices.allocate(&demand)).await.ok_or(TOO_LATE)? {
        Ok(()) => Ok(()),
        Err(Failure::Refused(cause)) if is_first => {
            let message = format!("Pod was rejected: Allocate failed due to {cause}");
            let rejection = Ending::Reject { reason: NO_DEVICES.into(), message };
            context.node.roster().address(demand.pod).into_iter().for_each(|address| address.impose(rejection.clone()));
            context.ending.cancelled().await;
            Err(cause)
        }
        Err(Failure::Refused(cause) | Failure::Passing(cause)) => Err(cause),
    }
}

/// What the plugins want in one run of a container.
pub(crate) async fn equipment(context: &PodContext, container: &str) -> Result<Equipment, String> {
    let wants = wants(&context.pod);
    let Some(devices) = context.node.config.devices.as_ref().filter(|_| !wants.is_empty()) else {
        return Ok(Equipment::default());
    };
    let remark = |message| context.warn(Some(container), "DevicesNotReady", message);
    let demand = Demand { pod: context.pod.uid(), wants, remark: &remark };
    let equipped =
        async { devices.equip(&demand, container).await.map_err(|(Failure::Refused(it) | Failure::Passing(it))| it) };
    context.unless_ending_with(TOO_LATE, equipped).await
}

/// Adds all but the variables. Where the pod or the node has set the same, that stands.
pub(crate) fn install(context: &PodContext, container: &str, equipment: Equipment, config: &mut ContainerConfig) {
    let Equipment { mounts, nodes, annotations, cdi_names, variables: _ } = equipment;
    let is_free = |path: &String| config.mounts.iter().all(|own| own.container_path != *path);
    let mounts = mounts.into_iter().filter(|mount| is_free(&mount.container_path)).map(|mount| Mount {
        container_path: mount.container_path,
        host_path: mount.host_path,
        readonly: mount.read_only,
        ..Mount::default()
    });
    let mounts: Vec<_> = mounts.collect();
    config.mounts.splice(..0, mounts);
    config.devices.extend(nodes.into_iter().map(|node| Device {
        container_path: node.container_path,
        host_path: node.host_path,
        permissions: node.permissions,
    }));
    config.cdi_devices.extend(cdi_names.into_iter().map(|name| CdiDevice { name }));
    for (key, value) in annotations {
        config.annotations.entry(key).or_insert(value);
    }
    let ids = context.node.config.devices.as_ref().map(|devices| devices.ids_of(context.pod.uid(), container));
    let ids = ids.filter(|ids| !ids.is_empty()).and_then(|ids| serde_json::to_string(&ids).ok());
    config.annotations.extend(ids.map(|ids| (IDS_ANNOTATION.into(), ids)));
}

/// Adds to a runtime's error the plugins that had a say in the container, since it may be their fault.
pub(crate) fn with_plugins(context: &PodContext, container: &str, error: impl std::fmt::Display) -> String {
    let ids = context.node.config.devices.iter().flat_map(|devices| devices.ids_of(context.pod.uid(), container));
    match ids.map(|(resource, _)| resource).collect::<Vec<_>>().join(" and ").as_str() {
        "" => error.to_string(),
        resources => format!("{error} (with what the device plugin of {resources} asks for)"),
    }
}

/// Takes up what the containers of an earlier node say that they have.
pub(crate) fn recover(node: &NodeContext, found: &HashMap<String, Listed>) {
    let Some(devices) = &node.config.devices else { return };
    for (uid, listed) in found {
        // The devices of one that has ended may since have gone to another pod.
        for row in listed.containers.iter().filter(|row| row.state() != ContainerState::Exited) {
            let ids = row.annotations.get(IDS_ANNOTATION).and_then(|json| serde_json::from_str(json).ok());
            ids.zip(row.metadata.as_ref()).into_iter().for_each(|(ids, it)| devices.recover(uid, &it.name, ids));
        }
    }
}

/// Once every source has been read: frees the devices of pods of which nothing else is left.
pub(crate) fn release_unknown(node: &NodeContext) {
    let (Some(devices), roster) = (&node.config.devices, node.roster()) else { return };
    devices.holders().iter().filter(|uid| roster.address(uid).is_none()).for_each(|uid| devices.release(uid));
}

fn wants(pod: &Pod) -> Vec<Want> {
    let init_count = pod.spec().init_containers.as_ref().map_or(0, Vec::len);
    let of_container = |(index, container): (usize, &Container)| {
        let (limits, is_passing) =
            (Resources::limits(container.resources.as_ref()), index < init_count && !is_sidecar(container));
        let extended = limits.iter().filter(|(name, amount)| is_extended_resource(name) && amount.value() > 0);
        let want = |(name, amount): (&str, minke_schema::Quantity)| Want {
            container: container.name.clone(),
            resource: name.into(),
            count: amount.value().try_into().unwrap_or(usize::MAX),
            is_passing,
        };
        extended.map(want).collect::<Vec<_>>()
    };
    pod.containers().enumerate().flat_map(of_container).collect()
}

impl Node {
    pub fn devices(&self) -> Option<&Devices> {
        self.context.config.devices.as_deref()
    }

    /// The pods that have not finished, as the pod-resources socket shows them.
    pub fn outlines(&self) -> Vec<PodOutline> {
        let outline = |pod: &Pod| PodOutline {
            uid: pod.uid().into(),
            namespace: pod.namespace().into(),
            name: pod.name().into(),
            containers: pod.lasting_containers().map(|container| container.name.clone()).collect(),
        };
        self.context.roster().granted().map(|(pod, _)| outline(&pod)).collect()
    }
}
