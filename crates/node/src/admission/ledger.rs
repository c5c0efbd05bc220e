//! What each pod holds, from its admission until its containers and sandbox have stopped for good.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use minke_cri::PortMapping;
use minke_devices::{Devices, Supply};
use minke_lifecycle::PendingResize;
use minke_model::formats::is_extended_resource;
use minke_schema::{QosClass, pod_requests};

use super::{NO_DEVICES, Rejection, preemption, reject};
use crate::pod::PodExt;
use crate::requests::sandbox::port_mappings;
use crate::{Config, is_critical};

const PODS: &str = "pods";
pub(super) const CPU: &str = "cpu";
pub(super) const MEMORY: &str = "memory";
const STORAGE: &str = "ephemeral-storage";

/// By resource, with CPU in thousandths.
type Amounts = BTreeMap<String, i64>;

pub(crate) struct Ledger {
    /// What the node measures itself.
    capacity: Amounts,
    devices: Option<Arc<Devices>>,
    /// All that the Node lists. It counts for what is neither measured nor a plugin's.
    pub listed: Amounts,
    claims: HashMap<String, Claim>,
}

pub(super) struct Claim {
    /// None is 0.
    amounts: Amounts,
    ports: Vec<PortMapping>,
    pub class: QosClass,
    /// A static pod may have none.
    pub priority: Option<i32>,
    pub is_critical: bool,
    /// It is making way for a critical pod, which has been promised what it holds.
    is_preempted: bool,
    /// Resources that it has for only a moment more, and that a newcomer can wait for.
    passed_on: Vec<String>,
}

pub(super) struct Shortage<'a> {
    pub resource: &'a str,
    requested: i64,
    used: i64,
    capacity: i64,
}

impl Ledger {
    pub(crate) fn new(Config { capacity, max_pods, huge_pages, devices, .. }: &Config) -> Self {
        let pods = max_pods.map_or(i64::MAX, i64::from);
        let usual = [
            (PODS, pods),
            (CPU, capacity.milli_cpu),
            (MEMORY, capacity.memory_bytes),
            (STORAGE, capacity.storage_bytes),
        ];
        let capacity =
            usual.into_iter().map(|(name, amount)| (name.into(), amount)).chain(huge_pages.offered()).collect();
        Self { capacity, devices: devices.clone(), listed: Amounts::new(), claims: HashMap::new() }
    }

    /// Returns the uids of the pods that must stop first, which only a critical pod can bring about.
    pub(crate) fn admit(&mut self, pod: &Pod) -> Result<Vec<String>, Rejection> {
        let claim = Claim::of(pod);
        let mut held = self.claims.values().flat_map(|claim| &claim.ports);
        if held.any(|held| claim.ports.iter().any(|wanted| clash(wanted, held))) {
            return reject(
                "NodePorts",
                "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports",
            );
        }
        let (shortages, mut victims) = (self.shortages(pod.uid(), &claim), Vec::new());
        if let Some(first) = shortages.first() {
            let others = self.claims.iter().filter(|(_, other)| !other.is_preempted);
            let chosen = claim.is_critical.then(|| preemption::victims(&claim, others, &shortages)).flatten();
            victims = chosen.map_or_else(|| self.reject_for(first), Ok)?;
        }
        for (_, claim) in self.claims.iter_mut().filter(|(uid, _)| victims.contains(uid)) {
            claim.is_preempted = true;
        }
        self.claims.insert(pod.uid().into(), claim);
        Ok(victims)
    }

    /// For a pod that is running already.
    pub(crate) fn record(&mut self, pod: &Pod) {
        self.claims.insert(pod.uid().into(), Claim::of(pod));
    }

    pub(crate) fn resize(&mut self, pod: &Pod) -> Result<(), PendingResize> {
        let Some(held) = self.claims.get(pod.uid()) else { return Ok(()) };
        let wanted = Claim::of(pod);
        let mut shortages = self.shortages(pod.uid(), &wanted);
        shortages.retain(|shortage| shortage.requested > held.amount(shortage.resource));
        if let Some(Shortage { resource, requested, capacity, .. }) =
            shortages.iter().find(|it| it.requested > it.capacity)
        {
            let message =
                format!("Node didn't have enough capacity: {resource}, requested: {requested}, capacity: {capacity}");
            return Err(PendingResize { is_feasible: false, message });
        }
        if let Some(shortage) = shortages.first() {
            return Err(PendingResize { is_feasible: true, message: shortage.described() });
        }
        self.claims.entry(pod.uid().into()).and_modify(|held| held.amounts = wanted.amounts);
        Ok(())
    }

