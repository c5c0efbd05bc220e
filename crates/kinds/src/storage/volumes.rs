//! PersistentVolumes.

use minke_model::{At, FaultKind, Json, Write, formats, time};
use minke_schema::validation::node_selector;
use minke_schema::{Quantity, defaults, validation};
use serde_json::{Value, json};

use super::{access_modes, class_of, driver_name, modes_and_class, phase, warn_of_class_annotation};
use crate::cells::{self, UNSET};
use crate::checks::{Checks, quantity};
use crate::declared::{AGE, Declared, NAME, column};
use crate::edits;

/// Where there are several, the first of them in this order is the one that counts.
const SOURCES: [&str; 22] = [
    "hostPath",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "glusterfs",
    "flocker",
    "nfs",
    "rbd",
    "quobyte",
    "cephfs",
    "iscsi",
    "cinder",
    "fc",
    "flexVolume",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "scaleIO",
    "local",
    "storageos",
    "csi",
];

pub(crate) static VOLUME: Declared = Declared {
    default,
    prepare,
    validate,
    returns_deleted: true,
    columns: &[
        NAME,
        column("Capacity", |volume| cells::or(&volume["spec"]["capacity"]["storage"], "0")),
        column("Access Modes", |volume| access_modes(&volume["spec"]["accessModes"])),
        column("Reclaim Policy", |volume| cells::text(&volume["spec"]["persistentVolumeReclaimPolicy"])),
        column("Status", phase),
        column("Claim", |volume| match &volume["spec"]["claimRef"] {
            Value::Null => "".into(),
            claim => format!("{}/{}", claim["namespace"].text(), claim["name"].text()).into(),
        }),
        column("StorageClass", class_of),
        column("VolumeAttributesClass", |volume| cells::or(&volume["spec"]["volumeAttributesClassName"], UNSET)),
        column("Reason", |volume| cells::text(&volume["status"]["reason"])),
        AGE,
        column("VolumeMode", |volume| cells::or(&volume["spec"]["volumeMode"], UNSET)).wide(),
    ],
    ..Declared::PLAIN
};

fn default(volume: &mut Value) {
    volume.at("status").or_set("phase", "Pending");
    let spec = volume.at("spec");
    spec.or_set("persistentVolumeReclaimPolicy", "Retain");
    spec.or_set("volumeMode", "Filesystem");
    default_source(spec);
}

pub(super) fn default_source(spec: &mut Value) {
    edits::visit(spec, "capacity", &mut defaults::round_resources);
    SOURCES.iter().for_each(|name| edits::visit(spec, name, &mut |source| defaults::storage_source(name, source)));
}

fn prepare(volume: &mut Value, write: Write) {
    const SINCE: &str = "lastPhaseTransitionTime";
    let Some(old) = write.old.map(|old| &old["status"]) else {
        return volume.put("status", json!({"phase": "Pending", SINCE: time::now()}));
    };
    let status = volume.at("status");
    if status[SINCE].is_null() || status[SINCE] == old[SINCE] {
        status.put(SINCE, if status["phase"] == old["phase"] { old[SINCE].clone() } else { time::now() });
    }
}

fn validate(volume: &At, write: Write) {
    if write.subresource == "status" {
        return;
    }
    let spec = volume.field("spec");
    modes_and_class(&spec);
    capacity(&spec);
    let policy = spec.field("persistentVolumeReclaimPolicy");
    policy.one_of(&["Delete", "Recycle", "Retain"]);
    if *policy == "Recycle" {
        policy.warn(
            "Recycle is deprecated, and minke does not do it: once released, the volume fails and keeps its data",
        );
        if spec["hostPath"]["path"].as_str().is_some_and(is_root) {
            policy.forbidden("may not be Recycle for a hostPath of /");
        }
    }
    spec.field("volumeMode").one_of(&["Block", "Filesystem"]);
    source(&spec);
    match spec.set("nodeAffinity").map(|affinity| affinity.field("required")) {
        Some(selector) if selector.require() => node_selector(&selector),
        None if !spec["local"].is_null() => spec.field("nodeAffinity").required("a local volume needs it"),
        _ => {}
    }
    if let Some(class) = spec.set("volumeAttributesClassName") {
        class.needs(formats::dns_subdomain);
        spec.field("csi").require();
    }
    warn_of_class_annotation(volume);
    write.old.inspect(|old| change(volume, &old["spec"]));
}

fn is_root(path: &str) -> bool {
    path.starts_with('/') && path.split('/').all(|part| matches!(part, "" | "."))
}

fn capacity(spec: &At) {
    let capacity = spec.field("capacity");
    capacity.require();
    if !capacity.entries().map(|(name, _)| name).eq(["storage"]) {
        capacity.raise(FaultKind::Unsupported, "must have storage, and nothing else");
    }
    for (_, size) in spec.each_entry("capacity") {
        size.check(quantity(&size) > Quantity::ZERO, "must be greater than zero");
    }
}

pub(super) fn source(spec: &At) {
    match spec.first_of(&SOURCES) {
        Some(("local", local)) => local.field("path").needs(formats::path_without_parent),
        Some(("csi", csi)) => {
            driver_name(&csi.field("driver"));
            csi.field("volumeHandle").require();
            let uses = ["controllerPublish", "controllerExpand", "nodePublish", "nodeExpand"];
            for secret in uses.iter().filter_map(|step| csi.set(&format!("{step}SecretRef"))) {
                secret.field("name").needs(formats::dns_subdomain);
                secret.field("namespace").needs(formats::dns_label);
            }
        }
        Some((name, source)) => validation::storage_source(name, &source),
        None => {}
    }
}

fn change(volume: &At, old: &Value) {
    const EXPANSION: &str = "controllerExpandSecretRef";
    let spec = volume.field("spec");
    let mut now = spec.value.clone();
    if old["csi"][EXPANSION].is_null() {
        edits::visit(&mut now, "csi", &mut |csi| _ = csi.remove(EXPANSION));
    }
    if SOURCES.iter().any(|name| now[name] != old[name]) {
        spec.field("persistentvolumesource").forbidden("is immutable after creation");
    }
    // Upstream reports these two without their `spec.`.
    volume.holding(&spec).keeps(old, &["volumeMode"]);
    if !old["nodeAffinity"].is_null() {
        volume.holding(&spec).keeps(old, &["nodeAffinity"]);
    }
    if spec["volumeAttributesClassName"].is_null() && !old["volumeAttributesClassName"].is_null() {
        spec.field("volumeAttributesClassName").forbidden("may not be unset");
    }
}
