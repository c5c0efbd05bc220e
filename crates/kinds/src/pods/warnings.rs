//! What a pod or a template may have, and probably should not.

use std::collections::{BTreeMap, BTreeSet};

use minke_model::formats::{dns_label, ip_address};
use minke_model::{At, Json};
use minke_schema::defaults::{APPARMOR_ANNOTATION, app_armor_profile};
use minke_schema::validation::{PREFERRED, REQUIRED, containers, pod_affinity_terms};
use serde_json::Value;

use crate::checks::quantity;

/// Labels of nodes, and those that replace them.
const OLD_LABELS: [(&str, &str); 6] = [
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
    ("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"),
];
/// Annotations that do nothing now, by how their keys start, and the fields that replace them.
const DEAD_ANNOTATIONS: [(&str, &str); 5] = [
    ("container.seccomp.security.alpha.kubernetes.io/", "seccompProfile"),
    ("scheduler.alpha.kubernetes.io/critical-pod", "priorityClassName"),
    ("seccomp.security.alpha.kubernetes.io/pod", "seccompProfile"),
    ("security.alpha.kubernetes.io/sysctls", "sysctls"),
    ("security.alpha.kubernetes.io/unsafe-sysctls", "sysctls"),
];
const DEAD_SOURCES: [&str; 9] =
    ["cephfs", "flocker", "gitRepo", "glusterfs", "photonPersistentDisk", "quobyte", "rbd", "scaleIO", "storageos"];

/// Of a new pod, or of a new workload.
pub(crate) fn name(object: &At) {
    if let (0, Err(requirement)) = (object.fault_count(), dns_label(object.name())) {
        object.field("metadata.name").warn(format_args!("it goes into a pod's host name, which {requirement}"));
    }
}

pub(super) fn template(template: &At) {
    if template.fault_count() > 0 {
        return;
    }
    let spec = template.field("spec");
    annotations(template);
    placement(&spec);
    spec.each("volumes").for_each(|each| volume(&each));
    ports(&spec);
    for container in containers(&spec) {
        repeats(&container, "env", "name", "hides an earlier variable of the same name");
        for side in ["limits", "requests"] {
            for (name, amount) in container.field("resources").each_entry(side) {
                if matches!(name, "memory" | "ephemeral-storage") && quantity(&amount).milli_value() % 1000 > 0 {
                    amount.warn(format_args!("{} is not a whole number of bytes; m means a thousandth", amount.value));
                }
            }
        }
    }
    repeats(&spec, "hostAliases", "ip", "has the same address as an earlier one");
    repeats(&spec, "imagePullSecrets", "name", "has the same name as an earlier one");
    spec.each("imagePullSecrets").filter(|secret| secret["name"].is_null()).for_each(|at| at.warn("has no name"));
    let addresses = spec.each("hostAliases").map(|alias| alias.field("ip"));
    for address in addresses.chain(spec.field("dnsConfig").each("nameservers")) {
        if ip_address(address.text()).is_err() {
            address.warn("has leading zeros, which programs read in different ways");
        }
    }
    if spec["terminationGracePeriodSeconds"].as_i64().is_some_and(i64::is_negative) {
        spec.field("terminationGracePeriodSeconds").warn("is negative, which counts as 1");
    }
}

fn repeats(owner: &At, list: &str, key: &str, warning: &str) {
    let mut seen = BTreeSet::new();
    owner.each(list).filter(|item| !seen.insert(item.value[key].text())).for_each(|item| item.warn(warning));
}

fn annotations(template: &At) {
    let of_pod = &template["spec"]["securityContext"]["appArmorProfile"];
    for (key, annotation) in template.field("metadata").each_entry("annotations") {
        if let Some((_, field)) = DEAD_ANNOTATIONS.iter().find(|(start, _)| key.starts_with(start)) {
            annotation.warn(format_args!("has no effect; use the field {field}"));
        }
        if key.starts_with(APPARMOR_ANNOTATION) && app_armor_profile(annotation.text()).as_ref() != Some(of_pod) {
            annotation.warn("is deprecated; use the field appArmorProfile");
        }
    }
}

fn placement(spec: &At) {
    let old_label = |key: &str, at: &At| {
        if let Some((_, new)) = OLD_LABELS.iter().find(|(old, _)| *old == key) {
            at.warn(format_args!("{key} is deprecated; use {new}"));
        }
    };
    spec.each_entry("nodeSelector").for_each(|(key, at)| old_label(key, &at));
    let nodes = spec.field("affinity").field("nodeAffinity");
    let preferred = nodes.each(PREFERRED).map(|weighted| weighted.field("preference"));
    let terms = nodes.field(REQUIRED).each("nodeSelectorTerms").chain(preferred);
    let keys = terms.flat_map(|term| term.each("matchExpressions")).map(|expression| expression.field("key"));
    let domains = spec.each("topologySpreadConstraints").map(|rule| rule.field("topologyKey"));
    keys.chain(domains).for_each(|key| old_label(key.text(), &key));
    for term in spec.each("topologySpreadConstraints").chain(pod_affinity_terms(spec)) {
        if term["labelSelector"].is_null() {
            term.field("labelSelector").warn("is absent, so it matches no pod");
        }
    }
}

fn volume(volume: &At) {
    for source in DEAD_SOURCES.iter().filter_map(|name| volume.set(name)) {
        source.warn("is deprecated, and no longer works");
    }
    let mut paths = Vec::new();
    for source in volume["projected"]["sources"].items().iter().chain([volume.value]) {
        let items = ["configMap", "secret", "downwardAPI"].iter().flat_map(|name| source[name]["items"].items());
        let files = items.chain([&source["serviceAccountToken"]]).filter_map(|file| file["path"].as_str());
        paths.extend(files.map(|path| format!("{}/", path.trim_end_matches('/'))));
    }
    // In order, a path comes just before those that are the same or below it.
    paths.sort();
    for [outer, inner] in paths.array_windows().filter(|[outer, inner]| inner.starts_with(outer)) {
        let [outer, inner] = [outer, inner].map(|path| path.trim_end_matches('/'));
        volume.warn(format_args!("the paths {outer:?} and {inner:?} overlap"));
    }
}

fn ports(spec: &At) {
    let (mut numbers, mut names) = (BTreeMap::new(), BTreeMap::new());
    for port in containers(spec).flat_map(|container| container.each("ports")) {
        let value: &Value = port.value;
        if !value["hostIP"].is_null() && value["hostPort"].is_null() {
            port.warn("has a hostIP, which does nothing without a hostPort");
        }
        let number = (value["containerPort"].as_i64(), value["protocol"].text(), value["hostIP"].text());
        if let Some(earlier) = numbers.insert(number, port.clone()) {
            port.warn(format_args!("is the same port as {}", earlier.path()));
        }
        if let Some(earlier) = value["name"].as_str().and_then(|name| names.insert(name, port.clone())) {
            port.warn(format_args!("has the same name as {}, so Services and probes will not find it", earlier.path()));
        }
    }
}
