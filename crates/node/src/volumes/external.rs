//! Volumes whose data is not the node's own: claims, and inline `csi` and `nfs` volumes.
//!
//! Each is set up by its kind (`local`, `nfs`, `csi`) at the kubelet's path, which has the PersistentVolume's name. The
//! link `minke-volumes/VOLUME/NAME` then leads there, so a later process takes the pod up without the API. `release`
//! goes by the disk alone, and so undoes the kubelet's work as well. The `ledger` has what pods share.

mod csi;
mod expansion;
mod ledger;
mod local;
mod nfs;
mod programs;
mod release;
mod tending;
mod usage;

use std::collections::HashMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

use futures_util::future::join_all;
use k8s_openapi::api::core::v1::{Pod, Volume};
use minke_csi::{Drivers, Publication, VolumeId};
use minke_volumes::{GroupChange, is_mount};
use tokio::sync::Notify;

pub use self::ledger::InUse;
use self::ledger::Ledger;
pub(crate) use self::nfs::unmount_shares;
pub(crate) use self::release::{may_have, release, release_orphan, unstage_unused};
pub(crate) use self::tending::tend;
pub(crate) use self::usage::measure;
pub use self::usage::{Amounts, VolumeUsage};
use super::Mounted;
use crate::context::PodContext;
use crate::layout::{DEVICES, LINKS, LOCAL_PLUGIN, PodPaths, entries, is_file_name};
use crate::objects::ask;
use crate::pod::PodExt;
use crate::{Backing, Claim, CsiSource, PersistentVolume, SecretName, Size, Unavailable};

/// From then on, a pod is told what it waits for.
const SLOW: Duration = Duration::from_secs(15);
/// Beside a volume's link, with a group's number for its text. No PersistentVolume can have that name.
const GROUP_LINK: &str = "_group";
/// There too, if the driver has mounted nothing: a second link, which says that the folder is the volume, even if empty.
const FOLDER_LINK: &str = "_folder";
const FOR_ONE_POD: &str = "volume uses the ReadWriteOncePod access mode and is already in use by another pod";

/// What the node has of all pods' external volumes.
pub(crate) struct Storage {
    pub drivers: Arc<Drivers>,
    pub ledger: Ledger,
    gauges: usage::Gauges,
}

/// What one pod has of its own.
#[derive(Default)]
pub(crate) struct Held {
    /// Whether an earlier process had set them all up.
    is_adopted: AtomicBool,
    /// By volume, where that is known.
    needs_tending: Mutex<HashMap<String, bool>>,
    pod_changed: Notify,
    tokens: csi::Tokens,
}

/// Where a volume that is set up has its files, or its device.
pub(crate) struct Place {
    /// The one that the kubelet's paths have.
    pub name: String,
    pub path: PathBuf,
}

impl Place {
    /// If it is a CSI driver's.
    fn publication(&self, root_dir: &Path, uid: &str) -> Option<Publication> {
        let both = [false, true].map(|is_block| Publication::new(root_dir, uid, &self.name, is_block));
        both.into_iter().find(|publication| publication.source() == self.path)
    }
}

impl Storage {
    /// It blocks, but not for long: it enters no volume.
    pub(crate) fn recover(root_dir: &Path) -> Self {
        Self { drivers: Arc::default(), ledger: Ledger::recover(root_dir), gauges: usage::Gauges::default() }
    }
}

pub(crate) fn is_external(volume: &Volume) -> bool {
    let is_claim = volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some();
    is_claim || volume.csi.is_some() || volume.nfs.is_some()
}

pub(super) fn is_read_only(volume: &Volume) -> bool {
    let of_claim = volume.persistent_volume_claim.as_ref().and_then(|claim| claim.read_only);
    let inline = [volume.csi.as_ref().and_then(|csi| csi.read_only), volume.nfs.as_ref().and_then(|nfs| nfs.read_only)];
    of_claim == Some(true) || inline.contains(&Some(true))
}

