//! Security contexts and host namespaces.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use minke_model::formats::sysctl_name;
use minke_model::{At, Json};
use serde_json::Value;

use super::checks::{Checks, descending, unpadded};
use super::pod::containers;

const IDS: RangeInclusive<i64> = 0..=i32::MAX as i64;
const MAX_PROFILE_BYTES: usize = 4095;
const NETWORK_SYSCTLS: [&str; 1] = ["net."];
const IPC_SYSCTLS: [&str; 4] = ["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."];

pub(super) fn pod(spec: &At) {
    let context = spec.field("securityContext");
    if spec["hostPID"] == true && spec["shareProcessNamespace"] == true {
        let at = spec.field("shareProcessNamespace").reported_at(&context.field("shareProcessNamespace"));
        at.wrong("cannot be true together with hostPID");
    }
    if spec["hostUsers"] == false {
        let cause = "cannot be set when hostUsers is false";
        for (name, upstreams) in [("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC")] {
            spec.set(name).inspect(|shared| shared.reported_at(&spec.field(upstreams)).forbidden(cause));
        }
        containers(spec).for_each(|container| container.field("volumeDevices").unwanted(cause));
    }
    shared(&context);
    context.field("fsGroup").within(IDS);
    context.each("supplementalGroups").for_each(|group| group.within(IDS));
    context.field("supplementalGroupsPolicy").may_be_one_of(&["Merge", "Strict"]);
    context.field("fsGroupChangePolicy").may_be_one_of(&["Always", "OnRootMismatch"]);
    context.field("seLinuxChangePolicy").may_be_one_of(&["Recursive"]);
    let mut names = BTreeSet::new();
    for sysctl in context.each("sysctls") {
        sysctl.field("name").needs(sysctl_name);
        let name = sysctl.field("name");
        name.unique(&mut names);
        let dotted = name.text().replace('/', ".");
        for (field, prefixes) in [("hostNetwork", &NETWORK_SYSCTLS[..]), ("hostIPC", &IPC_SYSCTLS)] {
            if spec[field] == true && prefixes.iter().any(|prefix| dotted.starts_with(prefix)) {
                name.invalid(format_args!("would change the host, since {field} is true"));
            }
        }
    }
}

pub(super) fn container(context: &At, spec: &Value) {
    shared(context);
    context.field("procMount").may_be_one_of(&["Default", "Unmasked"]);
    if context["procMount"] == "Unmasked" && spec["hostUsers"] != false {
        context.field("procMount").wrong("can be Unmasked only when the pod's hostUsers is false");
    }
    if context["allowPrivilegeEscalation"] == false {
        let at = context.field("allowPrivilegeEscalation").reported_at(context);
        if context["privileged"] == true {
            at.wrong("allowPrivilegeEscalation cannot be false in a privileged container");
        }
        if context["capabilities"]["add"].texts().any(|name| name == "CAP_SYS_ADMIN") {
            at.wrong("allowPrivilegeEscalation cannot be false when CAP_SYS_ADMIN is added");
        }
    }
}

/// What the contexts of pods and of containers both have.
fn shared(context: &At) {
    context.field("runAsUser").within(IDS);
    context.field("runAsGroup").within(IDS);
    if let Some(local) = context.set("seccompProfile").and_then(|profile| local_profile(&profile)) {
        if local.is_null() {
            local.required("");
        }
        local.conforms(descending);
    }
    if let Some(local) = context.set("appArmorProfile").and_then(|profile| local_profile(&profile)) {
        local.require();
        local.conforms(unpadded);
        local.at_most_bytes(MAX_PROFILE_BYTES);
    }
}

/// The field that names the profile, if it is one on the node.
fn local_profile<'a>(profile: &At<'a>) -> Option<At<'a>> {
    let (kind, local) = (profile.field("type"), profile.field("localhostProfile"));
    kind.needs_one_of(&["RuntimeDefault", "Localhost", "Unconfined"]);
    if kind.value != "Localhost" && !local.is_null() {
        local.wrong("can only be set when type is Localhost");
    }
    (kind.value == "Localhost").then_some(local)
}
