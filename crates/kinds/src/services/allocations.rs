//! Cluster IPs and node ports: who holds which, and what a Service gets.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use ipnet::IpNet;
use minke_model::{Findings, Json, Status};
use serde_json::{Value, json};

use super::pool::Pool;
use super::{families, gets_node_ports, has_cluster_ip, has_health_check, has_node_ports, is_headless};

/// What Services are given their addresses and ports from.
#[derive(Clone, Debug)]
pub struct ServiceRanges {
    pub addresses: IpNet,
    pub node_ports: RangeInclusive<u16>,
}

/// What the stored Services hold. It is made again from them at each start.
pub struct Allocations {
    ranges: ServiceRanges,
    addresses: Pool,
    ports: Pool,
}

impl ServiceRanges {
    /// The address of the `kubernetes` Service.
    pub fn first_address(&self) -> IpAddr {
        self.address(number(self.addresses.network()).saturating_add(1))
    }

    fn address(&self, number: u128) -> IpAddr {
        match self.addresses {
            IpNet::V4(_) => Ipv4Addr::from_bits(number as u32).into(),
            IpNet::V6(_) => Ipv6Addr::from_bits(number).into(),
        }
    }
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

impl Allocations {
    pub fn new(ranges: ServiceRanges) -> Self {
        let (network, broadcast) = (number(ranges.addresses.network()), number(ranges.addresses.broadcast()));
        let last = broadcast.saturating_sub(ranges.addresses.addr().is_ipv4().into());
        let low_band = ((broadcast - network) / 16 + 1).clamp(16, 256);
        // The first address is not in the pool: it has one owner.
        let addresses = Pool::new(network.saturating_add(2)..=last, network.saturating_add(1 + low_band));

        let (first, last) = (u128::from(*ranges.node_ports.start()), u128::from(*ranges.node_ports.end()));
        let low_band = (ranges.node_ports.len() as u128 / 32).clamp(16, 128);
        Self { addresses, ports: Pool::new(first..=last, first + low_band), ranges }
    }

    pub fn hold(&mut self, service: &Value) {
        self.address_of(service).into_iter().for_each(|address| self.addresses.take(address));
        ports_of(service).for_each(|port| self.ports.take(port));
    }

    pub fn release(&mut self, service: &Value) {
        self.address_of(service).into_iter().for_each(|address| self.addresses.free(address));
        ports_of(service).for_each(|port| self.ports.free(port));
    }

    /// Gives a Service its IP families, and the address and ports that it lacks. It takes nothing: [`Self::hold`] does.
    /// What the Service asks for and cannot have is refused at once, with any faults found before.
    pub fn assign(&self, service: &mut Value, old: Option<&Value>, findings: &Findings) -> Result<(), Status> {
        let stop_at_faults = |service: &Value| match findings.take_faults().as_slice() {
            [] => Ok(()),
            faults => Err(Status::invalid_as("", "Service", service.name(), faults)),
        };
        if has_cluster_ip(&service["spec"]) {
            families::settle(service, old, families::of(self.ranges.addresses.addr()), findings);
            stop_at_faults(service)?;
            if !is_headless(&service["spec"]) && !old.is_some_and(|old| has_cluster_ip(&old["spec"])) {
                self.assign_address(service, findings)?;
                stop_at_faults(service)?;
            }
        }
        if has_node_ports(&service["spec"]) {
            self.assign_ports(service, old.unwrap_or_default(), findings)?;
        }
        stop_at_faults(service)
    }

    /// Whether no other Service holds what this one has been assigned. `old` is null for a new one.
    pub fn are_free_for(&self, service: &Value, old: &Value) -> bool {
        let held: BTreeSet<_> = ports_of(old).collect();
        let new_address = self.address_of(service).filter(|address| Some(*address) != self.address_of(old));
        new_address.is_none_or(|address| !self.addresses.is_taken(address))
            && ports_of(service).all(|port| held.contains(&port) || !self.ports.is_taken(port))
    }

    fn address_of(&self, service: &Value) -> Option<u128> {
        let address = service["spec"]["clusterIP"].text().parse::<IpAddr>().ok();
        address.filter(|address| self.ranges.addresses.contains(address)).map(number)
    }

