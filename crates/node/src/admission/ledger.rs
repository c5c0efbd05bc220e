//! What each pod holds, from its admission until its containers and sandbox have stopped for good.

use std::collections::HashMap;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::Pod;
use minke_cri::PortMapping;
use minke_lifecycle::PendingResize;
use minke_schema::{QosClass, Quantity, pod_requests};

use super::{Rejection, preemption, reject};
use crate::pod::PodExt;
use crate::requests::sandbox::port_mappings;
use crate::{Config, is_critical};

const COUNTED: [&str; 4] = ["pods", "cpu", "memory", "ephemeral-storage"];
pub(super) const CPU: usize = 1;
pub(super) const MEMORY: usize = 2;

/// In the order of `COUNTED`, with CPU in thousandths.
pub(super) type Amounts = [i64; COUNTED.len()];

pub(crate) struct Ledger {
    capacity: Amounts,
    claims: HashMap<String, Claim>,
}

pub(super) struct Claim {
    pub amounts: Amounts,
    ports: Vec<PortMapping>,
    pub class: QosClass,
    /// A static pod may have none.
    pub priority: Option<i32>,
    pub is_critical: bool,
    /// It is making way for a critical pod, which has been promised what it holds.
    is_preempted: bool,
}

impl Ledger {
    pub(crate) fn new(Config { capacity, max_pods, .. }: &Config) -> Self {
        let pods = max_pods.map_or(i64::MAX, i64::from);
        Self {
            capacity: [pods, capacity.milli_cpu, capacity.memory_bytes, capacity.storage_bytes],
            claims: HashMap::new(),
        }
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
        let used = self.used_by_others(pod.uid());
        let lacking = self.lacking(&claim, used);
        let mut victims = Vec::new();
        if let Some(index) = lacking.iter().position(|amount| *amount > 0) {
            let others = self.claims.iter().filter(|(_, other)| !other.is_preempted);
            let Some(chosen) = claim.is_critical.then(|| preemption::victims(&claim, others, lacking)).flatten() else {
                return reject(format!("OutOf{}", COUNTED[index]), self.shortage(index, &claim, used));
            };
            victims = chosen;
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
        let (wanted, used) = (Claim::of(pod), self.used_by_others(pod.uid()));
        let Some(held) = self.claims.get(pod.uid()) else { return Ok(()) };
        let short_of = |used| {
            let lacking = self.lacking(&wanted, used);
            [CPU, MEMORY].into_iter().find(|&index| lacking[index] > 0 && wanted.amounts[index] > held.amounts[index])
        };
        if let Some(index) = short_of(Amounts::default()) {
            let amounts = format!("requested: {}, capacity: {}", wanted.amounts[index], self.capacity[index]);
            let message = format!("Node didn't have enough capacity: {}, {amounts}", COUNTED[index]);
            return Err(PendingResize { is_feasible: false, message });
        }
        if let Some(index) = short_of(used) {
            return Err(PendingResize { is_feasible: true, message: self.shortage(index, &wanted, used) });
        }
        self.claims.entry(pod.uid().into()).and_modify(|held| held.amounts = wanted.amounts);
        Ok(())
    }

    /// Returns whether the pod held anything.
    pub(crate) fn release(&mut self, uid: &str) -> bool {
        self.claims.remove(uid).is_some()
    }

    pub(crate) fn holds(&self, uid: &str) -> bool {
        self.claims.contains_key(uid)
    }

    pub(crate) fn burstable_milli_cpu(&self) -> i64 {
        let burstable = self.claims.values().filter(|claim| claim.class == QosClass::Burstable);
        burstable.fold(0, |sum, claim| sum.saturating_add(claim.amounts[CPU]))
    }

    fn used_by_others(&self, uid: &str) -> Amounts {
        let others = self.claims.iter().filter(|(other, claim)| *other != uid && !claim.is_preempted);
        others.fold(Amounts::default(), |sum, (_, claim)| {
            std::array::from_fn(|index| sum[index].saturating_add(claim.amounts[index]))
        })
    }

    /// A pod that asks for none of a resource does not lack it, however full the node.
    fn lacking(&self, claim: &Claim, used: Amounts) -> Amounts {
        std::array::from_fn(|index| match claim.amounts[index] {
            0 => 0,
            wanted => wanted.saturating_sub(self.capacity[index].saturating_sub(used[index])),
        })
    }

    fn shortage(&self, index: usize, claim: &Claim, used: Amounts) -> String {
        let (resource, requested, used, capacity) =
            (COUNTED[index], claim.amounts[index], used[index], self.capacity[index]);
        format!(
            "Node didn't have enough resource: {resource}, requested: {requested}, used: {used}, capacity: {capacity}"
        )
    }
}

impl Claim {
    fn of(pod: &Pod) -> Self {
        let requests = pod_requests(pod.spec());
        Self {
            amounts: COUNTED.map(|resource| match resource {
                "pods" => 1,
                "cpu" => requests.get(resource).map_or(0, Quantity::milli_value),
                _ => requests.get(resource).map_or(0, Quantity::value),
            }),
            ports: port_mappings(pod).into_iter().filter(|port| port.host_port > 0).collect(),
            class: QosClass::of(pod.spec()),
            priority: pod.spec().priority,
            is_critical: is_critical(pod),
            is_preempted: false,
        }
    }
}

fn clash(a: &PortMapping, b: &PortMapping) -> bool {
    let address = |port: &PortMapping| port.host_ip.parse().ok().filter(|ip: &IpAddr| !ip.is_unspecified());
    a.host_port == b.host_port && a.protocol == b.protocol && address(a).zip(address(b)).is_none_or(|(a, b)| a == b)
}
