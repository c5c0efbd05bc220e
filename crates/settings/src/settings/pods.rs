//! What pods may do, and what they find around them.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use minke_schema::{Quantity, dns_subdomain, sysctl_name};

use super::typed::ip_address;
use crate::values::Values;

/// The sysctls that a pod has copies of. Any other would be set for the whole machine.
const NAMESPACED_SYSCTLS: [&str; 5] = ["net.", "fs.mqueue.", "kernel.shm", "kernel.msg", "kernel.sem"];
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

/// Where static pods come from, and the rules for all pods.
#[derive(Clone, Debug)]
pub struct Pods {
    /// A file or a directory.
    pub static_path: Option<PathBuf>,
    pub file_check_period: Duration,
    pub max: u32,
    /// `None` is no limit.
    pub per_core: Option<u32>,
    /// With `.` between the parts. One that ends in `*` is a prefix.
    pub allowed_unsafe_sysctls: Vec<String>,
    pub seccomp_default: bool,
    /// In a user namespace.
    pub ids_per_pod: u32,
    /// The longest wait between a container's restarts. It may be less than the usual first wait.
    pub max_restart_backoff: Duration,
    pub sync_period: Duration,
}

/// What goes into a pod's `/etc/resolv.conf`.
#[derive(Clone, Debug)]
pub struct Dns {
    pub cluster_domain: Option<String>,
    pub cluster_servers: Vec<IpAddr>,
    /// `None` if pods are to inherit nothing.
    pub resolv_conf: Option<PathBuf>,
}

/// Containers' logs.
#[derive(Clone, Debug)]
pub struct Logs {
    pub directory: PathBuf,
    /// In bytes. `None` if logs are never rotated.
    pub max_size: Option<u64>,
    /// At least 2.
    pub max_files: usize,
}

impl Pods {
    pub(super) fn read(values: &mut Values) -> Self {
        Self {
            static_path: values.path("staticPodPath"),
            file_check_period: values.period("fileCheckFrequency"),
            max: values.number("maxPods"),
            per_core: values.positive("podsPerCore"),
            allowed_unsafe_sysctls: values.list("allowedUnsafeSysctls", sysctl_pattern),
            seccomp_default: values.is_on("seccompDefault"),
            ids_per_pod: ids_per_pod(values),
            max_restart_backoff: max_restart_backoff(values),
            sync_period: values.period("syncFrequency"),
        }
    }
}

impl Dns {
    pub(super) fn read(values: &mut Values) -> Self {
        let cluster_domain = values.text("clusterDomain");
        let plain = cluster_domain.as_ref().map(|domain| domain.strip_suffix('.').unwrap_or(domain).to_lowercase());
        if let Some(Err(requirement)) = plain.as_deref().map(dns_subdomain) {
            values.error("clusterDomain", requirement);
        }
        Self {
            cluster_domain,
            cluster_servers: values.list("clusterDNS", ip_address),
            resolv_conf: values.path("resolvConf"),
        }
    }
}

impl Logs {
    pub(super) fn read(values: &mut Values) -> Self {
        let size = values.text("containerLogMaxSize").and_then(|text| text.parse().ok()).map_or(0, Quantity::value);
        values.require(size != 0, "containerLogMaxSize", "must be more than 0, or negative for no rotation");
        Self {
            directory: values.required_path("podLogsDir"),
            max_size: size.try_into().ok(),
            max_files: values.number("containerLogMaxFiles"),
        }
    }
}

fn ids_per_pod(values: &mut Values) -> u32 {
    const UNIT: u32 = 1 << 16;
    let name = "userNamespaces.idsPerPod";
    let ids: u32 = values.positive(name).unwrap_or(UNIT);
    values.require(ids.is_multiple_of(UNIT), name, "must be a multiple of 65536");
    ids
}

fn max_restart_backoff(values: &mut Values) -> Duration {
    let name = "crashLoopBackOff.maxContainerRestartPeriod";
    if !values.is_given(name) {
        return LONGEST_BACKOFF;
    }
    let longest = values.signed_duration(name).unwrap_or_default();
    values.require((Duration::from_secs(1)..=LONGEST_BACKOFF).contains(&longest), name, "must be from 1s to 5m");
    longest
}

fn sysctl_pattern(text: &str) -> Result<String, String> {
    sysctl_name(&text.strip_suffix('*').map_or_else(|| text.into(), |prefix| format!("{prefix}x")))
        .map_err(|requirement| format!("{text:?} {requirement}"))?;
    // Where `/` comes first it is the separator, and a dot is part of a name, such as a VLAN's.
    let is_path = text.chars().find(|character| matches!(character, '.' | '/')) == Some('/');
    let dotted = text.chars().map(|character| match character {
        '/' if is_path => '.',
        '.' if is_path => '/',
        other => other,
    });
    let dotted: String = dotted.collect();
    if !NAMESPACED_SYSCTLS.iter().any(|prefix| dotted.starts_with(prefix)) {
        return Err(format!("{text:?} is not known to be namespaced, so a pod would set it for the whole machine"));
    }
    Ok(dotted)
}
