//! Where a Service can be reached, with no proxy in between.

use std::net::SocketAddr;

use minke_model::{Json, Status};
use minke_store::Store;
use serde_json::Value;

/// One of the Service's ready endpoints, at random. `port` is the number or the name of one of the Service's ports, or
/// empty for the one with no name.
pub fn endpoint(store: &Store, namespace: &str, service: &str, port: &str) -> Result<SocketAddr, Status> {
    let object = store.read("services", namespace, service).ok_or_else(|| Status::not_found("services", service))?;
    let port_name = match port.parse::<u16>() {
        Err(_) => port,
        Ok(number) => (object["spec"]["ports"].items().iter().find(|each| each["port"] == number && is_tcp(each)))
            .map(|each| each["name"].text())
            .ok_or_else(|| Status::unavailable(format_args!("no service port {port} found for service {service:?}")))?,
    };

    let mut ready = Vec::new();
    let mut add = |ports: &Value, address: &Value| {
        let port = ports.items().iter().find(|each| each["name"].text() == port_name && is_tcp(each));
        let port = port.and_then(|port| u16::try_from(port["port"].as_u64()?).ok());
        ready.extend(address.text().parse().ok().zip(port).map(|(address, port)| SocketAddr::new(address, port)));
    };
    let mut slices = store.list("endpointslices.discovery.k8s.io", namespace);
    slices.retain(|slice| slice.label("kubernetes.io/service-name") == Some(service));
    for slice in slices.iter().map(|slice| slice.value()) {
        let endpoints = slice["endpoints"].items().iter().filter(|each| each["conditions"]["ready"] != false);
        endpoints.for_each(|each| add(&slice["ports"], &each["addresses"][0]));
    }
    // Endpoints that were written by hand may have no slice.
    if slices.is_empty() {
        for subset in store.read("endpoints", namespace, service).unwrap_or_default()["subsets"].items() {
            subset["addresses"].items().iter().for_each(|each| add(&subset["ports"], &each["ip"]));
        }
    }
    fastrand::choice(ready)
        .ok_or_else(|| Status::unavailable(format_args!("no endpoints available for service {service:?}")))
}

fn is_tcp(port: &Value) -> bool {
    port["protocol"].is_null() || port["protocol"] == "TCP"
}
