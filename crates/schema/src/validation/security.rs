//! Security contexts and host namespaces.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use k8s_openapi::api::core::v1::{AppArmorProfile, PodSpec, SeccompProfile, SecurityContext};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::defaults::{APPARMOR_ANNOTATION, app_armor_profile};
use crate::field_path::At;
use minke_model::formats::{Format, descending_path, path, sysctl_name};

const IDS: RangeInclusive<i64> = 0..=i32::MAX as i64;
const NETWORK_SYSCTLS: [&str; 1] = ["net."];
const IPC_SYSCTLS: [&str; 4] = ["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."];

pub(super) fn pod(spec: &PodSpec, at: &At) {
    let [network, pid, ipc] = [spec.host_network, spec.host_pid, spec.host_ipc].map(|flag| flag == Some(true));
    let shares_twice = pid && spec.share_process_namespace == Some(true);
    at.field("shareProcessNamespace").require(!shares_twice, "cannot be true together with hostPID");
    for (name, shared) in [("hostNetwork", network), ("hostPID", pid), ("hostIPC", ipc)] {
        at.field(name).require(!shared || spec.host_users != Some(false), "cannot be true when hostUsers is false");
    }

    let Some((context, at)) = at.set("securityContext", &spec.security_context) else { return };
    at.number("runAsUser", context.run_as_user, IDS);
    at.number("runAsGroup", context.run_as_group, IDS);
    at.number("fsGroup", context.fs_group, IDS);
    at.each("supplementalGroups", &context.supplemental_groups).for_each(|(group, at)| at.within(*group, IDS));
    at.choice("supplementalGroupsPolicy", &context.supplemental_groups_policy, &["Merge", "Strict"]);
    at.choice("fsGroupChangePolicy", &context.fs_group_change_policy, &["Always", "OnRootMismatch"]);
    at.choice("seLinuxChangePolicy", &context.se_linux_change_policy, &["MountOption", "Recursive"]);
    profiles(&context.seccomp_profile, &context.app_armor_profile, &at);
    let mut names = BTreeSet::new();
    for (sysctl, at) in at.each("sysctls", &context.sysctls) {
        at.text("name", &sysctl.name, sysctl_name);
        at.unique("name", &sysctl.name, &mut names);
        let dotted = sysctl.name.replace('/', ".");
        for (field, shared, prefixes) in
            [("hostNetwork", network, &NETWORK_SYSCTLS[..]), ("hostIPC", ipc, &IPC_SYSCTLS)]
        {
            if shared && prefixes.iter().any(|prefix| dotted.starts_with(prefix)) {
                at.field("name").error(format_args!("would change the host, since {field} is true"));
            }
        }
    }
}

pub(super) fn container(context: &SecurityContext, spec: &PodSpec, at: &At) {
    at.number("runAsUser", context.run_as_user, IDS);
    at.number("runAsGroup", context.run_as_group, IDS);
    at.choice("procMount", &context.proc_mount, &["Default", "Unmasked"]);
    let exposes_host = context.proc_mount.as_deref() == Some("Unmasked") && spec.host_users != Some(false);
    at.field("procMount").require(!exposes_host, "can be Unmasked only when the pod's hostUsers is false");
    profiles(&context.seccomp_profile, &context.app_armor_profile, at);
    if context.allow_privilege_escalation == Some(false) {
        let at = at.field("allowPrivilegeEscalation");
        at.require(context.privileged != Some(true), "cannot be false in a privileged container");
        let mut added = context.capabilities.iter().flat_map(|capabilities| capabilities.add.iter().flatten());
        at.require(!added.any(|name| name == "CAP_SYS_ADMIN"), "cannot be false when CAP_SYS_ADMIN is added");
    }
}

fn profiles(seccomp: &Option<SeccompProfile>, app_armor: &Option<AppArmorProfile>, at: &At) {
    if let Some((seccomp, at)) = at.set("seccompProfile", seccomp) {
        profile(&seccomp.type_, &seccomp.localhost_profile, descending_path, &at);
    }
    if let Some((app_armor, at)) = at.set("appArmorProfile", app_armor) {
        profile(&app_armor.type_, &app_armor.localhost_profile, path, &at);
    }
}

fn profile(kind: &String, local: &Option<String>, format: Format, at: &At) {
    at.choice("type", kind, &["RuntimeDefault", "Localhost", "Unconfined"]);
    if kind == "Localhost" {
        at.text("localhostProfile", local.as_deref().unwrap_or_default(), format);
    } else {
        at.field("localhostProfile").require(local.is_none(), "can only be set when type is Localhost");
    }
}

/// The annotations that are the older spelling of `appArmorProfile`.
pub(super) fn annotations(metadata: &ObjectMeta, spec: &PodSpec, at: &At) {
    let containers = spec.init_containers.iter().flatten().chain(&spec.containers);
    let containers: BTreeMap<_, _> = containers.map(|container| (container.name.as_str(), container)).collect();
    for (key, value) in metadata.annotations.iter().flatten().filter(|(_, value)| !value.is_empty()) {
        let Some(name) = key.strip_prefix(APPARMOR_ANNOTATION) else { continue };
        let at = at.entry(key);
        match (containers.get(name), app_armor_profile(value)) {
            (None, _) => at.error("names no container of the pod"),
            (_, None) => at.error("must be runtime/default, unconfined or localhost/PROFILE"),
            (Some(container), profile) => at.require(
                container.security_context.as_ref().is_some_and(|context| context.app_armor_profile == profile),
                "differs from the container's securityContext.appArmorProfile",
            ),
        }
    }
}
