//! The names of resources, and amounts of them.

use minke_model::formats::{is_extended_resource, is_native_resource};
use minke_model::{At, formats};
use serde_json::Value;

use crate::checks::{Checks, quantity, rule};

const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

/// What a quota can count that has no domain in its name.
const COUNTED: [&str; 9] = [
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
];

/// Whether it is CPU, memory or local storage, alone or after `requests.` or `limits.`.
pub(crate) fn is_compute(name: &str) -> bool {
    COMPUTE.contains(&name.strip_prefix("requests.").or(name.strip_prefix("limits.")).unwrap_or(name))
}

/// Whether a request for it may be less than the limit.
pub(crate) fn can_be_overcommitted(name: &str) -> bool {
    is_native_resource(name) && !name.starts_with("hugepages-")
}

pub(crate) fn is_standard_in_quota(name: &str) -> bool {
    let is_huge_pages = name.strip_prefix("requests.").unwrap_or(name).starts_with("hugepages-");
    is_compute(name) || is_huge_pages || name == "requests.storage" || COUNTED.contains(&name)
}

pub(crate) fn any_resource(name: &str) -> Result<(), &'static str> {
    if name == "storage" { Ok(()) } else { quota_resource(name) }
}

pub(crate) fn quota_resource(name: &str) -> Result<(), &'static str> {
    formats::qualified_name(name)?;
    rule(name.contains('/') || is_standard_in_quota(name), "must be a standard resource, or have a domain")
}

pub(crate) fn container_resource(name: &str) -> Result<(), &'static str> {
    formats::qualified_name(name)?;
    let is_standard = COMPUTE.contains(&name) || name.starts_with("hugepages-");
    let is_known =
        if name.contains('/') { is_native_resource(name) || is_extended_resource(name) } else { is_standard };
    rule(is_known, "must be a standard resource for containers, or an extended one")
}

pub(crate) fn amount(name: &str, amount: &At) {
    amount.not_negative();
    if COUNTED.contains(&name) || is_extended_resource(name) {
        amount.check(quantity(amount).milli_value() % 1000 == 0, "must be an integer");
    }
}

/// Whether two parts of objects are equal, where an amount may be written in another way: `1Ki` is `1024`.
pub(crate) fn is_same(a: &Value, b: &Value) -> bool {
    is_same_field(a, b, false)
}

fn is_same_field(a: &Value, b: &Value, holds_amounts: bool) -> bool {
    let is_same_entry = |((name, a), (other, b)): ((&String, _), (&String, _))| {
        let names_amounts = matches!(&**name, "divisor" | "limits" | "overhead" | "requests" | "sizeLimit");
        name == other && is_same_field(a, b, holds_amounts || names_amounts)
    };
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => a.len() == b.len() && a.iter().zip(b).all(is_same_entry),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        // A label may have one of those names too, and is then no amount unless it reads as one.
        (Value::String(_), Value::String(_)) if holds_amounts && a != b => {
            !quantity(a).is_zero() && quantity(a) == quantity(b)
        }
        _ => a == b,
    }
}
