//! A pod's status.

use std::collections::{BTreeMap, BTreeSet};

use minke_model::formats::{dns_subdomain, legacy_ip_address, qualified_name};
use minke_model::{At, Json};
use minke_schema::is_sidecar;
use serde_json::{Value, json};

use crate::checks::{Checks, NOT_NEGATIVE};
use crate::edits;

const LISTS: [&str; 3] = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];

/// `podIP` is the first of `podIPs`. If they differ, a client that knows only the older field has changed it.
pub(super) fn default(status: &mut Value) {
    let first = &status["podIPs"][0]["ip"];
    match status.get("podIP") {
        None => status.put("podIP", first.clone()),
        Some(address) if address != first => status.put("podIPs", json!([{"ip": address}])),
        Some(_) => {}
    }
}

/// What an older node would lose, since it does not know of it, is kept.
pub(super) fn prepare(pod: &mut Value, old: &Value) {
    edits::restore(pod.at("metadata"), &old["metadata"], &["ownerReferences", "deletionTimestamp"]);
    let (status, old) = (pod.at("status"), &old["status"]);
    ["qosClass", "observedGeneration"].iter().for_each(|name| _ = status.or_set(name, old[name].clone()));
    let observed: BTreeMap<_, _> =
        old["conditions"].items().iter().map(|each| (each["type"].text(), &each["observedGeneration"])).collect();
    for condition in status.items_mut("conditions") {
        if let Some(&generation) = observed.get(condition["type"].text()) {
            condition.or_set("observedGeneration", generation.clone());
        }
    }
    // Their gates are off. A node reports them unasked, so there is no one to warn.
    status.remove("extendedResourceClaimStatus");
    for list in LISTS {
        for container in status.items_mut(list) {
            ["allocatedResourcesStatus", "stopSignal"].iter().for_each(|name| _ = container.remove(name));
        }
    }
}

pub(super) fn validate(pod: &At, old: &Value) {
    let (status, spec) = (pod.field("status"), &old["spec"]);
    for condition in status.each("conditions") {
        condition.field("observedGeneration").within(NOT_NEGATIVE);
        condition.field("type").reported_at(&condition.field("Type")).conforms(qualified_name);
    }
    status.field("nominatedNodeName").may_be(dns_subdomain);
    status.field("observedGeneration").within(NOT_NEGATIVE);
    status.field("qosClass").immutable(&old["status"]["qosClass"]);
    ["podIPs", "hostIPs"].iter().for_each(|list| addresses(&status, list));
    if let Some(first) = status.each("hostIPs").next() {
        first.field("ip").check(first["ip"].text() == status["hostIP"].text(), "must be the same as hostIP");
    }
    claims(&status, spec);

    let inits = spec["initContainers"].items().iter();
    let sidecars: BTreeSet<_> = inits.filter(|init| is_sidecar(init)).map(|init| init["name"].text()).collect();
    for list in LISTS {
        let policy = if list == "ephemeralContainerStatuses" { "Never" } else { spec["restartPolicy"].text() };
        let ended = old["status"][list].items().iter().filter(|old| has_ended_for_good(old, policy));
        let ended: BTreeSet<_> = ended.map(|old| old["name"].text()).filter(|name| !sidecars.contains(name)).collect();
        for container in status.each(list) {
            if container["state"]["terminated"].is_null() && ended.contains(container["name"].text()) {
                container.field("state").forbidden("may not be transitioned to non-terminated state");
            }
            let Some(user) = container.set("user").map(|user| user.field("linux")) else { continue };
            let ids = [user.field("uid"), user.field("gid")].into_iter().chain(user.each("supplementalGroups"));
            ids.for_each(|id| id.within(0..=i32::MAX.into()));
        }
    }
}

fn has_ended_for_good(container: &Value, restart_policy: &str) -> bool {
    let end = &container["state"]["terminated"];
    !end.is_null() && (restart_policy == "Never" || restart_policy == "OnFailure" && end["exitCode"] == 0)
}

fn addresses(status: &At, list: &str) {
    let mut families = BTreeSet::new();
    for entry in status.each(list) {
        entry.field("ip").reported_at(&entry).conforms(legacy_ip_address);
        if !families.insert(entry["ip"].text().contains(':')) {
            status.field(list).wrong("may have one address of each family");
        }
    }
}

fn claims(status: &At, spec: &Value) {
    let declared: BTreeSet<_> = spec["resourceClaims"].items().iter().map(|claim| claim["name"].text()).collect();
    let mut seen = BTreeSet::new();
    for claim in status.each("resourceClaimStatuses") {
        let name = claim.field("name");
        name.check(declared.contains(name.text()), "must be in spec.resourceClaims");
        name.unique(&mut seen);
        claim.set("resourceClaimName").inspect(|made| made.reported_at(&name).conforms(dns_subdomain));
    }
}