    fn assign_address(&self, service: &mut Value, findings: &Findings) -> Result<(), Status> {
        let first = number(self.ranges.first_address());
        let owns_first = (service.namespace(), service.name()) == ("default", "kubernetes");
        if let Some(wanted) = service["spec"]["clusterIP"].as_str() {
            let cause = match self.address_of(service) {
                Some(address) if address == first && owns_first => return Ok(()),
                Some(address) if address == first || self.addresses.is_taken(address) => {
                    "provided IP is already allocated".into()
                }
                Some(address) if self.addresses.contains(address) => return Ok(()),
                _ => format!("provided IP is not in the valid range, which is {}", self.ranges.addresses),
            };
            let addresses = findings.at(service).field("spec").field("clusterIPs");
            addresses.invalid(format_args!("failed to allocate IP {wanted}: {cause}"));
            return Ok(());
        }
        let picked = if owns_first { Some(first) } else { self.addresses.pick(&self.addresses.emptied()) };
        let picked = picked.ok_or_else(|| Status::internal("failed to allocate a serviceIP: range is full"))?;
        let address = self.ranges.address(picked).to_string();
        service.at("spec").put("clusterIPs", json!([address]));
        service.at("spec").put("clusterIP", address.into());
        Ok(())
    }

    fn assign_ports(&self, service: &mut Value, old: &Value, findings: &Findings) -> Result<(), Status> {
        let (mut promised, mut by_port) = self.promise_ports(service, old, findings)?;
        let mut pick = || {
            let port = self.ports.pick(&promised);
            let port = port.ok_or_else(|| Status::internal("failed to allocate a nodePort: range is full"))?;
            promised.take(port);
            Ok::<_, Status>(port as u64)
        };
        let spec = service.at("spec");
        if gets_node_ports(spec) {
            for port in spec.items_mut("ports").iter_mut().filter(|port| port["nodePort"].is_null()) {
                // In a new Service, one port's protocols share a node port.
                let shared = by_port.get(&port["port"].as_i64()).filter(|_| old.is_null());
                let node_port = shared.copied().map_or_else(&mut pick, Ok)?;
                by_port.insert(port["port"].as_i64(), node_port);
                port.put("nodePort", node_port.into());
            }
        }
        if has_health_check(spec) && spec["healthCheckNodePort"].is_null() {
            spec.put("healthCheckNodePort", pick()?.into());
        }
        Ok(())
    }

    /// Checks the ports that a Service asks for by value. Gives them all, and the first for each of its own ports.
    fn promise_ports(&self, service: &Value, old: &Value, findings: &Findings) -> Result<Promised, Status> {
        let (mut promised, mut by_port) = (self.ports.emptied(), BTreeMap::new());
        let held: BTreeSet<_> = ports_of(old).collect();
        let refusal = |port: &Value, is_repeated: bool| match port.as_u64().map(u128::from) {
            Some(port) if held.contains(&port) => None,
            Some(port) if self.ports.is_taken(port) || is_repeated => Some("provided port is already allocated".into()),
            Some(port) if self.ports.contains(port) => None,
            _ => {
                let (first, last) = self.ranges.node_ports.clone().into_inner();
                Some(format!("provided port is not in the valid range. The range of valid ports is {first}-{last}"))
            }
        };
        let spec = findings.at(service).field("spec");
        for port in spec.each("ports") {
            let Some(wanted) = port.set("nodePort") else { continue };
            let number = wanted.as_u64().unwrap_or_default();
            let may_repeat = !old.is_null() || by_port.get(&port["port"].as_i64()) == Some(&number);
            if let Some(cause) = refusal(&wanted, promised.is_taken(number.into()) && !may_repeat) {
                wanted.invalid(cause);
                return Ok((promised, by_port));
            }
            promised.take(number.into());
            by_port.entry(port["port"].as_i64()).or_insert(number);
        }
        // Validation refuses a change of the port of a health check.
        let is_new = has_health_check(&spec) && !has_health_check(&old["spec"]);
        if let Some(wanted) = spec.set("healthCheckNodePort").filter(|_| is_new) {
            let number = wanted.as_u64().unwrap_or_default().into();
            if let Some(cause) = refusal(&wanted, promised.is_taken(number)) {
                return Err(Status::internal(format_args!("failed to allocate the health check's port: {cause}")));
            }
            promised.take(number);
        }
        Ok((promised, by_port))
    }
}

type Promised = (Pool, BTreeMap<Option<i64>, u64>);

fn ports_of(service: &Value) -> impl Iterator<Item = u128> {
    let ports = service["spec"]["ports"].items().iter().map(|port| &port["nodePort"]);
    ports.chain([&service["spec"]["healthCheckNodePort"]]).filter_map(Value::as_u64).map(u128::from)
}
