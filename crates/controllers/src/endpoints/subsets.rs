//! A Service's Endpoints.

use std::collections::BTreeMap;

use minke_model::Json;
use serde_json::{Value, json};

use super::backends::{Backend, families};
use crate::framework::Object;

const MANAGED_BY: &str = "endpoints.kubernetes.io/managed-by";
const MANAGER: &str = "endpoint-controller";
/// Beyond this, only the slices have them all.
const MAX_ADDRESSES: usize = 1000;

pub(super) fn is_managed(endpoints: &Object) -> bool {
    endpoints.label(MANAGED_BY) == Some(MANAGER)
}

pub(super) fn endpoints_of(service: &Value, backends: &[Backend]) -> Value {
    let (family, publishes_all) = (families(service)[0], service["spec"]["publishNotReadyAddresses"] == true);
    let listed = backends.iter().filter(|backend| publishes_all || !backend.is_terminating);
    let listed =
        listed.filter_map(|backend| Some((!(publishes_all || backend.is_serving), backend.address(family)?, backend)));
    let mut listed = Vec::from_iter(listed);
    listed.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    listed.truncate(MAX_ADDRESSES);

    // Ports that lead to the same addresses share a subset. A headless Service may have none, and still has one.
    let portless = service["spec"]["ports"].items().is_empty().then_some(&Value::Null);
    let mut by_port = BTreeMap::<String, (&Value, Vec<usize>)>::new();
    for (index, (_, _, backend)) in listed.iter().enumerate() {
        for port in backend.ports.iter().chain(portless) {
            by_port.entry(port.to_string()).or_insert((port, Vec::new())).1.push(index);
        }
    }
    let mut by_members = BTreeMap::<Vec<usize>, Vec<&Value>>::new();
    by_port.into_values().for_each(|(port, members)| by_members.entry(members).or_default().push(port));
    let subset = |(members, ports): (Vec<usize>, Vec<&Value>)| {
        let mut subset = if portless.is_some() { json!({}) } else { json!({"ports": ports}) };
        for (is_unready, ip, backend) in members.into_iter().map(|index| &listed[index]) {
            let mut address = backend.identity.clone();
            address.put("ip", ip.as_str().into());
            subset.at(if *is_unready { "notReadyAddresses" } else { "addresses" }).push(address);
        }
        subset
    };
    let mut labels = super::labels_of(service);
    labels.put(MANAGED_BY, MANAGER.into());
    json!({
        "metadata": {"namespace": service.namespace(), "name": service.name(), "labels": labels},
        "subsets": Vec::from_iter(by_members.into_iter().map(subset)),
    })
}
