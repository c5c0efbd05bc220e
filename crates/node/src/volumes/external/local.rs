//! `local` and `hostPath` PersistentVolumes: a folder of the machine, or one of its devices.

use std::ffi::OsStr;
use std::fs;
use std::future::pending;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use k8s_openapi::api::core::v1::Volume;
use minke_volumes::{GroupChange, is_mount};

use super::ledger::{Shared, Staged};
use super::programs::{self, Ended};
use super::{FOR_ONE_POD, Place, fs_group, give_to_group, group_change, is_only_read};
use crate::PersistentVolume;
use crate::context::PodContext;
use crate::layout::{self, DEVICES, LOCAL_PLUGIN, VOLUMES, entries};
use crate::pod::PodExt;

const FOLDER: &str = "kubernetes.io~local-volume";
/// Where a device's filesystem is mounted, for all its pods.
const STAGES: &str = "plugins/kubernetes.io/local-volume/mounts";
/// Where a block volume's device is mounted, once for each pod.
const DEVICE_MAPS: &str = "plugins/kubernetes.io~local-volume/volumeDevices";
const DEFAULT_FILESYSTEM: &str = "ext4";
/// `blkid` has found no signature.
const BLANK: i32 = 2;

fn unique_name(name: &OsStr) -> String {
    format!("kubernetes.io/local-volume/{}", name.display())
}

/// The devices whose filesystem may be mounted, and where.
pub(super) fn staged(root: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    entries(&root.join(STAGES)).filter_map(|path| Some((unique_name(path.file_name()?), path)))
}

pub(super) fn mounted_in(pod: &Path) -> impl Iterator<Item = String> {
    entries(&pod.join(VOLUMES).join(FOLDER)).filter_map(|path| Some(unique_name(path.file_name()?)))
}

pub(super) fn device_link(context: &PodContext, name: &str) -> PathBuf {
    context.paths.root.join(DEVICES).join(FOLDER).join(name)
}

/// Of the block volumes that a pod has.
pub(super) fn device_maps(root: &Path, pod: &Path, uid: &str) -> Vec<PathBuf> {
    let links = entries(&pod.join(DEVICES).join(FOLDER));
    links.filter_map(|link| Some(root.join(DEVICE_MAPS).join(link.file_name()?).join(uid))).collect()
}

/// An earlier minke named a volume's place as the pod names the volume.
pub(super) fn find_by_own_name(context: &PodContext, volume: &Volume) -> Option<Place> {
    let mount = Some(context.paths.volume(LOCAL_PLUGIN, &volume.name)).filter(|path| is_mount(path));
    let path = mount.or_else(|| context.paths.volume("host-path", &volume.name).read_link().ok())?;
    Some(Place { name: volume.name.clone(), path })
}

pub(super) async fn check_host_path(
    context: &PodContext,
    found: &PersistentVolume,
    path: &Path,
    type_: &str,
) -> Result<PathBuf, String> {
    if found.is_block || !found.mount_options.is_empty() {
        return Err("a hostPath volume can neither be a block volume nor have mountOptions".into());
    }
    let (path, type_) = (path.to_owned(), type_.to_owned());
    let check = context.blocking(move || minke_volumes::check_host_path(&path, &type_).map(|()| path));
    check.await.map_err(|error| error.to_string())
}

pub(super) async fn set_up(
    context: &PodContext,
    volume: &Volume,
    found: &PersistentVolume,
    (path, is_provisioned, fs_type): (&Path, bool, &str),
) -> Result<PathBuf, String> {
    let (ledger, uid, name) = (&context.node.storage.ledger, context.pod.uid(), unique_name(found.name.as_ref()));
    let shared = match found.is_for_one_pod {
        true => ledger.join_alone(uid, name).ok_or(FOR_ONE_POD)?,
        false => ledger.join(uid, name),
    };
    let (mut found, mut path, asked) = (found.clone(), path.to_owned(), path.to_owned());
    let kind = context.blocking(move || fs::metadata(asked)).await.map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            format!("the volume's folder {} does not exist, and no empty one takes its place", path.display())
        }
        _ => format!("cannot open {}: {error}", path.display()),
    });
    match (kind?.file_type(), found.is_block) {
        (kind, true) if kind.is_block_device() => {}
        (_, true) => return Err(format!("{} is not a block device", path.display())),
        (kind, false) if kind.is_dir() => {}
        (kind, false) if kind.is_block_device() => {
            let stage = context.node.config.root_dir.join(STAGES).join(&found.name);
            let how = (fs_type.to_owned(), std::mem::take(&mut found.mount_options));
            path = stage_device(&shared, (path, stage), how, is_only_read(&context.pod, volume)).await?;
        }
        (_, false) => return Err(format!("{} is neither a folder nor a block device", path.display())),
    }
    let (own, volume, turn) = (context.clone(), volume.clone(), shared.turn().await);
    let work = move || {
        let _turn = turn;
        if found.is_block { map(&own, &found, &path) } else { bind(&own, &volume, &found, &path, is_provisioned) }
    };
    context.blocking(work).await.map_err(|error| error.to_string())
}

