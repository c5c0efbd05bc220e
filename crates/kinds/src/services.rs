//! Services: what each type has, and what it keeps or loses in an update.

mod allocations;
mod columns;
mod families;
mod pool;
mod validation;

use std::collections::{BTreeMap, BTreeSet};

use minke_model::{Json, Write};
use serde_json::{Value, json};

use crate::declared::Declared;
use crate::{cells, checks, edits};
pub use allocations::{Allocations, ServiceRanges};
pub(crate) use columns::load_balancers;

const AFFINITY_SECONDS: i64 = 3 * 60 * 60;

pub(crate) static RULES: Declared = Declared {
    default,
    prepare,
    validate: validation::validate,
    name_format: checks::dns_1035_label,
    is_created_by_update: true,
    returns_deleted: true,
    selected: |service, field| {
        matches!(field, "spec.clusterIP" | "spec.type").then(|| cells::plain(edits::below(service, field)))
    },
    columns: columns::ALL,
    ..Declared::PLAIN
};

fn default(service: &mut Value) {
    let spec = service.at("spec");
    spec.or_set("type", "ClusterIP");
    match spec.or_set("sessionAffinity", "None").text() {
        "None" => _ = spec.remove("sessionAffinityConfig"),
        "ClientIP" => _ = spec.at("sessionAffinityConfig").at("clientIP").or_set("timeoutSeconds", AFFINITY_SECONDS),
        _ => {}
    }
    for port in spec.items_mut("ports") {
        port.or_set("protocol", "TCP");
        if port["targetPort"].is_null() || port["targetPort"] == 0 || port["targetPort"] == "" {
            port.put("targetPort", port["port"].clone());
        }
    }
    if is_external(spec) {
        spec.or_set("externalTrafficPolicy", "Cluster");
    }
    if has_cluster_ip(spec) {
        spec.or_set("internalTrafficPolicy", "Cluster");
    }
    if is_load_balancer(spec) {
        spec.or_set("allocateLoadBalancerNodePorts", true);
        edits::visit(service, "status.loadBalancer.ingress.*", &mut |ingress| {
            if !ingress["ip"].is_null() {
                ingress.or_set("ipMode", "VIP");
            }
        });
    }
}

fn prepare(service: &mut Value, write: Write) {
    if write.subresource == "status" {
        return;
    }
    if write.old.is_none() || !is_load_balancer(&service["spec"]) {
        service.at("status").put("loadBalancer", json!({}));
    }
    let (spec, old) = (service.at("spec"), &write.old.unwrap_or_default()["spec"]);
    if write.old.is_some() {
        keep_allocated(spec, old);
    }
    // A client that knows only `clusterIP` leaves `clusterIPs` out, or as it was.
    if spec["clusterIP"] == old["clusterIP"] && spec["clusterIPs"].is_null() {
        edits::restore(spec, old, &["clusterIPs"]);
    } else if spec["clusterIP"] != old["clusterIP"] && spec["clusterIPs"] == old["clusterIPs"] {
        spec.put("clusterIPs", spec["clusterIP"].as_str().map(|address| json!([address])).into());
    }
    if write.old.is_some() {
        drop_outlived(spec, old);
    }
    if !has_cluster_ip(spec) {
        spec.remove("internalTrafficPolicy");
    }
}

/// What the server chose stays, although an update leaves it out.
fn keep_allocated(spec: &mut Value, old: &Value) {
    let mut keep = |applies: fn(&Value) -> bool, name: &str| {
        if applies(old) && applies(spec) && spec[name].is_null() {
            edits::restore(spec, old, &[name]);
        }
    };
    keep(has_cluster_ip, "clusterIP");
    keep(has_cluster_ip, "clusterIPs");
    keep(has_health_check, "healthCheckNodePort");
    if gets_node_ports(old) && gets_node_ports(spec) {
        let asked = node_ports(spec);
        let by_name: BTreeMap<_, _> =
            old["ports"].items().iter().map(|port| (port["name"].text(), port["nodePort"].as_i64())).collect();
        for port in spec.items_mut("ports").iter_mut().filter(|port| port["nodePort"].is_null()) {
            let had = by_name.get(port["name"].text()).copied().flatten();
            port.put("nodePort", had.filter(|number| !asked.contains(number)).into());
        }
    }
}

/// What only the old type has goes with it, unless the update also changes it.
fn drop_outlived(spec: &mut Value, old: &Value) {
    let mut drop = |applies: fn(&Value) -> bool, names: &[&str]| {
        if applies(old) && !applies(spec) && names.iter().all(|name| spec[name] == old[name]) {
            edits::restore(spec, &Value::Null, names);
        }
    };
    drop(has_cluster_ip, &["clusterIP", "clusterIPs"]);
    drop(has_cluster_ip, &["ipFamilies"]);
    drop(has_cluster_ip, &["ipFamilyPolicy"]);
    drop(has_health_check, &["healthCheckNodePort"]);
    drop(is_load_balancer, &["allocateLoadBalancerNodePorts"]);
    drop(is_load_balancer, &["loadBalancerClass"]);
    drop(is_external, &["externalTrafficPolicy"]);
    if has_node_ports(old) && !has_node_ports(spec) && node_ports(spec).is_subset(&node_ports(old)) {
        spec.items_mut("ports").iter_mut().for_each(|port| _ = port.remove("nodePort"));
    }
}

// Each of these asks about a spec.

fn node_ports(spec: &Value) -> BTreeSet<i64> {
    spec["ports"].items().iter().filter_map(|port| port["nodePort"].as_i64()).collect()
}

fn has_cluster_ip(spec: &Value) -> bool {
    spec["type"] != "ExternalName"
}

fn is_headless(spec: &Value) -> bool {
    spec["clusterIP"] == "None"
}

fn is_load_balancer(spec: &Value) -> bool {
    spec["type"] == "LoadBalancer"
}

fn has_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort" || is_load_balancer(spec)
}

/// Whether it is given the node ports that it does not ask for.
fn gets_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort" || is_load_balancer(spec) && spec["allocateLoadBalancerNodePorts"] != false
}

fn has_health_check(spec: &Value) -> bool {
    is_load_balancer(spec) && spec["externalTrafficPolicy"] == "Local"
}

/// Whether it is reached from outside the cluster.
fn is_external(spec: &Value) -> bool {
    has_node_ports(spec) || spec["type"] == "ClusterIP" && !spec["externalIPs"].is_null()
}
