//! Environment variables, and the downward API that they share with volumes.

use k8s_openapi::api::core::v1::{Container, EnvVarSource, ObjectFieldSelector, ResourceFieldSelector};

use crate::Quantity;
use crate::field_path::At;
use crate::resources::is_huge_pages;
use minke_model::formats::{Format, annotation_key, data_key, dns_subdomain, qualified_name, variable_name};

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
const RESOURCES: [&str; 6] = [
    "limits.cpu",
    "limits.memory",
    "limits.ephemeral-storage",
    "requests.cpu",
    "requests.memory",
    "requests.ephemeral-storage",
];
const BYTE_DIVISORS: [&str; 13] = ["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

pub(super) fn environment(container: &Container, at: &At) {
    for (variable, at) in at.each("env", &container.env) {
        at.text("name", &variable.name, variable_name);
        if let Some((source, at)) = at.set("valueFrom", &variable.value_from) {
            at.require(variable.value.is_none(), "cannot be set together with value");
            value_source(source, &at);
        }
    }
    for (source, at) in at.each("envFrom", &container.env_from) {
        at.optional_text("prefix", &source.prefix, variable_name);
        at.one_of(&[("configMapRef", source.config_map_ref.is_some()), ("secretRef", source.secret_ref.is_some())]);
        source.config_map_ref.iter().for_each(|map| at.text("configMapRef.name", &map.name, dns_subdomain));
        source.secret_ref.iter().for_each(|secret| at.text("secretRef.name", &secret.name, dns_subdomain));
    }
}

fn value_source(source: &EnvVarSource, at: &At) {
    if source.file_key_ref.is_some() {
        return at.gated("fileKeyRef", true, "EnvFiles");
    }
    at.one_of(&[
        ("fieldRef", source.field_ref.is_some()),
        ("resourceFieldRef", source.resource_field_ref.is_some()),
        ("configMapKeyRef", source.config_map_key_ref.is_some()),
        ("secretKeyRef", source.secret_key_ref.is_some()),
    ]);
    field_selector(&source.field_ref, &VARIABLE_FIELDS, at);
    resource_selector(&source.resource_field_ref, at);
    let keys = [
        at.set("configMapKeyRef", &source.config_map_key_ref).map(|(map, at)| (&map.name, &map.key, at)),
        at.set("secretKeyRef", &source.secret_key_ref).map(|(secret, at)| (&secret.name, &secret.key, at)),
    ];
    for (name, key, at) in keys.into_iter().flatten() {
        at.text("name", name, dns_subdomain);
        at.text("key", key, data_key);
    }
}

/// The `fieldRef` under `at` names one of `allowed`, or one label or annotation.
pub(super) fn field_selector(selector: &Option<ObjectFieldSelector>, allowed: &[&str], at: &At) {
    let Some((selector, at)) = at.set("fieldRef", selector) else { return };
    at.choice("apiVersion", &selector.api_version, &["v1"]);
    let subscripts: [(_, Format); 2] =
        [("metadata.labels['", qualified_name), ("metadata.annotations['", annotation_key)];
    for (start, format) in subscripts {
        if let Some(key) = selector.field_path.strip_prefix(start).and_then(|rest| rest.strip_suffix("']")) {
            return at.text("fieldPath", key, format);
        }
    }
    let all = [allowed, &["metadata.labels['KEY']", "metadata.annotations['KEY']"]].concat();
    at.choice("fieldPath", &selector.field_path, &all);
}

/// The `resourceFieldRef` under `at`.
pub(super) fn resource_selector(selector: &Option<ResourceFieldSelector>, at: &At) {
    let Some((selector, at)) = at.set("resourceFieldRef", selector) else { return };
    let (side, resource) = selector.resource.split_once('.').unwrap_or_default();
    if !(matches!(side, "limits" | "requests") && is_huge_pages(resource)) {
        at.choice("resource", &selector.resource, &RESOURCES);
    }
    // Zero is how an API server writes an absent divisor.
    let divisor = selector.divisor.as_ref().filter(|text| Quantity::try_from(*text) != Ok(Quantity::ZERO));
    at.choice("divisor", divisor.map(|text| &text.0), if resource == "cpu" { &["1m", "1"] } else { &BYTE_DIVISORS });
}
