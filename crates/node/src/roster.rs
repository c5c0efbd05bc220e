//! Every pod that the node has, and what is decided between them: who is admitted, who waits, and who may grow.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Container, Pod, PodStatus, ResourceRequirements};
use minke_lifecycle::{Ending, PendingResize};
use tokio::sync::{Notify, watch};

use crate::actions::Listed;
use crate::admission::{Ledger, Rejection, check_fields, check_pressure};
use crate::owner::{Address, Hold};
use crate::pod::{PodExt, is_finished};
use crate::{Config, Finding, Placement, Pressure, cgroups, shutdown};

pub(crate) struct Roster {
    /// By uid.
    entries: HashMap<String, Entry>,
    ledger: Ledger,
    cgroups: cgroups::Tree,
    /// The weight that the burstable class was last given.
    burstable_milli_cpu: Option<i64>,
    /// What the runtime had when the node started, of pods that no source has named since.
    pub unclaimed: HashMap<String, Listed>,
    /// Until the node has an object, any pod belongs on it.
    placement: Option<Placement>,
    pub pressure: Pressure,
    pub shutting_down: watch::Sender<bool>,
    /// Told whenever a pod is granted resources, or gives them back.
    pub changed: Arc<Notify>,
    /// Why the runtime cannot give pods a network.
    network_trouble: Option<String>,
}

struct Entry {
    address: Address,
    /// As its source has it.
    wanted: Arc<Pod>,
    /// The same, but with the resources that it has been granted.
    allocated: Arc<Pod>,
    /// The pods that must stop before it starts.
    victims: Vec<String>,
}

impl Roster {
    pub(crate) fn new(config: &Config, cgroups: cgroups::Tree) -> Self {
        Self {
            entries: HashMap::new(),
            ledger: Ledger::new(config),
            cgroups,
            burstable_milli_cpu: None,
            unclaimed: HashMap::new(),
            placement: None,
            pressure: Pressure::default(),
            shutting_down: watch::Sender::new(false),
            changed: Arc::default(),
            network_trouble: None,
        }
    }

    pub(crate) fn address(&self, uid: &str) -> Option<&Address> {
        self.entries.get(uid).map(|entry| &entry.address)
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.entries.values().map(|entry| &entry.address)
    }

    /// Each pod that holds resources, with those that it was granted, and its status.
    pub(crate) fn granted(&self) -> impl Iterator<Item = (Arc<Pod>, Arc<PodStatus>)> {
        let holders = self.entries.iter().filter(|(uid, _)| self.ledger.holds(uid));
        holders.map(|(_, entry)| (entry.allocated.clone(), entry.address.view.borrow().status.clone()))
    }

    pub(crate) fn set_placement(&mut self, placement: Placement) {
        self.ledger.listed.clone_from(&placement.capacity);
        self.placement = Some(placement);
    }

    pub(crate) fn delete(&mut self, uid: &str, grace: Option<Duration>) {
        if let Some(address) = self.address(uid) {
            address.delete(grace);
            self.ledger.promise_devices_of(uid);
        }
    }

    /// `allocated` is the pod as its owner has it.
    pub(crate) fn add(&mut self, wanted: Arc<Pod>, allocated: Arc<Pod>, address: Address) {
        let entry = Entry { address, wanted, allocated, victims: Vec::new() };
        if entry.is_resizing() {
            // It stays as it was until it can be judged beside all other pods.
            entry.address.update(entry.allocated.clone(), shown_as_pending(&entry.wanted));
        }
        self.entries.insert(entry.wanted.uid().into(), entry);
    }

    /// Decides on a pod that was just added, and returns the fields that will have no effect.
    ///
    /// One that has run here keeps its place, whatever has changed since.
    pub(crate) fn admit(&mut self, config: &Config, pod: &Pod, has_run_here: bool) -> Result<Vec<Finding>, Rejection> {
        if is_finished(pod) || !has_run_here && pod.metadata.deletion_timestamp.is_some() {
            return Ok(Vec::new());
        }
        if has_run_here {
            self.ledger.record(pod);
        }
        self.changed.notify_one();
        let warnings = check_fields(config, pod)?;
        let mut victims = Vec::new();
        if !has_run_here {
            shutdown::check(*self.shutting_down.borrow())?;
            check_pressure(self.pressure, pod)?;
            self.placement.iter().try_for_each(|placement| placement.check(pod))?;
            victims = self.ledger.admit(pod)?;
        }
        victims.iter().filter_map(|uid| self.address(uid)).for_each(|victim| victim.impose(Ending::Preempt));
        if let Some(entry) = self.entries.get_mut(pod.uid()) {
            entry.victims = victims;
            entry.address.hold(entry.hold(&self.ledger, self.network_trouble.as_deref()));
        }
        self.weigh_classes();
        Ok(if has_run_here { Vec::new() } else { warnings })
    }

    /// Gives the pod back if it is not known.
    pub(crate) fn update(&mut self, pod: Arc<Pod>) -> Option<Arc<Pod>> {
        let Some(entry) = self.entries.get_mut(pod.uid()) else { return Some(pod) };
        entry.wanted = pod;
        if entry.allocate(&mut self.ledger) {
            self.reconsider();
        }
        None
    }