/// Sets up those that are missing, side by side. Returns what has failed.
pub(super) async fn sync(context: &PodContext, volumes: &[&Volume], mounted: &mut Mounted) -> Vec<String> {
    context.external.pod_changed.notify_waiters();
    let missing = Vec::from_iter(volumes.iter().filter(|volume| !mounted.contains_key(&volume.name)));
    let outcomes = join_all(missing.iter().map(|volume| set_up(context, volume))).await;
    let mut failures = Vec::new();
    for (volume, outcome) in missing.into_iter().zip(outcomes) {
        match outcome {
            Ok(_) => drop(mounted.insert(volume.name.clone(), None)),
            Err(cause) => failures.push(format!("MountVolume.SetUp failed for volume {:?} : {cause}", volume.name)),
        }
    }
    if failures.is_empty() {
        release::unstage_guessed(&context.node.storage, context.pod.uid());
    }
    failures
}

/// Whether nothing is left to do for a volume of a pod that was running.
pub(super) fn adopt(context: &PodContext, volume: &Volume) -> bool {
    context.external.is_adopted.store(true, Ordering::Relaxed);
    find(&context.paths, volume).is_some_and(|place| is_on_record(context, &place))
}

/// A driver's volume whose record is damaged could not be given back. Publishing it again writes that anew.
fn is_on_record(context: &PodContext, place: &Place) -> bool {
    let publication = place.publication(&context.node.config.root_dir, context.pod.uid());
    publication.is_none_or(|publication| matches!(publication.volume(), Ok(Some(_))))
}

/// For a container. If somebody has unmounted the volume, it is set up again.
pub(super) async fn place(context: &PodContext, volume: &Volume) -> Result<Place, String> {
    match find(&context.paths, volume) {
        Some(place) => Ok(place),
        None => context.unless_ending(Box::pin(set_up(context, volume))).await,
    }
}

/// The groups that the pod's PersistentVolumes add to its containers. They must be set up.
pub(crate) fn groups(context: &PodContext) -> impl Iterator<Item = i64> {
    let volumes = context.pod.spec().volumes.iter().flatten().filter(|volume| is_external(volume));
    let links = volumes.map(|volume| context.paths.root.join(LINKS).join(&volume.name).join(GROUP_LINK));
    links.filter_map(|link| link.read_link().ok()?.to_str()?.parse().ok())
}

/// For work within a volume, which never ends if the volume's server has stopped answering.
pub(super) async fn unless_stuck<T>(
    context: &PodContext,
    volume: &Volume,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let stuck = async {
        tokio::time::sleep(SLOW).await;
        context.warn(None, "FailedMount", format!("volume {:?} has not answered for {SLOW:?}", volume.name));
        context.ending.cancelled().await;
    };
    tokio::select! {
        outcome = work => outcome,
        () = stuck, if is_external(volume) => Err(io::Error::other("the volume does not answer")),
    }
}

/// The folder that is left of a mount must never pass for the volume.
fn find(paths: &PodPaths, volume: &Volume) -> Option<Place> {
    let links = paths.root.join(LINKS).join(&volume.name);
    let link = entries(&links).find(|link| !link.ends_with(GROUP_LINK) && !link.ends_with(FOLDER_LINK))?;
    let place = Place { name: link.file_name()?.to_str()?.into(), path: link.read_link().ok()? };
    (!place.path.starts_with(&paths.root) || is_there(paths, &place.path) || links.join(FOLDER_LINK).is_dir())
        .then_some(place)
}

/// Of a path in the pod's directory.
fn is_there(paths: &PodPaths, path: &Path) -> bool {
    match () {
        () if path.starts_with(paths.root.join(DEVICES)) => minke_volumes::is_block_device(path),
        () if path.starts_with(paths.volume(csi::PLUGIN, "")) => csi::is_published(path),
        () => is_mount(path),
    }
}

