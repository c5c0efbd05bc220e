//! A Service's EndpointSlices, and the fewest writes that bring the stored ones to that.

use std::collections::BTreeMap;

use minke_model::Json;
use serde_json::{Value, json};

use super::backends::{Backend, families, family_of};
use crate::framework::Object;

const SERVICE_NAME: &str = "kubernetes.io/service-name";
const MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
const OF_PODS: &str = "endpointslice-controller.k8s.io";
const OF_ENDPOINTS: &str = "endpointslicemirroring-controller.k8s.io";
const SKIP_MIRROR: &str = "endpointslice.kubernetes.io/skip-mirror";
const MAX_ENDPOINTS: usize = 100;

/// None for a slice that someone else manages.
pub(super) fn service_of(slice: &Object) -> Option<&str> {
    slice.label(SERVICE_NAME).filter(|_| matches!(slice.label(MANAGED_BY), Some(OF_PODS | OF_ENDPOINTS)))
}

/// What the slices are to say, before it is cut up.
pub(super) struct Plan {
    metadata: Value,
    groups: BTreeMap<(String, String), Group>,
}

/// Endpoints of one address family with the same ports.
struct Group {
    family: String,
    ports: Value,
    endpoints: BTreeMap<String, Value>,
}

/// An index is among the stored slices. An update may turn out to change nothing.
#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Create(Value),
    Update(usize, Value),
    Delete(usize),
}

impl Plan {
    fn new(kind: &str, owner: &Value, mut labels: Value, manager: &str) -> Self {
        labels.put(SERVICE_NAME, owner.name().into());
        labels.put(MANAGED_BY, manager.into());
        let reference = json!({
            "apiVersion": "v1", "kind": kind, "name": owner.name(), "uid": owner.uid(),
            "controller": true, "blockOwnerDeletion": true,
        });
        let metadata = json!({
            "namespace": owner.namespace(), "generateName": format!("{}-", owner.name()),
            "labels": labels, "ownerReferences": [reference],
        });
        Self { metadata, groups: BTreeMap::new() }
    }

    pub(super) fn of(service: &Value, backends: &[Backend]) -> Self {
        let mut plan = Self::new("Service", service, super::labels_of(service), OF_PODS);
        for family in families(service) {
            let mut all = backends.iter().filter_map(|backend| Some((backend.address(family)?, backend))).peekable();
            if all.peek().is_none() {
                // An empty slice says that the Service has been seen.
                plan.group(family, &[]);
            }
            all.for_each(|(address, backend)| plan.add(family, &backend.ports, endpoint(service, address, backend)));
        }
        plan
    }

    /// For a Service with no selector. `endpoints` is null if it has none.
    pub(super) fn mirroring(service: &Value, endpoints: &Value) -> Option<Self> {
        let Value::Object(_) = endpoints else { return None };
        let mut labels = endpoints["metadata"]["labels"].clone();
        let is_a_lock = !endpoints["metadata"]["annotations"]["control-plane.alpha.kubernetes.io/leader"].is_null();
        if labels[SKIP_MIRROR] == "true"
            || is_a_lock
            || endpoints.is_deleting()
            || service["spec"]["type"] == "ExternalName"
        {
            return None;
        }
        labels.put(super::HEADLESS, super::labels_of(service).remove(super::HEADLESS));
        let mut plan = Self::new("Endpoints", endpoints, labels, OF_ENDPOINTS);
        for subset in endpoints["subsets"].items() {
            for (list, is_ready) in [("notReadyAddresses", false), ("addresses", true)] {
                for address in subset[list].items() {
                    let Ok(ip) = address["ip"].text().parse() else { continue };
                    let mut endpoint = address.clone();
                    endpoint.remove("ip");
                    endpoint.put("addresses", json!([format!("{ip}")]));
                    endpoint.put("conditions", json!({"ready": is_ready}));
                    plan.add(family_of(&ip), subset["ports"].items(), endpoint);
                }
            }
        }
        Some(plan)
    }

