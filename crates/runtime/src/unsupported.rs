//! What a request may ask for and this runtime cannot give, or CRI forbids. Nothing is run without it.

use anyhow::Result;
use minke_cri::{ContainerConfig, Mount, NamespaceMode, NamespaceOption, PodSandboxConfig, ProfileType, SeLinuxOption};

use crate::error::invalid;
use crate::sandbox::Sandbox;

pub(crate) fn refuse_in_sandbox(config: &PodSandboxConfig) -> Result<()> {
    let Some(security) = config.linux.as_ref().and_then(|linux| linux.security_context.as_ref()) else { return Ok(()) };
    let has_target = |it: &NamespaceOption| [it.network(), it.ipc(), it.pid()].contains(&NamespaceMode::Target);
    let is_targeted = security.namespace_options.as_ref().is_some_and(has_target);
    refuse_in_either(security.namespace_options.as_ref(), security.selinux_options.as_ref())?;
    refuse([(is_targeted, "a sandbox cannot join a container's namespaces")])
}

pub(crate) fn refuse_in_container(config: &ContainerConfig, sandbox: &Sandbox) -> Result<()> {
    let any_mount = |asks: fn(&Mount) -> bool| config.mounts.iter().any(asks);
    let lacks_recursion = sandbox.handler.as_ref().is_some_and(|handler| !handler.has_recursive_read_only);
    refuse([
        (
            any_mount(|mount| !(mount.uid_mappings.is_empty() && mount.gid_mappings.is_empty())),
            "mounts with id mappings are not supported",
        ),
        (
            any_mount(|mount| mount.image.as_ref().is_some_and(|image| !image.image.is_empty())),
            "image mounts are not supported",
        ),
        (any_mount(|mount| !mount.host_path.starts_with('/')), "a mount's host path must be absolute"),
        (
            lacks_recursion && any_mount(|mount| mount.recursive_read_only),
            "the sandbox's runtime handler has no recursively read-only mounts",
        ),
    ])?;
    let Some(security) = config.linux.as_ref().and_then(|linux| linux.security_context.as_ref()) else { return Ok(()) };
    let names_user = security.run_as_user.is_some() || !security.run_as_username.is_empty();
    let wants_apparmor = match &security.apparmor {
        Some(profile) => profile.profile_type() != ProfileType::Unconfined,
        None => !matches!(security.apparmor_profile.as_str(), "" | "unconfined"),
    };
    refuse_in_either(security.namespace_options.as_ref(), security.selinux_options.as_ref())?;
    refuse([
        (security.run_as_group.is_some() && !names_user, "a group to run as must come with a user"),
        (wants_apparmor, "AppArmor profiles are not supported"),
    ])
}

/// `of_sandbox` is its configuration at its start and as sent now: an ephemeral container can make a pod privileged.
pub(crate) fn refuse_privilege(config: &ContainerConfig, of_sandbox: [&PodSandboxConfig; 2]) -> Result<()> {
    let asks = config.linux.as_ref().and_then(|linux| linux.security_context.as_ref()).is_some_and(|it| it.privileged);
    let may =
        of_sandbox.into_iter().filter_map(|it| it.linux.as_ref()?.security_context.as_ref()).any(|it| it.privileged);
    refuse([(asks && !may, "a privileged container needs a privileged sandbox")])
}

fn refuse_in_either(namespaces: Option<&NamespaceOption>, label: Option<&SeLinuxOption>) -> Result<()> {
    let users = namespaces.and_then(|namespaces| namespaces.userns_options.as_ref());
    refuse([
        (
            users.is_some_and(|it| it.mode() != NamespaceMode::Node || !it.uids.is_empty() || !it.gids.is_empty()),
            "user namespaces are not supported",
        ),
        (
            label.is_some_and(|label| *label != SeLinuxOption::default()) && minke_lsm::selinux::is_enabled(),
            "SELinux labels are not supported",
        ),
    ])
}

fn refuse<const N: usize>(cases: [(bool, &str); N]) -> Result<()> {
    cases.into_iter().find(|(is_asked, _)| *is_asked).map_or(Ok(()), |(_, cause)| Err(invalid(cause)))
}
