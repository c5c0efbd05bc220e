//! What a file may not have, although the API takes it. The node would refuse each later, when no line can be named.

use std::collections::BTreeMap;

use minke_model::At;
use minke_model::formats::{ip_address, path, unbroken, volume_file};

use crate::validation::{Checks, containers};
use crate::{Gated, is_sidecar};

pub(super) fn refuse_gated(Gated { path, gate }: &Gated, spec: &At) {
    let field = spec.field(path);
    match (path.ends_with(".restartPolicy"), path.starts_with("initContainers")) {
        (true, true) => field.forbidden("is not supported: it can only be Always, which makes a sidecar"),
        (true, false) => {
            field.forbidden("is not supported here: set the pod's restartPolicy, or move a sidecar to initContainers");
        }
        _ => field.forbidden(format_args!(
            "is not supported: it needs the feature gate {gate}, which is off in Kubernetes 1.34"
        )),
    }
}

pub(super) fn spec(spec: &At) {
    profiles(spec);
    for container in containers(spec) {
        container.field("image").may_be(unbroken);
        paths(&container, &["workingDir", "terminationMessagePath"]);
        container.each("volumeMounts").for_each(|mount| paths(&mount, &["mountPath", "subPath", "subPathExpr"]));
        container.each("volumeDevices").for_each(|device| paths(&device, &["devicePath"]));
        container.each("ports").for_each(|port| port.field("hostIP").may_be(ip_address));
        profiles(&container);
    }
    spec.each("volumes").for_each(|each| volume(&each));
    spec.each("hostAliases").for_each(|alias| alias.field("ip").may_be(ip_address));
    let dns = spec.field("dnsConfig");
    dns.each("nameservers").for_each(|server| server.may_be(ip_address));
    for option in dns.each("options") {
        ["name", "value"].iter().for_each(|name| option.field(name).may_be(unbroken));
    }
    init_ports(spec);
}

fn paths(owner: &At, names: &[&str]) {
    names.iter().for_each(|name| owner.field(name).may_be(path));
}

fn profiles(owner: &At) {
    for name in ["seccompProfile", "appArmorProfile"] {
        paths(&owner.field("securityContext").field(name), &["localhostProfile"]);
    }
}

fn volume(volume: &At) {
    paths(&volume.field("hostPath"), &["path"]);
    for source in volume.field("projected").each("sources").chain([volume.clone()]) {
        source.field("serviceAccountToken").field("path").may_be(volume_file);
        let items = ["configMap", "secret", "downwardAPI"].iter().flat_map(|name| source.field(name).each("items"));
        items.for_each(|item| item.field("path").may_be(volume_file));
    }
}

/// Upstream forgets init containers on the host's network, and that sidecars run beside the apps.
fn init_ports(spec: &At) {
    let key = |port: &At| (port["hostIP"].to_string(), port["protocol"].to_string(), port["hostPort"].as_i64());
    let apps = spec.each("containers").flat_map(|app| app.each("ports"));
    let mut taken: BTreeMap<_, _> = apps.map(|port| (key(&port), &port.value["containerPort"])).collect();
    for init in spec.each("initContainers") {
        for port in init.each("ports") {
            let (Some(number), inside) = (port.set("hostPort"), &port.value["containerPort"]) else { continue };
            if spec["hostNetwork"] == true {
                number.check(number.value == inside, "must equal containerPort when hostNetwork is true");
            }
            // A mapping that is only repeated can work.
            if is_sidecar(&init) && *taken.entry(key(&port)).or_insert(inside) != inside {
                number.duplicate();
            }
        }
    }
}