async fn set_up(context: &PodContext, volume: &Volume) -> Result<Place, String> {
    let is_mounted = |place: &Place| place.path.starts_with(&context.paths.root) && is_mount(&place.path);
    let known = || find(&context.paths, volume).filter(|place| is_on_record(context, place));
    if let Some(place) = known().filter(is_mounted) {
        return Ok(place);
    }
    let is_adopted = context.external.is_adopted.load(Ordering::Relaxed);
    let found = match describe(context, volume, is_adopted).await {
        Ok(found) => found?,
        Err(error) => {
            // After a reboot, a link may lead to another device, or to a volume that is no longer attached.
            let known = known().filter(|place| is_adopted || !place.path.starts_with(&context.paths.root));
            let known = known.or_else(|| local::find_by_own_name(context, volume));
            return known.ok_or_else(|| format!("cannot read its claim: {error}"));
        }
    };
    check_use(&context.pod, volume, &found)?;
    let links = context.paths.root.join(LINKS).join(&volume.name);
    context.paths.create().and_then(|()| minke_volumes::remove_tree(&links)).map_err(|error| error.to_string())?;
    let path = match is_adopted.then(|| find_the_kubelets(context, &found)).flatten() {
        Some(path) => path,
        None => mount(context, volume, &found).await.inspect_err(|cause| {
            if found.is_block {
                context.warn(
                    None,
                    "FailedMapVolume",
                    format!("MapVolume failed for volume {:?} : {cause}", found.name),
                );
            }
        })?,
    };
    let is_folder = path.starts_with(context.paths.volume(csi::PLUGIN, "")) && !is_mount(&path);
    let linked = fs::create_dir_all(&links)
        .and_then(|()| if is_folder { symlink(&path, links.join(FOLDER_LINK)) } else { Ok(()) })
        .and_then(|()| found.group.map_or(Ok(()), |group| symlink(group.to_string(), links.join(GROUP_LINK))))
        .and_then(|()| symlink(&path, links.join(&found.name)));
    match linked {
        // Two containers may both have found it unmounted.
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            Err(format!("cannot make a link in {}: {error}", links.display()))
        }
        _ => Ok(Place { name: found.name, path }),
    }
}

async fn mount(context: &PodContext, volume: &Volume, found: &PersistentVolume) -> Result<PathBuf, String> {
    match &found.backing {
        Backing::Local { path, .. } | Backing::HostPath { path, .. } if path.is_relative() => {
            Err(format!("the volume's path {path:?} is not absolute"))
        }
        Backing::HostPath { path, type_ } => local::check_host_path(context, found, path, type_).await,
        Backing::Local { path, is_provisioned, fs_type } => {
            local::set_up(context, volume, found, (path, *is_provisioned, fs_type)).await
        }
        Backing::Nfs { server, path, is_read_only } => {
            nfs::set_up(context, found, (server, path), *is_read_only || is_only_read(&context.pod, volume)).await
        }
        Backing::Csi(source) => csi::set_up(context, volume, found, source).await,
        Backing::Unsupported(why) => Err(why.clone()),
    }
}

/// It has no link, and may be of a kind that minke could not have mounted.
fn find_the_kubelets(context: &PodContext, found: &PersistentVolume) -> Option<PathBuf> {
    let of_driver = publication(context, found).source();
    let path = match (&found.backing, found.is_block) {
        (Backing::HostPath { .. }, _) => return None,
        (Backing::Local { .. }, true) => local::device_link(context, &found.name),
        (Backing::Local { .. }, false) => context.paths.volume(LOCAL_PLUGIN, &found.name),
        (Backing::Nfs { .. }, _) => context.paths.volume(nfs::PLUGIN, &found.name),
        (Backing::Csi(_) | Backing::Unsupported(_), _) => of_driver,
    };
    let place = Place { name: found.name.clone(), path };
    (is_there(&context.paths, &place.path) && is_on_record(context, &place)).then_some(place.path)
}

fn publication(context: &PodContext, found: &PersistentVolume) -> Publication {
    Publication::new(&context.node.config.root_dir, context.pod.uid(), &found.name, found.is_block)
}

fn claim_of(pod: &Pod, volume: &Volume, is_mounted: bool) -> Option<Claim> {
    match (&volume.persistent_volume_claim, &volume.ephemeral) {
        (Some(claim), _) => Some(Claim { name: claim.claim_name.clone(), is_ephemeral: false, is_mounted }),
        (_, Some(_)) => Some(Claim { name: format!("{}-{}", pod.name(), volume.name), is_ephemeral: true, is_mounted }),
        (None, None) => None,
    }
}