    /// The pod has stopped for good.
    pub(crate) fn release(&mut self, uid: &str) {
        if self.ledger.release(uid) {
            self.reconsider();
        }
    }

    pub(crate) fn forget(&mut self, uid: &str) {
        self.entries.remove(uid);
    }

    pub(crate) fn set_network_trouble(&mut self, trouble: Option<String>) {
        if self.network_trouble != trouble {
            self.network_trouble = trouble;
            self.reconsider();
        }
    }

    /// Looks again at every pod that waits for something. Pods of higher priority are resized first.
    pub(crate) fn reconsider(&mut self) {
        // The ledger lacks what pods hold that an earlier process left and no source has named yet.
        let is_complete = self.unclaimed.is_empty();
        let mut growing: Vec<_> =
            self.entries.values_mut().filter(|entry| is_complete && entry.is_resizing()).collect();
        growing.sort_by_key(|entry| std::cmp::Reverse(entry.wanted.spec().priority));
        for entry in growing {
            entry.allocate(&mut self.ledger);
        }
        for entry in self.entries.values() {
            entry.address.hold(entry.hold(&self.ledger, self.network_trouble.as_deref()));
        }
        self.weigh_classes();
        self.changed.notify_one();
    }

    fn weigh_classes(&mut self) {
        let milli_cpu = self.ledger.burstable_milli_cpu();
        if self.burstable_milli_cpu.replace(milli_cpu) != Some(milli_cpu) {
            self.cgroups.weigh_burstable(milli_cpu);
        }
    }
}

impl Entry {
    fn is_resizing(&self) -> bool {
        let (wanted, allocated) = (self.wanted.containers(), self.allocated.containers());
        !Arc::ptr_eq(&self.wanted, &self.allocated) && wanted.zip(allocated).any(|(a, b)| a.resources != b.resources)
    }

    /// Passes the newest version on to the owner. Returns whether that changed what the pod holds.
    fn allocate(&mut self, ledger: &mut Ledger) -> bool {
        let is_resizing = self.is_resizing();
        let pending = if is_resizing { ledger.resize(&self.wanted).err() } else { None };
        self.allocated = match pending {
            None => self.wanted.clone(),
            Some(_) => with_resources(&self.wanted, |name| self.allocated.container(name).ok()?.resources.clone()),
        };
        let is_resized = is_resizing && pending.is_none();
        self.address.update(self.allocated.clone(), pending);
        is_resized
    }

    fn hold(&self, ledger: &Ledger, network_trouble: Option<&str>) -> Option<Hold> {
        let no_network = network_trouble.filter(|_| !self.wanted.on_host_network());
        let no_room = self.victims.iter().any(|victim| ledger.holds(victim));
        no_network.map(|trouble| Hold::Network(trouble.into())).or(no_room.then_some(Hold::Preemption))
    }
}

/// A pod that has run here, with the resources that its last status says it had. It may be waiting for more.
pub(crate) fn as_last_seen(pod: &Arc<Pod>) -> Arc<Pod> {
    let Some(status) = &pod.status else { return pod.clone() };
    let status_of = |name: &str| {
        status.init_container_statuses.iter().chain(&status.container_statuses).flatten().find(|each| each.name == name)
    };
    // What it was granted stays granted, though its containers may not have it yet.
    let is_granted = |each: &Container| {
        let asked = each.resources.as_ref().and_then(|asked| asked.requests.as_ref());
        status_of(&each.name).is_some_and(|shown| shown.allocated_resources.as_ref() == asked)
    };
    if shown_as_pending(pod).is_none() && pod.containers().all(is_granted) {
        return pod.clone();
    }
    let shown = |name: &str| {
        let shown = status_of(name)?;
        let before_its_first_run = || {
            let asked = pod.container(name).ok()?.resources.clone()?;
            Some(ResourceRequirements { requests: Some(shown.allocated_resources.clone()?), ..asked })
        };
        shown.resources.clone().or_else(before_its_first_run)
    };
    let differs =
        |each: &Container| shown(&each.name).is_some_and(|had| had != each.resources.clone().unwrap_or_default());
    if !pod.containers().any(differs) {
        return pod.clone();
    }
    with_resources(pod, |name| shown(name).or_else(|| pod.container(name).ok()?.resources.clone()))
}

fn shown_as_pending(pod: &Pod) -> Option<PendingResize> {
    let shown = pod.status.as_ref()?.conditions.iter().flatten().find(|each| each.type_ == "PodResizePending")?;
    Some(PendingResize { is_feasible: shown.reason.as_deref() == Some("Deferred"), message: shown.message.clone()? })
}

fn with_resources(pod: &Pod, of: impl Fn(&str) -> Option<ResourceRequirements>) -> Arc<Pod> {
    let mut pod = pod.clone();
    let spec = pod.spec.get_or_insert_default();
    for container in spec.init_containers.iter_mut().flatten().chain(&mut spec.containers) {
        container.resources = of(&container.name);
    }
    Arc::new(pod)
}
