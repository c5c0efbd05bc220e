//! Which seccomp profile a container gets.

use anyhow::{Context, Result, ensure};
use minke_cri::{LinuxContainerSecurityContext, ProfileType, SecurityProfile};
use oci_spec::runtime::{Capabilities, LinuxSeccomp};
use serde::Deserialize;
use serde_json::Value;

use crate::error::invalid;

const MAX_PROFILE_BYTES: u64 = 4 << 20;

pub(super) fn profile(
    security: &LinuxContainerSecurityContext,
    capabilities: &Capabilities,
) -> Result<Option<LinuxSeccomp>> {
    let asked = security.seccomp.clone().map_or_else(|| from_older_form(&security.seccomp_profile_path), Ok)?;
    match asked.profile_type() {
        ProfileType::Unconfined => Ok(None),
        ProfileType::RuntimeDefault => Ok(Some(minke_seccomp::default_profile(capabilities))),
        ProfileType::Localhost => {
            let path = &asked.localhost_ref;
            read(path).map(Some).with_context(|| format!("reading the seccomp profile {path}"))
        }
    }
}

/// AppArmor's has the same form.
pub(super) fn from_older_form(name: &str) -> Result<SecurityProfile> {
    let (kind, path) = match (name, name.strip_prefix("localhost/")) {
        (_, Some(path)) => (ProfileType::Localhost, path),
        ("" | "unconfined", _) => (ProfileType::Unconfined, ""),
        ("runtime/default" | "docker/default", _) => (ProfileType::RuntimeDefault, ""),
        _ => return Err(invalid(format!("{name:?} is not unconfined, runtime/default or localhost/<path>"))),
    };
    Ok(SecurityProfile { profile_type: kind.into(), localhost_ref: path.to_owned() })
}

fn read(path: &str) -> Result<LinuxSeccomp> {
    let metadata = std::fs::metadata(path)?;
    ensure!(
        metadata.is_file() && metadata.len() <= MAX_PROFILE_BYTES,
        "it is not a file of at most {MAX_PROFILE_BYTES} bytes"
    );
    let json: Value = serde_json::from_slice(&std::fs::read(path)?)?;
    let conditional = |rule: &Value| {
        ["includes", "excludes"].iter().any(|key| rule[key].as_object().is_some_and(|it| !it.is_empty()))
    };
    if json["syscalls"].as_array().into_iter().flatten().any(conditional) {
        tracing::warn!(
            "{path} has Docker's `includes` or `excludes`, which OCI profiles lack: those rules always apply"
        );
    }
    let profile = LinuxSeccomp::deserialize(json)?;
    let unknown = minke_seccomp::compile(&profile)?.unknown_restricted;
    if !unknown.is_empty() {
        tracing::warn!("{path} forbids system calls that are unknown, and perhaps misspelt: {}", unknown.join(", "));
    }
    Ok(profile)
}
