//! What a Service must be. `families` has the checks that come before it is given an address.

use std::collections::BTreeSet;

use minke_model::{At, Json, Write, formats};
use serde_json::Value;

use super::{has_cluster_ip, has_health_check, has_node_ports, is_external, is_headless, is_load_balancer};
use crate::addresses;
use crate::checks::{self, Checks, PORTS, PROTOCOLS};

const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const TOPOLOGY_MODE: &str = "service.kubernetes.io/topology-mode";
const TOPOLOGY_HINTS: &str = "service.kubernetes.io/topology-aware-hints";
const ONLY_LOAD_BALANCERS: &str = "may only be used when type is LoadBalancer";

pub(super) fn validate(service: &At, write: Write) {
    let spec = service.field("spec");
    if write.subresource == "status" {
        return load_balancer_status(&service.below("status.loadBalancer"), &spec);
    }
    spec.field("type").one_of(&["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
    addresses_and_names(&spec);
    ports(&spec);
    checks::labels(&spec.field("selector"));
    traffic(&spec);
    topology(&service.below("metadata.annotations"));
    source_ranges(service);
    if is_load_balancer(&spec) {
        spec.set("loadBalancerClass").inspect(|class| class.conforms(formats::qualified_name));
    } else {
        spec.field("loadBalancerClass").unwanted(ONLY_LOAD_BALANCERS);
        spec.field("allocateLoadBalancerNodePorts").unwanted(ONLY_LOAD_BALANCERS);
    }
    if let Some(old) = write.old {
        change(&spec, &old["spec"]);
    }
    warn_of_ignored(&spec);
}

fn addresses_and_names(spec: &At) {
    if !has_cluster_ip(spec) {
        for name in ["clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
            spec.field(name).unwanted("may not be set for ExternalName services");
        }
        let name = spec.field("externalName");
        match name.text().strip_suffix('.').unwrap_or(name.text()) {
            "" => name.required(""),
            text => name.has_text(text, formats::dns_subdomain),
        }
    } else if has_node_ports(spec) && is_headless(spec) {
        spec.each("clusterIPs").for_each(|none| none.invalid("a Service with node ports cannot be headless"));
    }
    spec.each("externalIPs").for_each(|address| address.conforms(addresses::reachable));
}

fn ports(spec: &At) {
    if has_cluster_ip(spec) && !is_headless(spec) {
        spec.field("ports").require();
    }
    let (mut names, mut numbers, mut node_ports) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for port in spec.each("ports") {
        if let Some(name) = port.set("name") {
            name.conforms(formats::dns_label);
            name.unique(&mut names);
        } else if spec["ports"].items().len() > 1 {
            port.field("name").required("each of several ports needs a name");
        }
        port.field("port").within(PORTS);
        port.field("protocol").one_of(PROTOCOLS);
        checks::port_or_name(&port.field("targetPort"));
        port.set("appProtocol").inspect(|protocol| protocol.conforms(formats::qualified_name));

        let protocol = port.value["protocol"].text();
        if !numbers.insert((protocol, port["port"].as_i64())) {
            port.duplicate();
        }
        let Some(node_port) = port.set("nodePort") else { continue };
        if spec["type"] == "ClusterIP" {
            node_port.forbidden("may not be used when type is ClusterIP");
        }
        if !node_ports.insert((protocol, node_port.as_i64())) {
            node_port.duplicate();
        }
    }
}

fn traffic(spec: &At) {
    spec.field("sessionAffinity").one_of(&["ClientIP", "None"]);
    if spec["sessionAffinity"] == "ClientIP" {
        spec.below("sessionAffinityConfig.clientIP.timeoutSeconds").within(1..=24 * 60 * 60);
    }
    let (policy, health_check) = (spec.field("externalTrafficPolicy"), spec.field("healthCheckNodePort"));
    if is_external(spec) {
        policy.one_of(&["Cluster", "Local"]);
    } else {
        policy.check(policy.is_null(), "may only be set for externally-accessible services");
    }
    let requirement = "may only be set when type is LoadBalancer and externalTrafficPolicy is Local";
    health_check.check(health_check.is_null() || has_health_check(spec), requirement);
    spec.field("internalTrafficPolicy").may_be_one_of(&["Cluster", "Local"]);
    spec.field("trafficDistribution").may_be_one_of(&["PreferClose", "PreferSameZone", "PreferSameNode"]);
}

fn topology(annotations: &At) {
    let Some(hints) = annotations.value.get(TOPOLOGY_HINTS) else { return };
    annotations.entry(TOPOLOGY_HINTS, hints).warn(format_args!("deprecated; use {TOPOLOGY_MODE}"));
    if let Some(mode) = annotations.value.get(TOPOLOGY_MODE) {
        annotations.entry(TOPOLOGY_MODE, mode).check(mode == hints, format_args!("must agree with {TOPOLOGY_HINTS}"));
    }
}

/// The field wins over the annotation that it replaced. Upstream spells its path with a capital.
fn source_ranges(service: &At) {
    let (listed, annotated) =
        (&service.value["spec"]["loadBalancerSourceRanges"], &service.value["metadata"]["annotations"][SOURCE_RANGES]);
    let check = |place: &At, text: &str| addresses::range(&place.holding(&text.trim().into()));
    let place = if listed.is_null() {
        let place = service.below("metadata.annotations").entry(SOURCE_RANGES, annotated);
        if !annotated.text().trim().is_empty() {
            annotated.text().split(',').for_each(|text| _ = check(&place, text));
        }
        place
    } else {
        let place = service.below("spec.LoadBalancerSourceRanges").holding(listed);
        listed.texts().enumerate().for_each(|(index, text)| _ = check(&place.entry(index, listed), text));
        place
    };
    if !is_load_balancer(&service["spec"]) {
        place.unwanted(ONLY_LOAD_BALANCERS);
    }
}

fn change(spec: &At, old: &Value) {
    let both = |holds: fn(&Value) -> bool| holds(spec) && holds(old);
    let first_stays = |name: &str| {
        let first = spec.field(name).entry(0, &spec.value[name][0]);
        first.check(*first == old[name][0], "may not change once set");
    };
    if both(has_cluster_ip) {
        first_stays("clusterIPs");
    }
    if both(|spec| has_cluster_ip(spec) && !is_headless(spec)) {
        first_stays("ipFamilies");
    }
    if both(is_load_balancer) {
        let class = spec.field("loadBalancerClass");
        class.check(*class == old["loadBalancerClass"], "may not change once set");
    }
    if both(has_health_check) {
        spec.may_not_change(old, &["healthCheckNodePort"]);
    }
}

fn warn_of_ignored(spec: &At) {
    let ignored = |name, why: &str| _ = spec.set(name).inspect(|field| field.warn(format_args!("ignored {why}")));
    if is_headless(spec) {
        ignored("loadBalancerIP", "for headless services");
        ignored("externalIPs", "for headless services");
        if spec["sessionAffinity"] != "None" {
            ignored("sessionAffinity", "for headless services");
        }
    }
    if has_cluster_ip(spec) {
        ignored("externalName", "unless type is ExternalName");
    } else {
        ignored("externalIPs", "when type is ExternalName");
    }
}

fn load_balancer_status(status: &At, spec: &Value) {
    if !is_load_balancer(spec) {
        return status.field("ingress").unwanted(ONLY_LOAD_BALANCERS);
    }
    for ingress in status.each("ingress") {
        ingress.field("ip").may_be(formats::ip_address);
        ingress.field("hostname").may_be(addresses::host_name);
        if ingress["ip"].is_null() {
            ingress.field("ipMode").unwanted("may not be set without an ip");
        } else {
            ingress.field("ipMode").one_of(&["Proxy", "VIP"]);
        }
    }
}
