//! Persistent volumes: those behind `persistentVolumeClaim` and `ephemeral`.
//!
//! One that is set up shows in the pod's directory, a `local` one as a mount and a `hostPath` one as a link. That is
//! all that a later process of the node needs to know of it, so it takes the pod up without the API.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use k8s_openapi::api::core::v1::Volume;
use minke_volumes::GroupChange;

use crate::context::PodContext;
use crate::layout::{self, LOCAL_PLUGIN};
use crate::objects::ask;
use crate::pod::PodExt;
use crate::{Backing, PersistentVolume};

const HOST_PATH_PLUGIN: &str = "host-path";

/// Held from a look for a volume's other pods until it is mounted.
static TAKING: Mutex<()> = Mutex::new(());

pub(super) fn is_claim(volume: &Volume) -> bool {
    volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some()
}

pub(super) fn is_read_only(volume: &Volume) -> bool {
    volume.persistent_volume_claim.as_ref().is_some_and(|claim| claim.read_only == Some(true))
}

/// Where its files are, if it is set up. The folder that a reboot leaves of a mount must never pass for the volume.
pub(super) fn find(context: &PodContext, volume: &Volume) -> Option<PathBuf> {
    mount_of(context, volume).or_else(|| context.paths.volume(HOST_PATH_PLUGIN, &volume.name).read_link().ok())
}

fn mount_of(context: &PodContext, volume: &Volume) -> Option<PathBuf> {
    Some(context.paths.volume(LOCAL_PLUGIN, &volume.name)).filter(|path| minke_volumes::is_mount(path))
}

/// Returns where its files are.
pub(super) async fn set_up(context: &PodContext, volume: &Volume) -> Result<PathBuf, String> {
    if let Some(mount) = mount_of(context, volume) {
        return Ok(mount);
    }
    let (name, is_ephemeral) = match &volume.persistent_volume_claim {
        Some(claim) => (claim.claim_name.clone(), false),
        None => (format!("{}-{}", context.pod.name(), volume.name), true),
    };
    let found = match ask(context.node.objects.persistent_volume(&context.pod, &name, is_ephemeral)).await {
        Ok(found) => found?,
        Err(error) => return find(context, volume).ok_or_else(|| format!("cannot read the claim {name:?}: {error}")),
    };
    let (own, volume) = (context.clone(), volume.clone());
    let work = move || {
        own.paths.create()?;
        match &found.backing {
            Backing::Local { path, .. } | Backing::HostPath { path, .. } if path.is_relative() => {
                Err(io::Error::other(format!("the volume's path {path:?} is not absolute")))
            }
            Backing::Local { path, is_provisioned } => mount_local(&own, &volume, &found, path, *is_provisioned),
            Backing::HostPath { .. } if !found.mount_options.is_empty() => {
                Err(io::Error::other("a hostPath volume cannot have mountOptions"))
            }
            Backing::HostPath { path, type_ } => link_host_path(&own, &volume, path, type_),
        }
    };
    context.blocking(work).await.map_err(|error| error.to_string())
}

fn link_host_path(context: &PodContext, volume: &Volume, path: &Path, type_: &str) -> io::Result<PathBuf> {
    minke_volumes::check_host_path(path, type_)?;
    let link = context.paths.volume(HOST_PATH_PLUGIN, &volume.name);
    minke_volumes::remove_tree(&link)?;
    link.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(path, &link))?;
    Ok(path.into())
}

fn mount_local(
    context: &PodContext,
    volume: &Volume,
    found: &PersistentVolume,
    path: &Path,
    is_provisioned: bool,
) -> io::Result<PathBuf> {
    let shown = path.display();
    let folder = fs::metadata(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!("the volume's folder {shown} does not exist, and no empty one takes its place"),
        _ => format!("cannot open {shown}: {error}"),
    });
    let folder = folder.map_err(io::Error::other)?;
    if !folder.is_dir() {
        return Err(io::Error::other(format!("{shown} is not a folder, and devices are not formatted or mounted")));
    }
    let is_shared =
        || layout::mounts_of(&context.node.config.root_dir, path).any(|it| !it.starts_with(&context.paths.root));
    if !is_read_only(volume) {
        if let Some(user) = user_of(context, volume).filter(|_| is_provisioned) {
            minke_volumes::give_if_unused(path, user)?;
        }
        match context.pod.security().fs_group.and_then(|group| u32::try_from(group).ok()) {
            Some(group) if !is_shared() => minke_volumes::give_to_group(path, group, when(context, is_provisioned))?,
            Some(group) if group != folder.gid() => {
                let message =
                    format!("fsGroup {group} is not applied to volume {:?}, which another pod has", volume.name);
                context.warn(None, "AlreadyMountedVolume", message);
            }
            _ => {}
        }
    }
    let turn = found.is_for_one_pod.then(|| TAKING.lock().unwrap_or_else(PoisonError::into_inner));
    if turn.is_some() && is_shared() {
        return Err(io::Error::other(
            "volume uses the ReadWriteOncePod access mode and is already in use by another pod",
        ));
    }
    let target = context.paths.volume(LOCAL_PLUGIN, &volume.name);
    minke_volumes::bind_directory(path, &target, &found.mount_options)?;
    Ok(target)
}

/// That of the first container to mount it, unless its image decides.
fn user_of(context: &PodContext, volume: &Volume) -> Option<u32> {
    let mut containers = context.pod.containers();
    let first = containers.find(|each| each.volume_mounts.iter().flatten().any(|mount| mount.name == volume.name))?;
    let own = first.security_context.as_ref().and_then(|security| security.run_as_user);
    own.or(context.pod.security().run_as_user).and_then(|user| u32::try_from(user).ok())
}

fn when(context: &PodContext, is_provisioned: bool) -> GroupChange {
    match context.pod.security().fs_group_change_policy.as_deref() {
        Some("Always") => GroupChange::Always,
        // PostgreSQL would not start a second time in a folder that its group can write to.
        _ if is_provisioned => GroupChange::OnNewGroup,
        Some(_) => GroupChange::OnRootMismatch,
        None => GroupChange::Always,
    }
}
