//! Sandboxes and containers as a kubelet describes them.

use minke_cri::*;

use crate::harness::{SHARED, sh};

pub(crate) const BUSYBOX: &str = "example.test/busybox:1";
pub(crate) const IDLE: &str = "exec sleep 1000";

fn namespaces() -> Option<NamespaceOption> {
    Some(NamespaceOption {
        pid: NamespaceMode::Container.into(),
        userns_options: Some(UserNamespace { mode: NamespaceMode::Node.into(), ..Default::default() }),
        ..Default::default()
    })
}

pub(crate) fn pod(name: &str) -> PodSandboxConfig {
    let security = LinuxSandboxSecurityContext { namespace_options: namespaces(), ..Default::default() };
    PodSandboxConfig {
        metadata: Some(PodSandboxMetadata {
            name: name.into(),
            uid: name.into(),
            namespace: "test".into(),
            attempt: 0,
        }),
        hostname: "pod".into(),
        log_directory: format!("/tmp/logs/{name}"),
        labels: [("pod".into(), name.into())].into(),
        linux: Some(LinuxPodSandboxConfig { security_context: Some(security), ..Default::default() }),
        ..Default::default()
    }
}

/// The script can call `await NAME`, which returns once [`touch`](crate::harness::touch) has made that file.
pub(crate) fn container(name: &str, script: &str) -> ContainerConfig {
    let no_huge_pages = HugepageLimit { page_size: "2MB".into(), limit: 0 };
    let resources = LinuxContainerResources { hugepage_limits: vec![no_huge_pages], ..Default::default() };
    let security = LinuxContainerSecurityContext { namespace_options: namespaces(), ..Default::default() };
    ContainerConfig {
        metadata: Some(ContainerMetadata { name: name.into(), attempt: 0 }),
        image: Some(ImageSpec { image: BUSYBOX.into(), ..Default::default() }),
        command: sh(&format!("await() {{ until [ -e {SHARED}/$1 ]; do usleep 10000; done; }}; {script}")),
        mounts: vec![Mount { container_path: SHARED.into(), host_path: SHARED.into(), ..Default::default() }],
        log_path: format!("{name}.log"),
        linux: Some(LinuxContainerConfig { resources: Some(resources), security_context: Some(security) }),
        ..Default::default()
    }
}

pub(crate) fn security(config: &mut ContainerConfig) -> &mut LinuxContainerSecurityContext {
    config.linux.get_or_insert_default().security_context.get_or_insert_default()
}

pub(crate) fn resources(config: &mut ContainerConfig) -> &mut LinuxContainerResources {
    config.linux.get_or_insert_default().resources.get_or_insert_default()
}

pub(crate) fn pod_namespaces(config: &mut PodSandboxConfig) -> &mut NamespaceOption {
    let security = config.linux.get_or_insert_default().security_context.get_or_insert_default();
    security.namespace_options.get_or_insert_default()
}

/// The host's id of the root of a pod [`with_users`].
pub(crate) const POD_ROOT: u32 = 1 << 30;
const IDS: IdMapping = IdMapping { container_id: 0, host_id: POD_ROOT, length: 65536 };

pub(crate) fn with_users(namespaces: &mut NamespaceOption) {
    namespaces.userns_options =
        Some(UserNamespace { mode: NamespaceMode::Pod.into(), uids: vec![IDS], gids: vec![IDS] });
}

pub(crate) fn map_ids(mount: &mut Mount) {
    (mount.uid_mappings, mount.gid_mappings) = (vec![IDS], vec![IDS]);
}
