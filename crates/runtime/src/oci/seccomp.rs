//! Which seccomp profile a container gets.

use anyhow::{Context, Result, ensure};
use minke_cri::{ProfileType, SecurityProfile};
use oci_spec::runtime::{Capabilities, LinuxSeccomp};
use serde::Deserialize;
use serde_json::Value;

const MAX_PROFILE_BYTES: u64 = 4 << 20;

pub(super) fn profile(asked: Option<&SecurityProfile>, capabilities: &Capabilities) -> Result<Option<LinuxSeccomp>> {
    let Some(asked) = asked else { return Ok(None) };
    match asked.profile_type() {
        ProfileType::Unconfined => Ok(None),
        ProfileType::RuntimeDefault => Ok(Some(minke_seccomp::default_profile(capabilities))),
        ProfileType::Localhost => {
            let path = &asked.localhost_ref;
            read(path).map(Some).with_context(|| format!("reading the seccomp profile {path}"))
        }
    }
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
