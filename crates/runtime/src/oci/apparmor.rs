//! Which AppArmor profile a container gets.

use std::sync::Once;

use anyhow::{Context, Result};
use minke_cri::{LinuxContainerSecurityContext, ProfileType};
use minke_lsm::apparmor::{self, DEFAULT_PROFILE};

use super::seccomp::from_older_form;
use crate::error::invalid;
use crate::sandbox::Sandbox;

pub(super) fn profile(security: &LinuxContainerSecurityContext, sandbox: &Sandbox) -> Result<Option<String>> {
    let asked = match (&security.apparmor, security.apparmor_profile.as_str()) {
        (Some(asked), _) => asked.clone(),
        (None, "") if apparmor::is_enabled() && !security.privileged && sandbox.takes_profiles => return by_default(),
        (None, older) => from_older_form(older)?,
    };
    match asked.profile_type() {
        ProfileType::Unconfined => Ok(None),
        _ if !apparmor::is_enabled() => Err(invalid("a profile is asked for, and AppArmor is not enabled on the host")),
        ProfileType::RuntimeDefault if security.privileged => Ok(None),
        ProfileType::RuntimeDefault => match apparmor::load_default()? {
            Ok(()) => Ok(Some(DEFAULT_PROFILE.to_owned())),
            Err(cause) => Err(invalid(format!("the default AppArmor profile cannot be loaded: {cause}"))),
        },
        ProfileType::Localhost => {
            let name = asked.localhost_ref.strip_prefix("localhost/").unwrap_or(&asked.localhost_ref);
            if !apparmor::is_loaded(name).context("listing AppArmor's profiles")? {
                return Err(invalid(format!("apparmor profile not found {name}: load it with apparmor_parser")));
            }
            Ok(Some(name.to_owned()))
        }
    }
}

/// Many machines have AppArmor in the kernel and none of its tools. A container that asks for nothing runs on them.
fn by_default() -> Result<Option<String>> {
    static WARNING: Once = Once::new();
    let warn =
        |cause: &&str| WARNING.call_once(|| tracing::warn!("containers get no default AppArmor profile: {cause}"));
    Ok(apparmor::load_default()?.inspect_err(warn).ok().map(|()| DEFAULT_PROFILE.to_owned()))
}
