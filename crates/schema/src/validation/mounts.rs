//! A container's mounts and devices.

use std::collections::BTreeSet;

use minke_model::{At, FaultKind, Json};

use super::checks::{Checks, descending, without_parent};
use super::volumes::Volumes;

pub(super) fn mounts(container: &At, volumes: &Volumes) {
    let mut targets = BTreeSet::new();
    for mount in container.each("volumeMounts") {
        known_volume(&mount, volumes);
        let target = mount.field("mountPath");
        target.require();
        if !targets.insert(target.value.text()) {
            target.wrong(format_args!("duplicate mountPath {}", target.quoted()));
        }
        if let Some(expression) = mount.set("subPathExpr").filter(|_| !mount["subPath"].is_null()) {
            expression.wrong("cannot be set together with subPath");
        }
        options(
            &mount.reported_at(&container.field("volumeMounts")),
            container["securityContext"]["privileged"] == true,
        );
    }
    if !container["volumeDevices"].is_null() {
        devices(container, volumes);
    }
}

fn known_volume(user: &At, volumes: &Volumes) {
    let name = user.field("name");
    name.require();
    if !volumes.contains_key(name.text()) {
        let or_faulty = if name.is_exact() { "" } else { ", or it is invalid" };
        name.raise(FaultKind::NotFound, format_args!("the pod has no volume {}{or_faulty}", name.quoted()));
    }
}

fn options(mount: &At, is_privileged: bool) {
    mount.field("subPath").may_be(descending);
    mount.field("subPathExpr").may_be(descending);
    mount.field("mountPropagation").may_be_one_of(&["None", "HostToContainer", "Bidirectional"]);
    let propagation = mount["mountPropagation"].as_str().unwrap_or("None");
    if propagation == "Bidirectional" && !is_privileged {
        mount.field("mountPropagation").unwanted("can be Bidirectional only in a privileged container");
    }
    mount.field("recursiveReadOnly").may_be_one_of(&["Disabled", "IfPossible", "Enabled"]);
    let is_recursive = matches!(mount["recursiveReadOnly"].text(), "IfPossible" | "Enabled");
    if is_recursive && (mount["readOnly"] != true || propagation != "None") {
        mount.field("recursiveReadOnly").unwanted("needs `readOnly: true`, and no mountPropagation");
    }
}

fn devices(container: &At, volumes: &Volumes) {
    let (mut names, mut paths) = (BTreeSet::new(), BTreeSet::new());
    for device in container.each("volumeDevices") {
        known_volume(&device, volumes);
        let (name, path) = (device.field("name"), device.field("devicePath"));
        let volume = volumes.get(name.text());
        if volume.is_some_and(|volume| volume["persistentVolumeClaim"].is_null() && volume["ephemeral"].is_null()) {
            name.invalid("must name a persistentVolumeClaim or ephemeral volume of the pod");
        }
        device.field("devicePath").needs(without_parent);
        name.check(names.insert(name.value.text()), "is a device already");
        path.check(paths.insert(path.value.text()), "is a device already");
    }
    let sides = [("volumeMounts", "mountPath"), ("volumeDevices", "devicePath")];
    for [(list, path), (other_list, other_path)] in [sides, [sides[1], sides[0]]] {
        for (field, other_field) in [("name", "name"), (path, other_path)] {
            let taken: BTreeSet<_> =
                container[other_list].items().iter().map(|each| each[other_field].text()).collect();
            for at in container.each(list).map(|each| each.field(field)) {
                at.check(!taken.contains(at.text()), format_args!("is in {other_list} too"));
            }
        }
    }
}
