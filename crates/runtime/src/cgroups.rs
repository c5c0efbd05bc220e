//! Where a sandbox's cgroups are.
//!
//! ```text
//! <parent>/                      the pod's, as the node has named it
//! └── minke-<short id>.scope/    only if that is a slice: systemd's, and delegated
//!     ├── <sandbox id>/          the reaper, which keeps the scope from being empty
//!     └── <container id>/
//! ```
//!
//! A scope for each container would cost a call to systemd and a move between cgroups at each start, and systemd would
//! remove it, with its count of OOM kills, as soon as the container had exited.

use std::sync::Arc;

use anyhow::{Context, Result};
use minke_cgroups::{Cgroup, Hierarchies};
use minke_cri::{CgroupDriver, PodSandboxConfig};
use minke_keeper::Spawner;

use crate::Config;
use crate::error::invalid;
use crate::sandbox::Sandbox;
use crate::shared::blocking;

/// Not the whole id, which tools that search a cgroup's path for a container's would find first.
const ID_DIGITS_IN_SCOPE: usize = 16;

/// What the runtime does with a parent that is a slice, and which driver it tells the node to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverChoice {
    Cgroupfs,
    Systemd,
    /// But it reports cgroupfs while its pods are that driver's, since a node that changed over would lose them.
    PreferSystemd,
}

impl DriverChoice {
    pub(crate) fn report(self, sandboxes: &[Arc<Sandbox>]) -> CgroupDriver {
        let placed = || sandboxes.iter().filter(|it| it.is_ready() && named_parent(&it.config).is_some());
        let all_are_plain = || placed().next().is_some() && !placed().any(|it| is_own_scope(&it.cgroup_parent, &it.id));
        match self {
            Self::Cgroupfs => CgroupDriver::Cgroupfs,
            Self::PreferSystemd if all_are_plain() => CgroupDriver::Cgroupfs,
            Self::PreferSystemd | Self::Systemd => CgroupDriver::Systemd,
        }
    }
}

pub(crate) fn named_parent(sandbox: &PodSandboxConfig) -> Option<&str> {
    sandbox.linux.as_ref().map(|linux| linux.cgroup_parent.as_str()).filter(|parent| !parent.is_empty())
}

/// The parent of a new sandbox's own cgroup and its containers'.
pub(crate) fn choose_parent(config: &Config, sandbox: &PodSandboxConfig, id: &str) -> Result<Cgroup> {
    let named = named_parent(sandbox);
    let slice = named.filter(|_| config.cgroup_driver != DriverChoice::Cgroupfs).map(minke_systemd::slice_path);
    Ok(match slice.transpose().map_err(|error| invalid(error.to_string()))?.flatten() {
        Some(slice) => config.cgroups.cgroup(&slice)?.child(&scope_name(id))?,
        None => config.cgroups.cgroup(named.unwrap_or(&config.default_cgroup_parent))?,
    })
}

pub(crate) fn is_own_scope(parent: &Cgroup, id: &str) -> bool {
    parent.name() == scope_name(id)
}

fn scope_name(id: &str) -> String {
    format!("minke-{id:.ID_DIGITS_IN_SCOPE$}.scope")
}

/// Has systemd make the sandbox's scope, if it is to have one, around its reaper.
pub(crate) async fn start_scope(own: &Cgroup, reaper: Option<i32>, sandbox: &PodSandboxConfig) -> Result<()> {
    if !is_own_scope(&own.parent(), own.name()) {
        return Ok(());
    }
    let (own, reaper) = (own.clone(), reaper.context("the sandbox has no reaper")?.unsigned_abs());
    let pod = sandbox.metadata.clone().unwrap_or_default();
    let description = format!("Pod {:.63}/{:.253}", pod.namespace, pod.name);
    blocking(move || Ok(minke_systemd::hold(&own, reaper, &description)?)).await
}

/// Removes a sandbox's own cgroup, and its scope. It blocks.
pub(crate) fn remove(own: &Cgroup) -> Result<()> {
    let parent = own.parent();
    Ok(minke_systemd::remove(if is_own_scope(&parent, own.name()) { &parent } else { own })?)
}

/// If the keepers' cgroup is in a scope, has systemd make that around the spawner, or joins it. It blocks.
///
/// The spawner keeps the scope from being empty while this process lives, and the keepers do so afterwards.
pub fn hold_scope(spawner: &Spawner) -> Result<()> {
    let keepers = Hierarchies::discover()?.cgroup(spawner.cgroup())?;
    if keepers.parent().is_scope() {
        let held = minke_systemd::hold(&keepers, spawner.pid(), "minke's pods and their keepers");
        if held.is_err() {
            // systemd may have put it into the scope all the same, where it would keep controllers from the pods.
            let _ = keepers.create().and_then(|()| keepers.take(spawner.pid()));
        }
        held.context("systemd may undo limits when it reloads")?;
    }
    Ok(())
}

/// [`hold_scope`] for a daemon, which serves other pods while systemd is slow, and logs a failure.
pub async fn put_in_scope(spawner: Spawner) -> std::io::Result<Spawner> {
    let held = tokio::task::spawn_blocking(move || {
        let _ = hold_scope(&spawner).inspect_err(|error| tracing::warn!("{error:#}"));
        spawner
    });
    Ok(held.await?)
}
