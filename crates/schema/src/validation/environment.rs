//! Environment variables, and the downward API that they share with volumes.

use minke_model::formats::{Format, annotation_key, data_key, dns_subdomain, qualified_name, variable_name};
use minke_model::{At, Json};

use super::checks::Checks;
use crate::resources::is_huge_pages;

const VARIABLE_FIELDS: [&str; 9] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
pub(super) const VOLUME_FIELDS: [&str; 5] =
    ["metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations"];
/// Fields that upstream knows of, and lets neither a variable nor a file have.
const OTHER_FIELDS: [&str; 3] = ["spec.restartPolicy", "spec.schedulerName", "status.phase"];
const RESOURCES: [&str; 6] = [
    "limits.cpu",
    "limits.memory",
    "limits.ephemeral-storage",
    "requests.cpu",
    "requests.memory",
    "requests.ephemeral-storage",
];
const BYTE_DIVISORS: [&str; 13] = ["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

pub(super) fn environment(container: &At) {
    for variable in container.each("env") {
        variable.field("name").needs(variable_name);
        let Some(source) = variable.set("valueFrom") else { continue };
        if !variable["value"].is_null() {
            source.wrong("cannot be set together with value");
        }
        source.exactly_one(&["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef"]);
        source.set("fieldRef").inspect(|selector| field_selector(selector, &VARIABLE_FIELDS));
        source.set("resourceFieldRef").inspect(resource_selector);
        for selector in ["configMapKeyRef", "secretKeyRef"].iter().filter_map(|name| source.set(name)) {
            selector.field("name").conforms(dns_subdomain);
            selector.field("key").needs(data_key);
        }
    }
    let objects = ["configMapRef", "secretRef"];
    for source in container.each("envFrom") {
        source.field("prefix").may_be(variable_name);
        source.reported_at(&container.field("envFrom")).exactly_one(&objects);
        objects
            .iter()
            .filter_map(|name| source.set(name))
            .for_each(|object| object.field("name").needs(name_or_prefix));
    }
}

/// Upstream checks these names as it does a `generateName`, which may end in a dash.
fn name_or_prefix(name: &str) -> Result<(), &'static str> {
    name.strip_suffix('-').map_or_else(|| dns_subdomain(name), |start| dns_subdomain(&format!("{start}a")))
}

/// It names one of `allowed`, or one label or annotation.
pub(super) fn field_selector(selector: &At, allowed: &[&str]) {
    let path = selector.field("fieldPath");
    if !path.require() {
        return;
    }
    if selector["apiVersion"] != "v1" {
        return selector.field("apiVersion").reported_at(&path).invalid("must be v1");
    }
    let subscripts: [(_, Format); 2] =
        [("metadata.labels['", qualified_name), ("metadata.annotations['", annotation_key)];
    for (start, format) in subscripts {
        if let Some(key) = path.text().strip_prefix(start).and_then(|rest| rest.strip_suffix("']")) {
            return path.reported_at(selector).has_text(key, format);
        }
    }
    // The name that `spec.nodeName` once had.
    let name = if path.value == "spec.host" && !path.is_exact() { "spec.nodeName" } else { path.text() };
    let is_known = VARIABLE_FIELDS.iter().chain(&VOLUME_FIELDS).chain(&OTHER_FIELDS).any(|known| *known == name);
    if is_known || path.is_exact() {
        path.holding(&name.into())
            .one_of(&[allowed, &["metadata.labels['KEY']", "metadata.annotations['KEY']"]].concat());
    } else {
        path.invalid(format_args!("is not one of {}", allowed.join(", ")));
    }
}

pub(super) fn resource_selector(selector: &At) {
    let field = selector.field("resource");
    let (side, resource) = field.text().split_once('.').unwrap_or_default();
    let is_huge = matches!(side, "limits" | "requests") && is_huge_pages(resource);
    if !is_huge && field.require() {
        field.one_of(&RESOURCES);
    }
    // Zero is how an absent divisor is written.
    let Some(divisor) = selector.set("divisor").filter(|divisor| divisor.value != "0") else { return };
    let allowed: &[&str] = if resource == "cpu" { &["1m", "1"] } else { &BYTE_DIVISORS };
    if (is_huge || RESOURCES.contains(&field.text())) && !allowed.contains(&divisor.text()) {
        divisor.invalid(format_args!("is not one of {}", allowed.join(", ")));
    }
}
