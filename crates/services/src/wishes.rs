//! The frontends that one Service asks for, and what it asks that cannot be done.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddrV4};

use minke_network::{Frontend, MAX_ENDPOINTS, Protocol, Routing};

use crate::Config;
use crate::objects::{Endpoint, Port, Service, ServicePort, Slice};

/// Ports, addresses and endpoints multiply, and one Service must not take all of the machine's memory or descriptors.
const MAX_FRONTENDS: usize = 4096;
const MAX_ROUTES: usize = 100_000;

pub(crate) enum Wish {
    Traffic {
        routing: Routing,
        is_balancer: bool,
    },
    /// With the number of ready endpoints on this node.
    HealthCheck(usize),
}

#[derive(Default)]
pub(crate) struct Wishes {
    pub frontends: BTreeMap<Frontend, Wish>,
    pub complaints: BTreeSet<String>,
    routes: usize,
}

impl Wishes {
    /// `is_local` says whether the machine has an address.
    pub(crate) fn of(
        service: &Service,
        slices: &[Slice],
        config: &Config,
        is_local: impl Fn(Ipv4Addr) -> bool,
    ) -> Self {
        let mut wishes = Self::default();
        let Some(cluster_ip) = service.cluster_ip else { return wishes };
        let balancer = service.balancer.as_deref();
        let (own_balancer, sources) = (balancer.filter(|it| it.is_minkes), balancer.and_then(|it| it.sources.as_ref()));
        // Another balancer's packets may come with its address still on them.
        let ingress = balancer.iter().filter(|it| !it.is_minkes).flat_map(|it| &it.ingress);
        let ingress = ingress.filter(|it| it["ipMode"] != "Proxy").filter_map(|it| Some((it["ip"].as_str()?, sources)));
        let mut external = BTreeMap::new();
        for (text, sources) in service.external_ips.iter().map(|it| (&**it, None)).chain(ingress).take(MAX_FRONTENDS) {
            // The balancer has every address of the machine.
            let address = wishes.external_address(text, config).filter(|it| own_balancer.is_none() || !is_local(*it));
            external.extend(address.map(|address| (address, sources)));
        }

        let mut targets = BTreeMap::<_, Vec<_>>::new();
        for (slice, port) in slices.iter().flat_map(|slice| slice.ports.iter().map(move |port| (slice, port))) {
            targets.entry((&port.name, port.protocol)).or_default().push((&slice.endpoints[..], port.number));
        }
        let mut node_ports = Vec::new();
        for ServicePort { port: Port { name, protocol, number }, node_port } in &service.ports {
            if wishes.is_full() {
                break;
            }
            let targets = targets.get(&(name, *protocol)).map_or(&[][..], Vec::as_slice);
            let mut routing = |is_local, hides_clients| {
                let endpoints = wishes.choose(targets, is_local, config);
                Routing { endpoints, affinity: service.affinity, hides_clients, sources: None }
            };
            let inside = routing(service.is_local_inside, false);
            let outside = routing(service.is_local_outside, !service.is_local_outside);
            let at = |address, port| Frontend { address, protocol: *protocol, port };
            wishes.add(at(Some(cluster_ip), *number), &inside, false);
            let balanced = own_balancer.map(|_| (None, sources));
            for (address, sources) in balanced.into_iter().chain(external.iter().map(|(it, only)| (Some(*it), *only))) {
                if !wishes.is_full() {
                    let routing = Routing { sources: sources.cloned(), ..outside.clone() };
                    wishes.add(at(address, *number), &routing, address.is_none());
                }
            }
            node_ports.extend(node_port.map(|port| (at(None, port), outside)));
        }
        // A node port that is also the balancer's must not open that to other sources.
        node_ports.iter().for_each(|(frontend, routing)| wishes.add(*frontend, routing, false));

        if let Some(port) = balancer.and_then(|it| it.health_port) {
            let ready = slices.iter().flat_map(|slice| &slice.endpoints).filter(|it| it.is_ready && it.is_on_this_node);
            let wish = Wish::HealthCheck(BTreeSet::from_iter(ready.map(|it| it.address)).len());
            wishes.frontends.entry(Frontend { address: None, protocol: Protocol::Tcp, port }).or_insert(wish);
        }
        let node = config.node_address;
        if own_balancer.is_some_and(|it| !it.asked_address.is_empty() && *it.asked_address != node.to_string()) {
            wishes.complain(format!("loadBalancerIP has no effect: a load balancer has the node's address, {node}"));
        }
        if slices.iter().any(|slice| slice.is_unusable) {
            wishes.complain("endpoints whose addressType is not IPv4 get no traffic".into());
        }
        wishes
    }

    fn complain(&mut self, complaint: String) {
        self.complaints.insert(complaint);
    }

    fn is_full(&mut self) -> bool {
        let is_full = self.frontends.len() >= MAX_FRONTENDS || self.routes >= MAX_ROUTES;
        if is_full {
            self.complain(format!(
                "some ports are closed: a Service can have {MAX_FRONTENDS} in all, with {MAX_ROUTES} endpoints between them"
            ));
        }
        is_full
    }

    fn add(&mut self, frontend: Frontend, routing: &Routing, is_balancer: bool) {
        self.routes += routing.endpoints.len() + routing.sources.as_ref().map_or(0, Vec::len);
        self.frontends.entry(frontend).or_insert_with(|| Wish::Traffic { routing: routing.clone(), is_balancer });
    }

    fn external_address(&mut self, text: &str, config: &Config) -> Option<Ipv4Addr> {
        let why = match text.parse::<Ipv4Addr>() {
            Err(_) => "is not IPv4",
            // It would take the traffic of another Service, of a pod, or of the API.
            Ok(it) if config.service_range.contains(&it) || config.pod_range.contains(&it) => {
                "is in the cluster's ranges"
            }
            Ok(it) if it.is_loopback() || it.is_link_local() || it.is_unspecified() => "is a special one",
            Ok(address) => return Some(address),
        };
        self.complain(format!("an external address that {why} has no effect"));
        None
    }

    /// The ready ones, or else those that still serve while they terminate.
    fn choose(&mut self, targets: &[(&[Endpoint], u16)], only_local: bool, config: &Config) -> Vec<SocketAddrV4> {
        let (mut ready, mut terminating) = (BTreeSet::new(), BTreeSet::new());
        for (endpoints, port) in targets {
            for endpoint in endpoints.iter().filter(|endpoint| endpoint.is_on_this_node || !only_local) {
                if config.service_range.contains(&endpoint.address) {
                    self.complain("an endpoint that is itself a Service's address gets no traffic".into());
                } else {
                    let list = if endpoint.is_ready { &mut ready } else { &mut terminating };
                    list.insert(SocketAddrV4::new(endpoint.address, *port));
                }
            }
        }
        let chosen = if ready.is_empty() { terminating } else { ready };
        if chosen.len() > MAX_ENDPOINTS {
            self.complain(format!("only {MAX_ENDPOINTS} endpoints of a port get traffic"));
        }
        chosen.into_iter().take(MAX_ENDPOINTS).collect()
    }
}
