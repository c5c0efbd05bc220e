//! A Service in a table.

use std::collections::BTreeSet;

use minke_model::{Json, LabelSelector};
use serde_json::Value;

use crate::cells::{self, NONE};
use crate::declared::{AGE, NAME, Shown, column};

pub(super) const ALL: &[Shown] = &[
    NAME,
    column("Type", |service| cells::text(&service["spec"]["type"])),
    column("Cluster-IP", |service| cells::or(&service["spec"]["clusterIP"], NONE)),
    column("External-IP", external_addresses),
    column("Port(s)", |service| cells::joined(service["spec"]["ports"].items().iter().map(port), NONE)),
    AGE,
    column("Selector", |service| {
        cells::joined([LabelSelector::of_labels(&service["spec"]["selector"]).to_string()], NONE)
    })
    .wide(),
];

/// The addresses and names in the status of a Service or an Ingress, in order.
pub(crate) fn load_balancers(object: &Value) -> BTreeSet<&str> {
    let all = object["status"]["loadBalancer"]["ingress"].items().iter();
    all.filter_map(|ingress| ingress["ip"].as_str().or(ingress["hostname"].as_str())).collect()
}

fn external_addresses(service: &Value) -> Value {
    let spec = &service["spec"];
    match spec["type"].text() {
        "ExternalName" => cells::text(&spec["externalName"]),
        "LoadBalancer" => {
            cells::joined(load_balancers(service).into_iter().chain(spec["externalIPs"].texts()), "<pending>")
        }
        _ => cells::joined(spec["externalIPs"].texts(), NONE),
    }
}

fn port(port: &Value) -> String {
    let node_port = port["nodePort"].as_i64().map(|number| format!(":{number}")).unwrap_or_default();
    format!("{}{node_port}/{}", port["port"], port["protocol"].text())
}
