//! The values that Kubernetes 1.34 gives to fields that were left out, for the API and for files alike.
//!
//! Each takes an object in normal form, and leaves it so.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minke_model::Json;
use serde_json::{Map, Value, json};

use crate::resources::{Demands, Side, is_huge_pages, is_pod_level};
use crate::{CONTAINER_LISTS, Quantity};

/// With a container's name after it, the older spelling of its `appArmorProfile`.
pub const APPARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

pub fn secret(secret: &mut Value) {
    secret.or_set("type", "Opaque");
    for (key, text) in secret.remove("stringData").entries() {
        secret.at("data").put(key, STANDARD.encode(text.text()).into());
    }
}

/// A pod gets more than a template does.
pub fn pod(pod: &mut Value) {
    template(pod);
    let spec = pod.at("spec");
    spec.or_set("enableServiceLinks", true);
    if spec["terminationGracePeriodSeconds"].as_i64() < Some(0) {
        spec.put("terminationGracePeriodSeconds", 1.into());
    }
    let host_network = spec["hostNetwork"] == true;
    for list in ["initContainers", "containers"] {
        for container in spec.items_mut(list) {
            requests_from_limits(container.at("resources"), |_| true);
            for port in
                container.items_mut("ports").iter_mut().filter(|port| host_network && port["containerPort"] != 0)
            {
                port.or_set("hostPort", port["containerPort"].clone());
            }
        }
    }
    pod_resources(spec);
}

pub fn template(template: &mut Value) {
    let spec = template.at("spec");
    spec.or_set("dnsPolicy", "ClusterFirst");
    spec.or_set("restartPolicy", "Always");
    spec.or_set("schedulerName", "default-scheduler");
    spec.or_set("securityContext", Map::new());
    spec.or_set("terminationGracePeriodSeconds", 30);
    let account = spec.get("serviceAccountName").unwrap_or(&spec["serviceAccount"]).clone();
    spec.put("serviceAccountName", account.clone());
    spec.put("serviceAccount", account);
    for list in CONTAINER_LISTS {
        spec.items_mut(list).iter_mut().for_each(container);
    }
    spec.items_mut("volumes").iter_mut().for_each(volume);
    within(spec, "overhead", round_resources);
    within(spec, "resources", round_requirements);
}

/// Applies defaults to a field, if it is set.
fn within(owner: &mut Value, name: &str, defaults: impl FnOnce(&mut Value)) {
    if let Some(field) = owner.get_mut(name).filter(|field| !field.is_null()) {
        defaults(field);
    }
}

/// Sets each field that is absent. Normal form has `""` for some of those.
fn texts(owner: &mut Value, defaults: &[(&str, &str)]) {
    for (name, default) in defaults {
        if owner[name].text().is_empty() {
            owner.put(name, (*default).into());
        }
    }
}

fn container(container: &mut Value) {
    container.or_set("imagePullPolicy", pull_policy(container["image"].text()));
    container.or_set("terminationMessagePath", "/dev/termination-log");
    container.or_set("terminationMessagePolicy", "File");
    round_requirements(container.or_set("resources", Map::new()));
    container.items_mut("ports").iter_mut().for_each(|port| _ = port.or_set("protocol", "TCP"));
    container.items_mut("env").iter_mut().for_each(|variable| within(variable, "valueFrom", field_selector));
    ["livenessProbe", "readinessProbe", "startupProbe"].iter().for_each(|name| within(container, name, probe));
    within(container, "lifecycle", |hooks| {
        ["postStart", "preStop"].iter().for_each(|name| within(hooks, name, http_get))
    });
}

/// An image that is named by the tag `latest`, even tacitly, can change. A name that makes no sense has no tag.
fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    let (name, tag) = match name.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (name, None),
    };
    let path = name.split_once('/').map_or(name, |(_, path)| path);
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_step = |step: &str| {
        step.starts_with(is_plain) && step.ends_with(is_plain) && step.chars().all(|c| is_plain(c) || "._-".contains(c))
    };
    let is_digest = |digest: &str| digest.split_once(':').is_some_and(|(_, hex)| hex.len() >= 64);
    let is_latest = tag.map_or(digest.is_none(), |tag| tag == "latest");
    if is_latest && path.split('/').all(is_step) && digest.is_none_or(is_digest) { "Always" } else { "IfNotPresent" }
}

fn probe(probe: &mut Value) {
    for (name, default) in
        [("timeoutSeconds", 1), ("periodSeconds", 10), ("successThreshold", 1), ("failureThreshold", 3)]
    {
        probe.or_set(name, default);
    }
    http_get(probe);
    within(probe, "grpc", |grpc| _ = grpc.or_set("service", ""));
}

fn http_get(handler: &mut Value) {
    within(handler, "httpGet", |action| texts(action, &[("path", "/"), ("scheme", "HTTP")]));
}

fn field_selector(owner: &mut Value) {
    within(owner, "fieldRef", |selector| _ = selector.or_set("apiVersion", "v1"));
}

