//! Services: what each type has, and what it keeps or loses in an update.

mod allocations;
mod families;
mod pool;

use serde_json::Value;

pub use allocations::{Allocations, ServiceRanges};

// Each of these asks about a spec.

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
