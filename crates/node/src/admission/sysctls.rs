//! Which kernel parameters a pod may set.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;

use crate::pod::PodExt;

/// These cannot affect the host or another pod.
const SAFE: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];
const OF_IPC: [&str; 4] = ["kernel.shm", "kernel.msg", "kernel.sem", "fs.mqueue."];

/// The pod's sysctls, with dots between the parts of each name.
pub(crate) fn sysctls(pod: &Pod) -> BTreeMap<String, String> {
    let dotted = |name: &str| {
        let uses_slashes = name.chars().find(|c| matches!(c, '.' | '/')) == Some('/');
        let swap = |c| match c {
            '/' if uses_slashes => '.',
            '.' if uses_slashes => '/',
            c => c,
        };
        name.chars().map(swap).collect()
    };
    pod.security().sysctls.iter().flatten().map(|sysctl| (dotted(&sysctl.name), sysctl.value.clone())).collect()
}

pub(super) fn check(pod: &Pod, allowed_unsafe: &[String]) -> Result<(), String> {
    for name in sysctls(pod).keys() {
        let allows =
            |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix));
        let (of_network, of_ipc) = (name.starts_with("net."), OF_IPC.iter().any(|prefix| name.starts_with(prefix)));
        let cause = if !SAFE.into_iter().chain(allowed_unsafe.iter().map(String::as_str)).any(allows) {
            "not allowlisted"
        } else if of_network && pod.on_host_network() {
            "not allowed with host net enabled"
        } else if of_ipc && pod.spec().host_ipc == Some(true) {
            "not allowed with host ipc enabled"
        } else if !of_network && !of_ipc {
            "is not namespaced, so it would change the host"
        } else {
            continue;
        };
        return Err(format!("forbidden sysctl: {name:?} {cause}"));
    }
    Ok(())
}
