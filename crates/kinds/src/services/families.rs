//! A Service's IP families, and how they must agree with its policy and its cluster IPs.

use std::collections::BTreeSet;
use std::net::IpAddr;

use minke_model::{At, Findings, Json, formats};
use serde_json::Value;

use super::is_headless;
use crate::checks::Checks;

const FAMILIES: [&str; 2] = ["IPv4", "IPv6"];

pub(super) fn of(address: IpAddr) -> &'static str {
    FAMILIES[usize::from(address.is_ipv6())]
}

fn of_text(address: &Value) -> Option<&'static str> {
    address.text().parse().ok().map(of)
}

/// Fills in the policy and the families, in a cluster that has the one family `own`.
pub(super) fn settle(service: &mut Value, old: Option<&Value>, own: &'static str, findings: &Findings) {
    let old = &old.unwrap_or_default()["spec"];
    let spec = service.at("spec");
    // Its endpoints come from elsewhere and it has no address, so it is not bound to the cluster's families.
    let is_unbound = is_headless(spec) && spec["selector"].is_null();
    let usual = if is_unbound { "RequireDualStack" } else { "SingleStack" };
    let is_single = spec.or_set("ipFamilyPolicy", old["ipFamilyPolicy"].as_str().unwrap_or(usual)) == "SingleStack";
    if is_single && spec["ipFamilies"] == old["ipFamilies"] && !old["ipFamilies"].is_null() {
        spec.put("ipFamilies", vec![old["ipFamilies"][0].clone()].into());
    }

    let form = Findings::default();
    check_form(&form.at(service).field("spec"));
    let faults = form.take_faults();
    if !faults.is_empty() {
        return faults.into_iter().for_each(|fault| findings.add(fault));
    }

    let spec = findings.at(service).field("spec");
    let policy = spec.field("ipFamilyPolicy");
    let mut families: Vec<_> = spec["ipFamilies"].texts().collect();
    let has_two = families.len() == 2 || spec["clusterIPs"].items().len() == 2;
    let has_lost_one = families.len() == 1 && old["ipFamilies"].items().len() == 2;
    if is_single && has_two {
        return policy.invalid("must be RequireDualStack or PreferDualStack for two families or cluster IPs");
    } else if !is_single && has_lost_one {
        return policy.invalid("must be SingleStack to give up the second family");
    }
    for address in spec.each("clusterIPs").skip(families.len()) {
        match of_text(&address) {
            Some(family) if family != own => return address.invalid(not_configured(family)),
            family => families.extend(family),
        }
    }
    if families.is_empty() {
        families.push(own);
    }
    if !is_unbound {
        policy.check(policy.value != "RequireDualStack", "this cluster is not configured for dual-stack services");
        spec.each("ipFamilies").for_each(|family| family.check(family.value == own, not_configured(family.text())));
    } else if let (false, &[first]) = (is_single, families.as_slice()) {
        families.extend(FAMILIES.into_iter().filter(|family| *family != first));
    }
    let families = families.into();
    service.at("spec").put("ipFamilies", families);
}

fn not_configured(family: &str) -> String {
    format!("{family} is not configured on this cluster")
}

/// What holds in any cluster.
fn check_form(spec: &At) {
    let addresses = spec.field("clusterIPs");
    if spec["clusterIP"].is_null() {
        addresses.check(addresses.is_null(), "must be empty when clusterIP is not set");
    } else {
        addresses.check(addresses[0] == spec["clusterIP"], "the first must be the same as clusterIP");
    }
    let mut seen = BTreeSet::new();
    for family in spec.each("ipFamilies") {
        family.one_of(&FAMILIES);
        family.unique(&mut seen);
    }
    spec.field("ipFamilyPolicy").one_of(&["PreferDualStack", "RequireDualStack", "SingleStack"]);

    let count = addresses.items().len();
    let is_none = addresses[0] == "None";
    addresses.check(!is_none || count == 1, "None must be the only value");
    addresses.check(count <= 2, "may hold at most 2 values");
    spec.each("clusterIPs").skip(is_none.into()).for_each(|address| address.conforms(formats::ip_address));
    let Some(families) = addresses.items().iter().map(of_text).collect::<Option<Vec<_>>>() else { return };
    addresses
        .check(count < 2 || families.contains(&"IPv4") && families.contains(&"IPv6"), "may hold one of each family");
    for ((address, family), wanted) in spec.each("clusterIPs").zip(families).zip(spec["ipFamilies"].texts()) {
        let agrees = family == wanted || !FAMILIES.contains(&wanted);
        address.check(agrees, format_args!("must be an {wanted} address, as ipFamilies says"));
    }
}
