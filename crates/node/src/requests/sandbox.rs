//! A sandbox's configuration.

use std::fs;

use k8s_openapi::api::core::v1::Pod;
use minke_cri::{
    Int64Value, LinuxPodSandboxConfig, LinuxSandboxSecurityContext, NamespaceOption, PodSandboxConfig,
    PodSandboxMetadata, PortMapping, ProfileType, Protocol, SecurityProfile, UserNamespace,
};

use minke_schema::{Resources, pod_limits, pod_requests};

use super::{sandbox_labels, security};
use crate::Surroundings;
use crate::admission::sysctls::sysctls;
use crate::context::PodContext;
use crate::network::{dns, hosts};
use crate::pod::PodExt;
use crate::resources::sandbox_resources;

pub(crate) fn sandbox_config(
    context: &PodContext,
    attempt: u32,
    users: UserNamespace,
) -> Result<PodSandboxConfig, String> {
    let (config, pod) = (&context.node.config, &*context.pod);
    let (dns_config, warnings) = dns::dns_config(config, pod, |path| fs::read_to_string(path));
    warnings.into_iter().for_each(|warning| context.warn(None, "DNSConfigForming", warning));
    if config.surroundings == Surroundings::Cluster && config.cluster_dns.is_empty() && dns::wants_cluster_dns(pod) {
        let message = "the node has no clusterDNS setting, so this ClusterFirst pod gets the Default policy";
        context.warn(None, "MissingClusterDNS", message.into());
    }
    let own = pod.security();
    Ok(PodSandboxConfig {
        metadata: Some(PodSandboxMetadata {
            name: pod.name().into(),
            uid: pod.uid().into(),
            namespace: pod.namespace().into(),
            attempt,
        }),
        hostname: hosts::host_name(pod, &config.cluster_domain)?,
        log_directory: context.paths.logs.to_string_lossy().into(),
        dns_config: Some(dns_config),
        port_mappings: port_mappings(pod),
        labels: sandbox_labels(pod),
        annotations: pod.metadata.annotations.clone().unwrap_or_default(),
        linux: Some(LinuxPodSandboxConfig {
            cgroup_parent: context.cgroup.as_ref().map(|cgroup| cgroup.path().into()).unwrap_or_default(),
            security_context: Some(LinuxSandboxSecurityContext {
                namespace_options: Some(NamespaceOption { userns_options: Some(users), ..security::namespaces(pod) }),
                selinux_options: own.se_linux_options.as_ref().map(security::se_linux),
                privileged: security::has_privileged(pod),
                run_as_user: own.run_as_user.map(|value| Int64Value { value }),
                run_as_group: own.run_as_user.and(own.run_as_group).map(|value| Int64Value { value }),
                seccomp: Some(SecurityProfile {
                    profile_type: ProfileType::RuntimeDefault.into(),
                    ..Default::default()
                }),
            }),
            sysctls: sysctls(pod),
            overhead: Some(sandbox_resources(config, &Resources::parse(pod.spec().overhead.as_ref()), None)),
            resources: Some(sandbox_resources(config, &pod_limits(pod.spec()), Some(&pod_requests(pod.spec())))),
        }),
    })
}

pub(super) fn users_of(config: &PodSandboxConfig) -> Option<&UserNamespace> {
    config.linux.as_ref()?.security_context.as_ref()?.namespace_options.as_ref()?.userns_options.as_ref()
}

/// What is sent with each new container. An ephemeral one may be the pod's first that is privileged.
pub(crate) fn as_of_now(mut config: PodSandboxConfig, pod: &Pod) -> PodSandboxConfig {
    if let Some(context) = config.linux.as_mut().and_then(|linux| linux.security_context.as_mut()) {
        context.privileged = security::has_privileged(pod);
    }
    config
}

pub(crate) fn port_mappings(pod: &Pod) -> Vec<PortMapping> {
    let mut mappings = Vec::new();
    for port in pod.lasting_containers().flat_map(|container| container.ports.iter().flatten()) {
        let protocol = match port.protocol.as_deref() {
            Some("UDP") => Protocol::Udp,
            Some("SCTP") => Protocol::Sctp,
            _ => Protocol::Tcp,
        };
        let mapping = PortMapping {
            protocol: protocol.into(),
            container_port: port.container_port,
            host_port: port.host_port.unwrap_or(0),
            host_ip: port.host_ip.clone().unwrap_or_default(),
        };
        if !mappings.contains(&mapping) {
            mappings.push(mapping);
        }
    }
    mappings
}
