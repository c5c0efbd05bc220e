//! The addresses and ports that Services are given.

use std::collections::BTreeSet;

use minke_kinds::{Allocations, ServiceRanges};
use minke_model::{Findings, Json, Status, Write};
use serde_json::{Value, json};

fn allocations(addresses: &str, ports: u16) -> Allocations {
    Allocations::new(ServiceRanges { addresses: addresses.parse().unwrap(), node_ports: 30000..=29999 + ports })
}

fn create(allocations: &mut Allocations, name: &str, spec: Value) -> Result<Value, Status> {
    let mut service = json!({"metadata": {"namespace": "default", "name": name}, "spec": spec});
    let rules = crate::kind("v1", "Service").rules;
    rules.default(&mut service);
    rules.prepare(&mut service, Write { old: None, subresource: "" });
    allocations.assign(&mut service, None, &Findings::default())?;
    allocations.hold(&service);
    Ok(service)
}

#[test]
fn addresses_come_from_the_upper_band_first_and_the_first_is_never_given_away() {
    let mut allocations = allocations("10.0.0.0/27", 1);
    let services: Vec<_> = std::iter::from_fn(|| create(&mut allocations, "a", json!({})).ok()).take(40).collect();
    let host = |service: &Value| service["spec"]["clusterIP"].text().strip_prefix("10.0.0.").unwrap().parse().unwrap();
    let hosts = |services: &[Value]| services.iter().map(host).collect::<BTreeSet<u8>>();
    assert_eq!((hosts(&services[..14]), hosts(&services[14..])), ((17..=30).collect(), (2..=16).collect()));
    assert_eq!(create(&mut allocations, "a", json!({})).unwrap_err().code, 500);
    assert_eq!(create(&mut allocations, "a", json!({"clusterIP": "10.0.0.1"})).unwrap_err().code, 422);
    assert_eq!(host(&create(&mut allocations, "kubernetes", json!({})).unwrap()), 1);

    allocations.release(&services[3]);
    assert_eq!(host(&create(&mut allocations, "a", json!({})).unwrap()), host(&services[3]));
}

#[test]
fn an_ipv6_range_gives_ipv6_addresses() {
    let spec = create(&mut allocations("fd00::/64", 1), "a", json!({})).unwrap().remove("spec");
    assert!(spec["clusterIP"].text().starts_with("fd00::"));
    assert_eq!(spec["ipFamilies"], json!(["IPv6"]));
}

#[test]
fn the_ports_of_one_service_differ_but_for_the_protocols_of_one_port() {
    let ports = json!([{"port": 53}, {"port": 53, "protocol": "UDP"}, {"port": 80}, {"port": 81, "nodePort": 30003}]);
    let spec = json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": ports});
    assert_eq!(create(&mut allocations("10.0.0.0/24", 3), "a", spec.clone()).unwrap_err().code, 422);

    let mut allocations = allocations("10.0.0.0/24", 4);
    let spec = create(&mut allocations, "a", spec).unwrap().remove("spec");
    let ports = spec["ports"].items().iter().map(|port| &port["nodePort"]).chain([&spec["healthCheckNodePort"]]);
    assert_eq!(ports.filter_map(Value::as_u64).collect::<BTreeSet<_>>(), (30000..=30003).collect());
    assert_eq!(spec["ports"][0]["nodePort"], spec["ports"][1]["nodePort"]);
    let full = create(&mut allocations, "b", json!({"type": "NodePort", "ports": [{"port": 80}]})).unwrap_err();
    assert!(full.message.ends_with("range is full"), "{full}");
}