async fn stage_device(
    volume: &Shared,
    (device, stage): (PathBuf, PathBuf),
    (fs_type, options): (String, Vec<String>),
    is_read_only: bool,
) -> Result<PathBuf, String> {
    let fs_type = if fs_type.is_empty() { DEFAULT_FILESYSTEM.into() } else { fs_type };
    if !fs_type.chars().all(|each| each.is_ascii_alphanumeric()) {
        return Err(format!("{fs_type:?} is no filesystem's name"));
    }
    let work = volume.in_turn(|mut turn| async move {
        turn.note(Staged::Device(stage.clone()));
        if !is_mount(&stage) {
            fs::create_dir_all(&stage).map_err(|error| format!("cannot create {}: {error}", stage.display()))?;
            format_if_blank(&device, &fs_type, is_read_only).await?;
            programs::mount((&fs_type, &options), (device.as_ref(), stage.as_ref()), pending()).await?;
        }
        Ok(stage)
    });
    work.await
}

/// A device with any signature, even of a partition table, is left as it is.
async fn format_if_blank(device: &Path, fs_type: &str, is_read_only: bool) -> Result<(), String> {
    // `blkid` gives the same code if it cannot read the device.
    let (asked, shown) = (device.to_owned(), device.display());
    let first_byte = tokio::task::spawn_blocking(move || io::Read::read_exact(&mut fs::File::open(asked)?, &mut [0]));
    first_byte.await.map_err(io::Error::from).flatten().map_err(|error| format!("cannot read {shown}: {error}"))?;
    match programs::run("blkid", &["-p".as_ref(), device.as_ref()], pending()).await? {
        Ended { code: Some(0), .. } => Ok(()),
        Ended { code: Some(BLANK), output } if output.is_empty() && is_read_only => {
            Err(format!("{shown} has no filesystem, and a read-only volume is not given one"))
        }
        Ended { code: Some(BLANK), output } if output.is_empty() => {
            // No blocks are kept back for root.
            let flags: &[&str] = if fs_type.starts_with("ext") { &["-F", "-m0"] } else { &[] };
            let arguments = Vec::from_iter(flags.iter().map(OsStr::new).chain([device.as_ref()]));
            programs::check(&format!("mkfs.{fs_type}"), &arguments, pending()).await
        }
        Ended { output, .. } => Err(format!("blkid cannot tell what {shown} holds: {output}")),
    }
}

/// The link comes first, since it is what the undoing goes by.
fn map(context: &PodContext, found: &PersistentVolume, device: &Path) -> io::Result<PathBuf> {
    let (link, device) = (device_link(context, &found.name), device.canonicalize()?);
    minke_volumes::remove_tree(&link)?;
    link.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(&device, &link))?;
    let map = context.node.config.root_dir.join(DEVICE_MAPS).join(&found.name).join(context.pod.uid());
    minke_volumes::bind_device(&device, &map).map(|()| link)
}

fn bind(
    context: &PodContext,
    volume: &Volume,
    found: &PersistentVolume,
    path: &Path,
    is_provisioned: bool,
) -> io::Result<PathBuf> {
    let target = context.paths.volume(LOCAL_PLUGIN, &found.name);
    if is_mount(&target) {
        return Ok(target);
    }
    let is_shared =
        || layout::mounts_of(&context.node.config.root_dir, path).any(|it| !it.starts_with(&context.paths.root));
    // The ledger knows only of those that this process has mounted.
    if found.is_for_one_pod && is_shared() {
        return Err(io::Error::other(FOR_ONE_POD));
    }
    if !is_only_read(&context.pod, volume) && !context.external.is_adopted.load(Ordering::Relaxed) {
        if let Some(user) = user_of(context, volume).filter(|_| is_provisioned) {
            minke_volumes::give_if_unused(path, user)?;
        }
        match fs_group(&context.pod) {
            Some(group) if !is_shared() => {
                give_to_group(context, &volume.name, path, (group, when(context, is_provisioned)))?
            }
            Some(group) if group != path.metadata()?.gid() => {
                let message =
                    format!("fsGroup {group} is not applied to volume {:?}, which another pod has", volume.name);
                context.warn(None, "AlreadyMountedVolume", message);
            }
            _ => {}
        }
    }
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
    // PostgreSQL would not start a second time in a folder that its group can write to.
    let is_insisted = context.pod.security().fs_group_change_policy.as_deref() == Some("Always");
    if is_provisioned && !is_insisted { GroupChange::OnNewGroup } else { group_change(&context.pod) }
}
