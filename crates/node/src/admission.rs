//! Whether a pod may run here, and what the admitted ones hold.

pub(crate) mod sysctls;
#[cfg(test)]
mod tests;
mod unsupported;

use std::collections::HashMap;
use std::net::IpAddr;

use k8s_openapi::api::core::v1::Pod;
use minke_cri::PortMapping;
use minke_schema::{Quantity, pod_requests};

use crate::Config;
use crate::pod::PodExt;
use crate::requests::sandbox::port_mappings;
pub use unsupported::{Finding, Treatment, unsupported};

const COUNTED: [&str; 4] = ["pods", "cpu", "memory", "ephemeral-storage"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Rejection {
    pub reason: String,
    pub detail: String,
}

pub(crate) fn reject<T>(reason: impl Into<String>, detail: impl Into<String>) -> Result<T, Rejection> {
    Err(Rejection { reason: reason.into(), detail: detail.into() })
}

/// What each pod holds, from its admission until its containers and sandbox have stopped for good.
#[derive(Default)]
pub(crate) struct Ledger {
    claims: HashMap<String, Claim>,
}

struct Claim {
    /// In the order of `COUNTED`.
    amounts: [i64; 4],
    ports: Vec<PortMapping>,
}

impl Ledger {
    /// Returns the fields that will have no effect.
    pub(crate) fn admit(&mut self, config: &Config, pod: &Pod) -> Result<Vec<Finding>, Rejection> {
        let warnings = check_fields(config, pod)?;
        let claim = Claim::of(pod);
        let Config { capacity, max_pods, .. } = config;
        let capacities =
            [max_pods.map_or(i64::MAX, i64::from), capacity.milli_cpu, capacity.memory_bytes, capacity.storage_bytes];
        for (index, resource) in COUNTED.into_iter().enumerate() {
            let (requested, capacity) = (claim.amounts[index], capacities[index]);
            let used: i64 = self.claims.values().map(|claim| claim.amounts[index]).sum();
            if requested > capacity - used {
                let amounts = format!("requested: {requested}, used: {used}, capacity: {capacity}");
                return reject(
                    format!("OutOf{resource}"),
                    format!("Node didn't have enough resource: {resource}, {amounts}"),
                );
            }
        }
        let mut held = self.claims.values().flat_map(|claim| &claim.ports);
        if held.any(|held| claim.ports.iter().any(|wanted| clash(wanted, held))) {
            return reject(
                "NodePorts",
                "Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports",
            );
        }
        self.claims.insert(pod.uid().into(), claim);
        Ok(warnings)
    }

    pub(crate) fn release(&mut self, uid: &str) {
        self.claims.remove(uid);
    }
}

fn check_fields(config: &Config, pod: &Pod) -> Result<Vec<Finding>, Rejection> {
    if pod.spec().os.as_ref().is_some_and(|os| os.name != "linux") {
        return reject("PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS");
    }
    if pod.metadata.labels.as_ref().and_then(|labels| labels.get("kubernetes.io/os")).is_some_and(|os| os != "linux") {
        let detail = "Failed to admit pod as the `kubernetes.io/os` label doesn't match node label";
        return reject("PodOSSelectorNodeLabelDoesNotMatch", detail);
    }
    let (refused, warnings): (Vec<_>, _) = unsupported(pod).into_iter().partition(|f| f.treatment == Treatment::Refuse);
    let detail = refused.iter().map(Finding::to_string).collect::<Vec<_>>().join("; ");
    match refused.first() {
        Some(first) if first.cause == unsupported::NO_APP_ARMOR => {
            reject("AppArmor", format!("Cannot enforce AppArmor: {detail}"))
        }
        Some(_) => reject("UnsupportedField", detail),
        None => match sysctls::check(pod, &config.allowed_unsafe_sysctls) {
            Ok(()) => Ok(warnings),
            Err(detail) => reject("SysctlForbidden", detail),
        },
    }
}

impl Claim {
    fn of(pod: &Pod) -> Self {
        let requests = pod_requests(pod.spec());
        let amounts = COUNTED.map(|resource| match resource {
            "pods" => 1,
            "cpu" => requests.get(resource).map_or(0, Quantity::milli_value),
            _ => requests.get(resource).map_or(0, Quantity::value),
        });
        Self { amounts, ports: port_mappings(pod).into_iter().filter(|port| port.host_port > 0).collect() }
    }
}

fn clash(a: &PortMapping, b: &PortMapping) -> bool {
    let address = |port: &PortMapping| port.host_ip.parse().ok().filter(|ip: &IpAddr| !ip.is_unspecified());
    a.host_port == b.host_port && a.protocol == b.protocol && address(a).zip(address(b)).is_none_or(|(a, b)| a == b)
}
