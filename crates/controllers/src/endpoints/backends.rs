//! A pod, as one Service sees it.

use std::net::IpAddr;

use minke_model::Json;
use serde_json::{Value, json};

use crate::framework::conditions;
use crate::pods;

pub(super) struct Backend {
    addresses: Vec<IpAddr>,
    pub is_serving: bool,
    pub is_terminating: bool,
    /// Those of the Service's ports that it has, with its own numbers.
    pub ports: Vec<Value>,
    /// What both forms of endpoint say of it: `targetRef`, `nodeName` and `hostname`.
    pub identity: Value,
    pub zone: Option<String>,
}

impl Backend {
    /// None if it has finished, or has no address yet.
    pub(super) fn of(pod: &Value, service: &Value, zone: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        let listed = pod["status"]["podIPs"].items().iter().map(|each| &each["ip"]).chain([&pod["status"]["podIP"]]);
        let addresses = Vec::from_iter(listed.filter_map(|address| address.text().parse().ok()));
        if addresses.is_empty() || pods::is_finished(pod) {
            return None;
        }
        let reference = json!({"kind": "Pod", "namespace": pod.namespace(), "name": pod.name(), "uid": pod.uid()});
        let mut identity = json!({"targetRef": reference});
        identity.put("nodeName", pod["spec"]["nodeName"].clone());
        if pod["spec"]["subdomain"] == service.name() {
            identity.put("hostname", pod["spec"]["hostname"].clone());
        }
        Some(Self {
            addresses,
            is_serving: conditions::holds(pod, "Ready"),
            is_terminating: pod.is_deleting(),
            ports: service["spec"]["ports"].items().iter().filter_map(|port| resolve(port, pod)).collect(),
            identity,
            zone: zone(pods::node_of(pod)),
        })
    }

    pub(super) fn address(&self, family: &str) -> Option<String> {
        self.addresses.iter().find(|address| family_of(address) == family).map(IpAddr::to_string)
    }
}

pub(super) fn family_of(address: &IpAddr) -> &'static str {
    if address.is_ipv4() { "IPv4" } else { "IPv6" }
}

/// The first is the one that its Endpoints has.
pub(super) fn families(service: &Value) -> Vec<&str> {
    let families = Vec::from_iter(service["spec"]["ipFamilies"].texts());
    if families.is_empty() { vec!["IPv4"] } else { families }
}

fn resolve(port: &Value, pod: &Value) -> Option<Value> {
    let number = match &port["targetPort"] {
        name @ Value::String(_) => {
            let mut all = pods::lasting_containers(pod).flat_map(|container| container["ports"].items());
            &all.find(|own| own["name"] == *name && own["protocol"] == port["protocol"])?["containerPort"]
        }
        number => number,
    };
    let mut resolved = json!({"port": number});
    for field in ["name", "protocol", "appProtocol"] {
        resolved.put(field, port[field].clone());
    }
    Some(resolved)
}
