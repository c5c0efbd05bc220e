//! The SELinux labels of sandboxes, containers and their files. Without SELinux there are none, whatever is asked for.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use minke_cri::{ContainerConfig, NamespaceMode, PodSandboxConfig, SeLinuxOption};
use minke_lsm::selinux::{Labels, Levels, Options, Policy, relabel};

use crate::sandbox::Sandbox;

pub(crate) fn for_sandbox(config: &PodSandboxConfig, levels: &Levels) -> Result<Option<Arc<Labels>>> {
    let Some(policy) = Policy::of_host()? else { return Ok(None) };
    let asked = config.linux.as_ref().and_then(|linux| linux.security_context.as_ref()?.selinux_options.as_ref());
    policy.for_pod(options(asked), levels)
}

pub(crate) fn for_container(config: &ContainerConfig, sandbox: &Sandbox) -> Result<Option<Labels>> {
    let Some(policy) = Policy::of_host()? else { return Ok(None) };
    let asked = config.linux.as_ref().and_then(|linux| linux.security_context.as_ref()?.selinux_options.as_ref());
    policy.for_container(options(asked), sandbox.labels.as_deref())
}

/// The sandbox's own files, and those of `mounts` that are marked for it.
pub(crate) fn label_files<'a>(
    label: &str,
    sandbox: &Sandbox,
    mounts: impl Iterator<Item = &'a minke_cri::Mount>,
) -> Result<()> {
    let files = &sandbox.files;
    let shm = (sandbox.namespaces().ipc() != NamespaceMode::Node).then(|| files.shm());
    [files.hostname(), files.resolv_conf()].iter().chain(&shm).try_for_each(|path| relabel(path, label))?;
    let mut marked = mounts.filter(|mount| mount.selinux_relabel && !mount.host_path.is_empty());
    marked.try_for_each(|mount| relabel(Path::new(&mount.host_path), label))
}

fn options(asked: Option<&SeLinuxOption>) -> Options<'_> {
    asked.map_or_else(Options::default, |it| Options {
        user: &it.user,
        role: &it.role,
        kind: &it.r#type,
        level: &it.level,
    })
}