/// Copies each AppArmor annotation of a new pod to its container's field, which leaves the node one place to look.
pub fn app_armor_from_annotations(pod: &mut Value) {
    let annotations = pod["metadata"]["annotations"].entries();
    let mut named: Map<_, _> = annotations
        .filter_map(|(key, value)| {
            Some((key.strip_prefix(APPARMOR_ANNOTATION)?.into(), app_armor_profile(value.text())?))
        })
        .filter(|(_, profile)| *profile != pod["spec"]["securityContext"]["appArmorProfile"])
        .collect();
    if named.is_empty() || pod["spec"]["os"]["name"] == "windows" {
        return;
    }
    for list in CONTAINER_LISTS {
        for container in pod.at("spec").items_mut(list) {
            let is_valid = |local: &str| !local.is_empty() && local.trim() == local;
            let profile = named.remove(container["name"].text());
            if let Some(profile) = profile.filter(|profile| profile["localhostProfile"].as_str().is_none_or(is_valid)) {
                container.at("securityContext").or_set("appArmorProfile", profile);
            }
        }
    }
}

/// The profile that an AppArmor annotation's value names.
pub fn app_armor_profile(annotation: &str) -> Option<Value> {
    Some(match annotation {
        "runtime/default" => json!({"type": "RuntimeDefault"}),
        "unconfined" => json!({"type": "Unconfined"}),
        other => json!({"type": "Localhost", "localhostProfile": other.strip_prefix("localhost/")?}),
    })
}

fn volume(volume: &mut Value) {
    if volume.entries().all(|(name, _)| name == "name") {
        volume.put("emptyDir", Map::new().into());
    }
    let downward = |source: &mut Value| source.items_mut("items").iter_mut().for_each(field_selector);
    for (name, source) in volume.as_object_mut().into_iter().flatten().filter(|(_, source)| source.is_object()) {
        if matches!(name.as_str(), "configMap" | "secret" | "downwardAPI" | "projected") {
            source.or_set("defaultMode", 0o644);
            downward(source);
        }
        for part in source.items_mut("sources") {
            within(part, "downwardAPI", downward);
            within(part, "serviceAccountToken", |token| _ = token.or_set("expirationSeconds", 3600));
        }
        if name == "image" {
            source.or_set("pullPolicy", pull_policy(source["reference"].text()));
        }
        storage_source(name, source);
    }
}

/// A source that a pod's volume and a PersistentVolume can both have. `name` is that of its field, such as `rbd`.
pub fn storage_source(name: &str, source: &mut Value) {
    match name {
        "hostPath" => _ = source.or_set("type", ""),
        "iscsi" => texts(source, &[("iscsiInterface", "default")]),
        "rbd" => texts(source, &[("pool", "rbd"), ("user", "admin"), ("keyring", "/etc/ceph/keyring")]),
        "scaleIO" => texts(source, &[("storageMode", "ThinProvisioned"), ("fsType", "xfs")]),
        "azureDisk" => {
            for (name, default) in [("cachingMode", "ReadWrite"), ("fsType", "ext4"), ("kind", "Shared")] {
                source.or_set(name, default);
            }
            source.or_set("readOnly", false);
        }
        _ => {}
    }
}

fn requests_from_limits(resources: &mut Value, is_wanted: fn(&str) -> bool) {
    for (name, limit) in resources["limits"].clone().entries().filter(|(name, _)| is_wanted(name)) {
        resources.at("requests").or_set(name, limit.clone());
    }
}

/// With limits of its own, a pod requests what its containers do, or failing that its limits.
fn pod_resources(spec: &mut Value) {
    if spec["resources"]["requests"].is_null() && spec["resources"]["limits"].is_null() {
        return;
    }
    let demands = Demands::from(&*spec);
    let own = spec.at("resources");
    for (name, limit) in demands.of_containers(Side::Limits).iter() {
        if is_huge_pages(name) && own["requests"][name].is_null() {
            own.at("limits").or_set(name, limit.to_string());
        }
    }
    if own["limits"].is_null() {
        return;
    }
    for (name, request) in demands.of_containers(Side::Requests).iter() {
        if is_pod_level(name) && !is_huge_pages(name) {
            own.at("requests").or_set(name, request.to_string());
        }
    }
    requests_from_limits(own, is_pod_level);
}

/// Rounds both the requests and the limits.
pub fn round_requirements(resources: &mut Value) {
    within(resources, "limits", round_resources);
    within(resources, "requests", round_resources);
}

/// A list of resources has nothing finer than a thousandth.
pub fn round_resources(list: &mut Value) {
    for amount in list.as_object_mut().into_iter().flat_map(Map::values_mut) {
        if let Some(exact) = amount.text().parse::<Quantity>().ok().filter(|exact| *exact != exact.round_to_milli()) {
            *amount = exact.round_to_milli().to_string().into();
        }
    }
}
