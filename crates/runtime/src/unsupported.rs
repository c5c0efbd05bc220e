//! What a request may ask for and this runtime cannot give, or CRI forbids. Nothing is run without it.

use anyhow::Result;
use minke_cri::{ContainerConfig, Mount, MountPropagation, NamespaceMode, PodSandboxConfig};

use crate::error::invalid;
use crate::oci::image_of;
use crate::sandbox::{Sandbox, mapped, users};

const NO_HOST_NAMESPACES: &str = "a pod with a user namespace cannot share the host's network, IPC or processes";

pub(crate) fn refuse_in_sandbox(config: &PodSandboxConfig) -> Result<()> {
    let namespaces = config.linux.as_ref().and_then(|it| it.security_context.as_ref()?.namespace_options.as_ref());
    let Some(namespaces) = namespaces else { return Ok(()) };
    let has = |mode| [namespaces.network(), namespaces.ipc(), namespaces.pid()].contains(&mode);
    refuse([
        (has(NamespaceMode::Target), "a sandbox cannot join a container's namespaces"),
        (users(namespaces)?.is_some() && has(NamespaceMode::Node), NO_HOST_NAMESPACES),
    ])
}

pub(crate) fn refuse_in_container(config: &ContainerConfig, sandbox: &Sandbox) -> Result<()> {
    let any_mount = |asks: fn(&Mount) -> bool| config.mounts.iter().any(asks);
    let lacks_recursion = sandbox.handler.as_ref().is_some_and(|handler| !handler.has_recursive_read_only);
    refuse([
        (
            any_mount(|mount| image_of(mount).is_none() && !mount.host_path.starts_with('/')),
            "a mount's host path must be absolute",
        ),
        (
            any_mount(|mount| image_of(mount).is_some() && !mount.host_path.is_empty()),
            "a mount is of a host path or of an image, and not of both",
        ),
        (
            sandbox.users.is_some() && any_mount(|mount| mount.propagation() == MountPropagation::Bidirectional),
            "mounts cannot propagate to the host from a user namespace",
        ),
        (
            lacks_recursion && any_mount(|mount| mount.recursive_read_only),
            "the sandbox's runtime handler has no recursively read-only mounts",
        ),
    ])?;
    for mount in &config.mounts {
        let is_foreign = mapped(&mount.uid_mappings, &mount.gid_mappings)?.is_some_and(|it| Some(it) != sandbox.users);
        refuse([(is_foreign, "a mount's id mappings must be those of its sandbox's user namespace")])?;
    }
    let Some(security) = config.linux.as_ref().and_then(|linux| linux.security_context.as_ref()) else { return Ok(()) };
    let names_user = security.run_as_user.is_some() || !security.run_as_username.is_empty();
    refuse([(security.run_as_group.is_some() && !names_user, "a group to run as must come with a user")])?;
    let Some(namespaces) = &security.namespace_options else { return Ok(()) };
    let is_foreign = namespaces.userns_options.is_some() && users(namespaces)? != sandbox.users;
    refuse([
        (is_foreign, "a container's user namespace must be its sandbox's"),
        (sandbox.users.is_some() && namespaces.pid() == NamespaceMode::Node, NO_HOST_NAMESPACES),
    ])
}

/// `of_sandbox` is its configuration at its start and as sent now: an ephemeral container can make a pod privileged.
pub(crate) fn refuse_privilege(config: &ContainerConfig, of_sandbox: [&PodSandboxConfig; 2]) -> Result<()> {
    let asks = config.linux.as_ref().and_then(|linux| linux.security_context.as_ref()).is_some_and(|it| it.privileged);
    let may =
        of_sandbox.into_iter().filter_map(|it| it.linux.as_ref()?.security_context.as_ref()).any(|it| it.privileged);
    refuse([(asks && !may, "a privileged container needs a privileged sandbox")])
}

fn refuse<const N: usize>(cases: [(bool, &str); N]) -> Result<()> {
    cases.into_iter().find(|(is_asked, _)| *is_asked).map_or(Ok(()), |(_, cause)| Err(invalid(cause)))
}
