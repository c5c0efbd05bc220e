//! Ports, host names and DNS.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Container, PodSpec};

use super::rules::PORTS;
use crate::field_path::At;
use crate::resources::is_sidecar;
use minke_model::formats::{dns_label, dns_subdomain, ip_address, port_name, search_domain, unbroken};

/// What resolvers accept.
const MAX_NAMESERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_CHARS: usize = 2048;

/// Host ports by address, protocol and number.
type Taken<'v> = BTreeSet<(&'v Option<String>, &'v Option<String>, i32)>;

pub(super) fn network(spec: &PodSpec, at: &At) {
    at.optional_text("hostname", &spec.hostname, dns_label);
    at.optional_text("subdomain", &spec.subdomain, dns_label);
    at.gated("hostnameOverride", spec.hostname_override.is_some(), "HostnameOverride");
    for (alias, at) in at.each("hostAliases", &spec.host_aliases) {
        at.text("ip", &alias.ip, ip_address);
        at.each("hostnames", &alias.hostnames).for_each(|(name, at)| at.conforms(name, dns_subdomain));
    }
    dns(spec, at);
    // Init containers run one at a time, so each may use the ports of the others.
    at.each("initContainers", &spec.init_containers).for_each(|(init, at)| ports(init, spec, &mut Taken::new(), &at));
    let mut taken = Taken::new();
    at.each_of("containers", &spec.containers).for_each(|(app, at)| ports(app, spec, &mut taken, &at));
    sidecar_ports(spec, at);
}

/// Stricter than upstream, which forgets that sidecars run beside the apps. A mapping that is only repeated can work.
fn sidecar_ports(spec: &PodSpec, at: &At) {
    let mut earlier: Vec<_> = spec.containers.iter().flat_map(|app| app.ports.iter().flatten()).collect();
    for (sidecar, at) in at.each("initContainers", &spec.init_containers).filter(|(init, _)| is_sidecar(init)) {
        for (port, at) in at.each("ports", &sidecar.ports) {
            let Some((number, at)) = at.set("hostPort", &port.host_port) else { continue };
            let is_taken = earlier.iter().any(|other| {
                (&other.host_ip, &other.protocol, other.host_port) == (&port.host_ip, &port.protocol, port.host_port)
                    && other.container_port != port.container_port
            });
            at.require(!is_taken, format_args!("duplicate host port {number}"));
        }
        earlier.extend(sidecar.ports.iter().flatten());
    }
}

fn ports<'v>(container: &'v Container, spec: &PodSpec, taken: &mut Taken<'v>, at: &At) {
    let mut names = BTreeSet::new();
    for (port, at) in at.each("ports", &container.ports) {
        at.optional_text("name", &port.name, port_name);
        at.unique("name", port.name.as_deref().unwrap_or_default(), &mut names);
        at.number("containerPort", Some(port.container_port), PORTS);
        at.choice("protocol", &port.protocol, &["TCP", "UDP", "SCTP"]);
        // Stricter than upstream, which leaves the address to the network plugin.
        at.optional_text("hostIP", &port.host_ip, ip_address);
        let Some((&number, at)) = at.set("hostPort", &port.host_port) else { continue };
        if spec.host_network == Some(true) {
            at.require(number == port.container_port, "must equal containerPort when hostNetwork is true");
        } else {
            at.within(number.into(), PORTS);
        }
        at.require(taken.insert((&port.host_ip, &port.protocol, number)), format_args!("duplicate host port {number}"));
    }
}

fn dns(spec: &PodSpec, at: &At) {
    at.choice("dnsPolicy", &spec.dns_policy, &["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]);
    let servers = spec.dns_config.iter().flat_map(|config| config.nameservers.iter().flatten()).count();
    let servers_at = at.field("dnsConfig.nameservers");
    servers_at.require(servers > 0 || spec.dns_policy.as_deref() != Some("None"), "is required when dnsPolicy is None");
    servers_at.require(servers <= MAX_NAMESERVERS, format_args!("may have at most {MAX_NAMESERVERS} addresses"));

    let Some((config, at)) = at.set("dnsConfig", &spec.dns_config) else { return };
    at.each("nameservers", &config.nameservers).for_each(|(server, at)| at.conforms(server, ip_address));
    at.each("searches", &config.searches).for_each(|(domain, at)| at.conforms(domain, search_domain));
    if let Some((searches, at)) = at.set("searches", &config.searches) {
        let fits = searches.len() <= MAX_SEARCHES && searches.join(" ").len() <= MAX_SEARCH_CHARS;
        at.require(fits, format_args!("may have at most {MAX_SEARCHES} domains and {MAX_SEARCH_CHARS} characters"));
    }
    // Stricter than upstream, where a line break here adds lines to resolv.conf.
    for (option, at) in at.each("options", &config.options) {
        at.text("name", option.name.as_deref().unwrap_or_default(), unbroken);
        option.value.iter().filter(|value| !value.is_empty()).for_each(|value| at.text("value", value, unbroken));
    }
}