    fn group(&mut self, family: &str, ports: &[Value]) -> &mut Group {
        let mut ports = Value::from(ports);
        for port in ports.as_array_mut().into_iter().flatten() {
            port.or_set("name", "");
        }
        let key = (family.to_owned(), ports.to_string());
        self.groups.entry(key).or_insert_with(|| Group { family: family.into(), ports, endpoints: BTreeMap::new() })
    }

    fn add(&mut self, family: &str, ports: &[Value], endpoint: Value) {
        self.group(family, ports).endpoints.insert(identity(&endpoint), endpoint);
    }
}

fn endpoint(service: &Value, address: String, backend: &Backend) -> Value {
    let Backend { is_serving, is_terminating, zone, .. } = backend;
    let is_ready = service["spec"]["publishNotReadyAddresses"] == true || *is_serving && !is_terminating;
    let mut endpoint = backend.identity.clone();
    endpoint.put("addresses", json!([address]));
    endpoint.put("conditions", json!({"ready": is_ready, "serving": is_serving, "terminating": is_terminating}));
    endpoint.put("zone", zone.as_deref().into());
    let distribution = service["spec"]["trafficDistribution"].text();
    if let Some(zone) = zone.as_ref().filter(|_| is_ready && !distribution.is_empty()) {
        endpoint.at("hints").put("forZones", json!([{"name": zone}]));
    }
    if let Some(node) = backend.identity.get("nodeName").filter(|_| is_ready && distribution == "PreferSameNode") {
        endpoint.at("hints").put("forNodes", json!([{"name": node}]));
    }
    endpoint
}

/// Pods on the host's network share an address.
fn identity(endpoint: &Value) -> String {
    format!("{} {}", endpoint["addresses"][0].text(), endpoint["targetRef"]["name"].text())
}

/// An endpoint stays in the slice that it is in, and a slice that is left empty is used again before another is made.
pub(super) fn steps(plan: Option<Plan>, stored: &[Value]) -> Vec<Step> {
    let Some(Plan { metadata, groups }) = plan else { return (0..stored.len()).map(Step::Delete).collect() };
    let owner = &metadata["ownerReferences"][0]["uid"];
    let is_own =
        |index: &usize| stored[*index]["metadata"]["ownerReferences"].items().iter().any(|it| it["uid"] == *owner);
    let (mut unused, foreign): (Vec<_>, Vec<_>) =
        (0..stored.len()).filter(|it| !stored[*it].is_deleting()).partition(is_own);
    let (mut kept, mut homeless) = (Vec::new(), Vec::new());
    for Group { family, ports, mut endpoints } in groups.into_values() {
        let (is_placeholder, mut slices) = (endpoints.is_empty(), Vec::new());
        unused.retain(|index| {
            let slice = &stored[*index];
            if slice["addressType"] != family || slice["ports"].items() != ports.items() {
                return true;
            }
            let staying =
                Vec::from_iter(slice["endpoints"].items().iter().filter_map(|it| endpoints.remove(&identity(it))));
            let is_unused = staying.is_empty();
            slices.extend((!is_unused).then_some((*index, staying)));
            is_unused
        });
        let mut rest = endpoints.into_values().peekable();
        let slice = |endpoints: Vec<Value>| json!({"metadata": metadata, "ports": ports, "endpoints": endpoints});
        for (index, mut endpoints) in slices {
            endpoints.extend(rest.by_ref().take(MAX_ENDPOINTS.saturating_sub(endpoints.len())));
            kept.push(Step::Update(index, slice(endpoints)));
        }
        homeless.extend(is_placeholder.then(|| (family.clone(), slice(Vec::new()))));
        while rest.peek().is_some() {
            homeless.push((family.clone(), slice(rest.by_ref().take(MAX_ENDPOINTS).collect())));
        }
    }
    for (family, mut slice) in homeless {
        kept.push(match unused.iter().position(|index| stored[*index]["addressType"] == family) {
            Some(place) => Step::Update(unused.remove(place), slice),
            None => {
                slice.put("addressType", family.into());
                Step::Create(slice)
            }
        });
    }
    kept.extend(unused.into_iter().chain(foreign).map(Step::Delete));
    kept
}