    /// The scheduler no longer counts a pod that was deleted by force, and may send its successor at once.
    pub(crate) fn promise_devices_of(&mut self, uid: &str) {
        let Some((claim, devices)) = self.claims.get_mut(uid).zip(self.devices.as_ref()) else { return };
        claim.passed_on = claim.amounts.keys().filter(|name| devices.supply(name).is_some()).cloned().collect();
    }

    /// Returns whether the pod held anything.
    pub(crate) fn release(&mut self, uid: &str) -> bool {
        self.devices.iter().for_each(|devices| devices.release(uid));
        self.claims.remove(uid).is_some()
    }

    pub(crate) fn holds(&self, uid: &str) -> bool {
        self.claims.contains_key(uid)
    }

    pub(crate) fn burstable_milli_cpu(&self) -> i64 {
        let burstable = self.claims.values().filter(|claim| claim.class == QosClass::Burstable);
        burstable.fold(0, |sum, claim| sum.saturating_add(claim.amount(CPU)))
    }

    /// In the order in which they are reported. A pod that asks for none of a resource does not lack it, however full
    /// the node.
    fn shortages<'a>(&self, uid: &str, claim: &'a Claim) -> Vec<Shortage<'a>> {
        let others = || self.claims.iter().filter(|(other, claim)| *other != uid && !claim.is_preempted);
        let judge = |(resource, requested): (&'a String, &i64)| {
            let used = others().fold(0_i64, |sum, (_, other)| sum.saturating_add(other.counted(resource)));
            Some(Shortage { resource, requested: *requested, used, capacity: self.capacity_of(resource)? })
        };
        let mut shortages: Vec<_> = claim.amounts.iter().filter_map(judge).filter(|it| it.lacking() > 0).collect();
        let usual = [PODS, CPU, MEMORY, STORAGE];
        shortages
            .sort_by_key(|shortage| usual.iter().position(|name| *name == shortage.resource).unwrap_or(usual.len()));
        shortages
    }

    /// None for what is not counted: a resource of the whole cluster, or one whose plugin the pod will wait for.
    fn capacity_of(&self, resource: &str) -> Option<i64> {
        self.capacity.get(resource).copied().or_else(|| match self.supply(resource) {
            Some(Supply::Awaited) => None,
            Some(Supply::Devices(count)) => Some(count.try_into().unwrap_or(i64::MAX)),
            None => self.listed.get(resource).copied().or((!is_extended_resource(resource)).then_some(0)),
        })
    }

    fn supply(&self, resource: &str) -> Option<Supply> {
        self.devices.as_ref()?.supply(resource)
    }

    fn reject_for<T>(&self, shortage: &Shortage) -> Result<T, Rejection> {
        let Shortage { resource, requested, used, capacity } = shortage;
        if self.supply(resource).is_none() {
            return reject(format!("OutOf{resource}"), shortage.described());
        }
        let amounts = format!("Requested: {requested}, Available: {}", capacity.saturating_sub(*used).max(0));
        reject(
            NO_DEVICES,
            format!("Allocate failed due to requested number of devices unavailable for {resource}. {amounts}"),
        )
    }
}

impl Shortage<'_> {
    pub(super) fn lacking(&self) -> i64 {
        self.requested.saturating_sub(self.capacity.saturating_sub(self.used))
    }

    fn described(&self) -> String {
        let Self { resource, requested, used, capacity } = self;
        format!(
            "Node didn't have enough resource: {resource}, requested: {requested}, used: {used}, capacity: {capacity}"
        )
    }
}

impl Claim {
    fn of(pod: &Pod) -> Self {
        let requests = pod_requests(pod.spec());
        let amounts = requests.iter().map(|(name, it)| (name, if name == CPU { it.milli_value() } else { it.value() }));
        Self {
            amounts: amounts.chain([(PODS, 1)]).filter(|(_, it)| *it > 0).map(|(name, it)| (name.into(), it)).collect(),
            ports: port_mappings(pod).into_iter().filter(|port| port.host_port > 0).collect(),
            class: QosClass::of(pod.spec()),
            priority: pod.spec().priority,
            is_critical: is_critical(pod),
            is_preempted: false,
            passed_on: Vec::new(),
        }
    }

    pub(super) fn amount(&self, resource: &str) -> i64 {
        self.amounts.get(resource).copied().unwrap_or(0)
    }

    /// What stands in a newcomer's way.
    pub(super) fn counted(&self, resource: &str) -> i64 {
        if self.passed_on.iter().any(|name| name == resource) { 0 } else { self.amount(resource) }
    }
}

fn clash(a: &PortMapping, b: &PortMapping) -> bool {
    let address = |port: &PortMapping| port.host_ip.parse().ok().filter(|ip: &IpAddr| !ip.is_unspecified());
    a.host_port == b.host_port && a.protocol == b.protocol && address(a).zip(address(b)).is_none_or(|(a, b)| a == b)
}