async fn describe(
    context: &PodContext,
    volume: &Volume,
    is_mounted: bool,
) -> Result<Result<PersistentVolume, String>, Unavailable> {
    let pod = &*context.pod;
    if let Some(claim) = claim_of(pod, volume, is_mounted) {
        return ask(context.node.objects.persistent_volume(pod, &claim)).await;
    }
    let backing = match (&volume.csi, &volume.nfs) {
        (Some(csi), _) => Backing::Csi(Box::new(CsiSource {
            id: VolumeId::inline(&csi.driver, pod.uid(), &volume.name),
            is_inline: true,
            fs_type: csi.fs_type.clone().unwrap_or_default(),
            attributes: csi.volume_attributes.clone().unwrap_or_default(),
            stage_secret: None,
            publish_secret: (csi.node_publish_secret_ref.as_ref())
                .map(|secret| SecretName { namespace: pod.namespace().into(), name: secret.name.clone() }),
            expand_secret: None,
        })),
        (_, Some(nfs)) => Backing::Nfs { server: nfs.server.clone(), path: nfs.path.clone(), is_read_only: false },
        (None, None) => Backing::Unsupported("it has no source".into()),
    };
    Ok(Ok(PersistentVolume {
        name: volume.name.clone(),
        backing,
        mount_options: Vec::new(),
        access_modes: vec!["ReadWriteOnce".into()],
        is_for_one_pod: false,
        is_block: false,
        group: None,
        size: Size::default(),
    }))
}

fn check_use(pod: &Pod, volume: &Volume, found: &PersistentVolume) -> Result<(), String> {
    if !is_file_name(&found.name) {
        return Err(format!("{:?} cannot be part of a file name", found.name));
    }
    let is_misused = pod.all_containers().any(|container| match found.is_block {
        true => container.volume_mounts.iter().flatten().any(|mount| mount.name == volume.name),
        false => container.volume_devices.iter().flatten().any(|device| device.name == volume.name),
    });
    let (mode, list) = if found.is_block { ("Block", "volumeMounts") } else { ("Filesystem", "volumeDevices") };
    if is_misused { Err(format!("it has volumeMode {mode}, but is specified in {list}")) } else { Ok(()) }
}

/// A pod that names one claim twice has one mount of it.
fn is_only_read(pod: &Pod, volume: &Volume) -> bool {
    let Some(claim) = &volume.persistent_volume_claim else { return is_read_only(volume) };
    let claims = pod.spec().volumes.iter().flatten().filter_map(|each| each.persistent_volume_claim.as_ref());
    claims.filter(|each| each.claim_name == claim.claim_name).all(|each| each.read_only == Some(true))
}

fn fs_group(pod: &Pod) -> Option<u32> {
    pod.security().fs_group.and_then(|group| u32::try_from(group).ok())
}

fn group_change(pod: &Pod) -> GroupChange {
    match pod.security().fs_group_change_policy.as_deref() {
        Some("OnRootMismatch") => GroupChange::OnRootMismatch,
        _ => GroupChange::Always,
    }
}

/// It blocks.
fn give_to_group(context: &PodContext, volume: &str, path: &Path, (group, when): (u32, GroupChange)) -> io::Result<()> {
    if let Some(why) = minke_volumes::give_to_group(path, group, when)? {
        let message = format!("fsGroup {group} is not applied to all of volume {volume:?}: {why}");
        context.warn(None, "VolumePermissionChangeFailed", message);
    }
    Ok(())
}

/// Calls `tell` once if the work is slow, and goes on waiting.
async fn telling_if_slow<T>(work: impl Future<Output = T>, tell: impl FnOnce()) -> T {
    let mut work = pin!(work);
    if let Ok(outcome) = tokio::time::timeout(SLOW, &mut work).await {
        return outcome;
    }
    tell();
    work.await
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
