//! All devices, and the grants that pods hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::plugin::Plugin;
use crate::protocol::Equipment;
use crate::{Offer, Offers, Supply};

#[derive(Default)]
pub(crate) struct Inventory {
    /// None is ever removed, or a pod that asks for it would run with no device.
    pub resources: BTreeMap<String, Resource>,
    /// By the pod's uid.
    pub grants: BTreeMap<String, Vec<Grant>>,
    /// Counts the changes.
    pub version: u64,
}

#[derive(Default)]
pub(crate) struct Resource {
    pub presence: Presence,
    /// The last to have registered, unless none has since the node started.
    pub plugin: Option<Arc<Plugin>>,
    pub devices: Listing,
    /// Follows the plugin, and then waits for its return.
    pub follower: Option<AbortOnDropHandle<()>>,
    /// Held while a pod's devices are chosen.
    pub turn: Arc<Mutex<()>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Presence {
    #[default]
    Awaited,
    /// The plugin is there, and has listed its devices.
    Serving,
    /// It has been away for too long.
    Gone,
}

/// By id.
pub(crate) type Listing = BTreeMap<String, Device>;

#[derive(PartialEq)]
pub(crate) struct Device {
    pub is_healthy: bool,
    pub numa_nodes: Vec<i64>,
}

/// One container's devices of one resource.
#[derive(Clone)]
pub(crate) struct Grant {
    pub container: String,
    pub resource: String,
    /// By id, with the NUMA nodes of each.
    pub devices: BTreeMap<String, Vec<i64>>,
    /// None until the plugin has given it, or if it was lost with the checkpoint.
    pub equipment: Option<Arc<Equipment>>,
    /// Whether an earlier node made it.
    pub is_recovered: bool,
}

impl Resource {
    /// While the plugin is away, none is.
    pub(crate) fn healthy(&self) -> impl Iterator<Item = (&String, &Device)> {
        self.devices.iter().filter(|(_, device)| device.is_healthy && self.presence == Presence::Serving)
    }

    pub(crate) fn is_healthy(&self, id: &str) -> bool {
        self.presence == Presence::Serving && self.devices.get(id).is_some_and(|device| device.is_healthy)
    }

    pub(crate) fn serving_plugin(&self) -> Option<Arc<Plugin>> {
        self.plugin.clone().filter(|_| self.presence == Presence::Serving)
    }
}

impl Grant {
    /// Whether a container may be using the devices. Otherwise they are only set aside.
    pub(crate) fn is_given(&self) -> bool {
        self.equipment.is_some() || self.is_recovered
    }

    pub(crate) fn ids(&self) -> Vec<String> {
        self.devices.keys().cloned().collect()
    }
}

impl Inventory {
    pub(crate) fn offers(&self) -> Offers {
        let offer = |resource: &Resource| Offer { all: resource.devices.len(), healthy: resource.healthy().count() };
        self.resources.iter().map(|(name, resource)| (name.clone(), offer(resource))).collect()
    }

    pub(crate) fn supply(&self, name: &str) -> Option<Supply> {
        let resource = self.resources.get(name)?;
        Some(match resource.presence {
            Presence::Awaited => Supply::Awaited,
            Presence::Gone => Supply::Devices(0),
            Presence::Serving => {
                let ailing = self.held(name).into_iter().filter(|id| !resource.is_healthy(id));
                Supply::Devices(resource.healthy().count() + ailing.count())
            }
        })
    }

    /// The healthy devices that no pod holds.
    pub(crate) fn free(&self, name: &str) -> BTreeSet<String> {
        let (held, healthy) = (self.held(name), self.resources.get(name).into_iter().flat_map(Resource::healthy));
        healthy.map(|(id, _)| id).filter(|id| !held.contains(id)).cloned().collect()
    }

    fn held(&self, name: &str) -> BTreeSet<&String> {
        let grants = self.grants.values().flatten().filter(|grant| grant.resource == name);
        grants.flat_map(|grant| grant.devices.keys()).collect()
    }

    pub(crate) fn grants_of(&self, pod: &str) -> &[Grant] {
        self.grants.get(pod).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn grant(&self, pod: &str, container: &str, resource: &str) -> Option<&Grant> {
        self.grants_of(pod).iter().find(|grant| grant.container == container && grant.resource == resource)
    }

    pub(crate) fn add_grant(&mut self, pod: &str, container: &str, name: &str, ids: Vec<String>) -> &mut Grant {
        let resource = self.resources.entry(name.into()).or_default();
        let placed = |id: String| {
            let numa_nodes = resource.devices.get(&id).map(|device| device.numa_nodes.clone());
            (id, numa_nodes.unwrap_or_default())
        };
        let devices = ids.into_iter().map(placed).collect();
        let grant =
            Grant { container: container.into(), resource: name.into(), devices, equipment: None, is_recovered: false };
        self.grants.entry(pod.into()).or_default().push_mut(grant)
    }
}
