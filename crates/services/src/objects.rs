//! The little that is kept of a Service and of an EndpointSlice.

use std::fmt::{self, Display};
use std::net::Ipv4Addr;
use std::sync::Arc;

use minke_model::Json;
use minke_network::{Ipv4Net, Protocol};
use serde_json::Value;

use crate::reports::CONDITION;

const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const OTHER_PROXY: &str = "service.kubernetes.io/service-proxy-name";
const SERVICE_NAME: &str = "kubernetes.io/service-name";
const DEFAULT_AFFINITY_SECONDS: u32 = 3 * 3600;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(Arc<str>);

impl Key {
    pub(crate) fn new(namespace: &str, name: &str) -> Self {
        Self(format!("{namespace}/{name}").into())
    }

    fn of(object: &Value) -> Self {
        Self::new(object.namespace(), object.name())
    }

    /// The namespace and the name.
    pub(crate) fn parts(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or_default()
    }
}

impl Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

pub(crate) struct Service {
    pub key: Key,
    pub uid: Box<str>,
    pub version: Box<str>,
    /// It sorts by time.
    pub created: Box<str>,
    /// None if it is to have no rules: it is headless, only a name, or another proxy's.
    pub cluster_ip: Option<Ipv4Addr>,
    pub ports: Vec<ServicePort>,
    pub external_ips: Vec<Box<str>>,
    pub affinity: Option<u32>,
    pub is_local_inside: bool,
    pub is_local_outside: bool,
    pub balancer: Option<Box<Balancer>>,
    pub conditions: Vec<Value>,
    /// Whether its status says that it lacks a port.
    pub was_refused: bool,
}

pub(crate) struct ServicePort {
    pub port: Port,
    pub node_port: Option<u16>,
}

pub(crate) struct Port {
    pub name: Box<str>,
    pub protocol: Protocol,
    pub number: u16,
}

/// What only the type LoadBalancer has.
pub(crate) struct Balancer {
    /// Otherwise its class names another.
    pub is_minkes: bool,
    pub asked_address: Box<str>,
    pub sources: Option<Vec<Ipv4Net>>,
    pub health_port: Option<u16>,
    pub ingress: Vec<Value>,
}

impl Service {
    pub(crate) fn read(service: &Value) -> Self {
        let (metadata, spec) = (&service["metadata"], &service["spec"]);
        let has_rules = spec["type"] != "ExternalName" && metadata["labels"][OTHER_PROXY].is_null();
        let port = |it: &Value| Some(ServicePort { port: Port::read(it)?, node_port: port_number(&it["nodePort"]) });
        let seconds = spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"].as_u64();
        let seconds = seconds.and_then(|it| it.try_into().ok()).filter(|it| *it > 0);
        Self {
            key: Key::of(service),
            uid: service.uid().into(),
            version: metadata["resourceVersion"].text().into(),
            created: metadata["creationTimestamp"].text().into(),
            cluster_ip: spec["clusterIP"].text().parse().ok().filter(|_| has_rules),
            ports: spec["ports"].items().iter().filter_map(port).collect(),
            external_ips: spec["externalIPs"].texts().map(Box::from).collect(),
            affinity: (spec["sessionAffinity"] == "ClientIP").then(|| seconds.unwrap_or(DEFAULT_AFFINITY_SECONDS)),
            is_local_inside: spec["internalTrafficPolicy"] == "Local",
            is_local_outside: spec["externalTrafficPolicy"] == "Local",
            balancer: (spec["type"] == "LoadBalancer" && has_rules).then(|| Balancer::read(service).into()),
            conditions: service["status"]["conditions"].items().to_vec(),
            was_refused: service.condition(CONDITION)["status"] == "False",
        }
    }
}

impl Balancer {
    fn read(service: &Value) -> Self {
        let spec = &service["spec"];
        let mut ranges = Vec::from_iter(spec["loadBalancerSourceRanges"].texts());
        if ranges.is_empty() {
            let annotation = service["metadata"]["annotations"][SOURCE_RANGES].text();
            ranges.extend(annotation.split(',').filter(|range| !range.trim().is_empty()));
        }
        Self {
            is_minkes: spec["loadBalancerClass"].is_null(),
            asked_address: spec["loadBalancerIP"].text().into(),
            // A list with no IPv4 range lets nobody in.
            sources: (!ranges.is_empty()).then(|| ranges.iter().filter_map(|it| it.trim().parse().ok()).collect()),
            health_port: port_number(&spec["healthCheckNodePort"]),
            ingress: service["status"]["loadBalancer"]["ingress"].items().to_vec(),
        }
    }
}

impl Port {
    fn read(port: &Value) -> Option<Self> {
        Some(Self { name: port["name"].text().into(), protocol: protocol(port)?, number: port_number(&port["port"])? })
    }
}

pub(crate) struct Slice {
    pub key: Key,
    pub service: Key,
    pub ports: Vec<Port>,
    /// Those that can take traffic.
    pub endpoints: Vec<Endpoint>,
    /// Whether it has endpoints whose addresses are not IPv4.
    pub is_unusable: bool,
}

pub(crate) struct Endpoint {
    pub address: Ipv4Addr,
    /// Otherwise it is terminating, and still serves.
    pub is_ready: bool,
    pub is_on_this_node: bool,
}

impl Slice {
    pub(crate) fn read(slice: &Value, node_name: &str) -> Self {
        let endpoint = |endpoint: &Value| {
            let conditions = &endpoint["conditions"];
            let is_ready = conditions["ready"] != false;
            let is_usable = is_ready || conditions["serving"] != false && conditions["terminating"] == true;
            let address = endpoint["addresses"][0].text().parse().ok().filter(|_| is_usable)?;
            Some(Endpoint { address, is_ready, is_on_this_node: endpoint["nodeName"] == node_name })
        };
        let (is_ipv4, endpoints) = (slice["addressType"] == "IPv4", slice["endpoints"].items());
        Self {
            key: Key::of(slice),
            service: Key::new(slice.namespace(), slice["metadata"]["labels"][SERVICE_NAME].text()),
            ports: slice["ports"].items().iter().filter_map(Port::read).collect(),
            endpoints: endpoints.iter().filter(|_| is_ipv4).filter_map(endpoint).collect(),
            is_unusable: !is_ipv4 && !endpoints.is_empty(),
        }
    }
}

pub(crate) fn protocol(port: &Value) -> Option<Protocol> {
    match port["protocol"].text() {
        "TCP" | "" => Some(Protocol::Tcp),
        "UDP" => Some(Protocol::Udp),
        "SCTP" => Some(Protocol::Sctp),
        _ => None,
    }
}

pub(crate) fn port_number(number: &Value) -> Option<u16> {
    number.as_u64()?.try_into().ok().filter(|number| *number > 0)
}
