//! Gives a pod's external volumes back. It goes by what is on disk, so it needs neither the pod nor the API.
//!
//! Nothing in a volume's place is ever deleted: the place itself goes, once it is empty and no mount.

use std::future::pending;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use minke_csi::protocol::{Capability, UNPUBLISH, UNSTAGE, VolumeAtPath};
use minke_csi::{Publication, Stage, VolumeId};
use minke_volumes::{Unmounting, is_mount, remove_mount_point, remove_tree};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::csi::off_thread;
use super::ledger::{Shared, Staged};
use super::{SLOW, Storage, local, nfs, programs, telling_if_slow};
use crate::context::{NodeContext, PodContext};
use crate::layout::{DEVICES, LINKS, PODS, SUB_PATHS, VOLUMES};
use crate::pod::PodExt;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

type Warn<'a> = &'a (dyn Fn(String) + Sync);

/// Whether a pod's directory is not simply to be removed.
pub(crate) fn may_have(node: &NodeContext, uid: &str) -> bool {
    let pod = node.config.root_dir.join(PODS).join(uid);
    let folders = [pod.join(VOLUMES).join("kubernetes.io~csi"), nfs::folder(&pod), pod.join(DEVICES)];
    node.storage.ledger.has_user(uid) || folders.iter().any(|folder| folder.exists())
}

/// It is done once all are unpublished. Unstaging is tried once, and then goes on without the pod.
pub(crate) async fn release(context: &PodContext) -> Result<(), String> {
    let (node, uid) = (&*context.node, context.pod.uid());
    if !may_have(node, uid) {
        return Ok(());
    }
    let warn = |message| context.warn(None, "FailedUnmount", message);
    // Work that is stuck in a volume may come free when that is unmounted.
    let is_quiet = timeout(SLOW, context.blocking.wait()).await.is_ok();
    Box::pin(unmount_all(node, uid, if is_quiet { Unmounting::Gentle } else { Unmounting::Forced }, &warn)).await?;
    if !is_quiet {
        return Err("a volume has not answered, and may still be in use".into());
    }
    leave(&node.storage, uid, &warn).await;
    Ok(())
}

/// The same for a pod of which only the directory is left. It tries until it has succeeded.
pub(crate) async fn release_orphan(node: &NodeContext, uid: &str) {
    let warn = |message| tracing::warn!("giving back the volumes of pod {uid}, which is gone: {message}");
    let mut retries = Retries::of(&node.storage);
    while let Err(error) = unmount_all(node, uid, Unmounting::Gentle, &warn).await {
        warn(error);
        retries.wait().await;
    }
    leave(&node.storage, uid, &warn).await;
}

/// Those that an earlier process left staged, and that no pod has.
pub(crate) fn unstage_unused(storage: &Arc<Storage>) {
    storage.ledger.unused().into_iter().for_each(|unused| drop(retire(storage, unused)));
}

/// Those that were kept for a pod with a damaged record, and have turned out not to be its own.
pub(super) fn unstage_guessed(storage: &Arc<Storage>, uid: &str) {
    storage.ledger.leave_guessed(uid).into_iter().for_each(|unused| drop(retire(storage, unused)));
}

async fn unmount_all(node: &NodeContext, uid: &str, how: Unmounting, warn: Warn<'_>) -> Result<(), String> {
    let (root, storage) = (&node.config.root_dir, &node.storage);
    let pod = root.join(PODS).join(uid);
    // What was begun for this pod may have yet to leave its record.
    let settle = async |volume: Shared| {
        let tell = || warn(format!("an earlier call about the volume {} has not ended", volume.name));
        drop(telling_if_slow(volume.turn(), tell).await);
    };
    join_all(storage.ledger.joined_by(uid).into_iter().map(settle)).await;
    remove_folders(&pod, [SUB_PATHS, LINKS]).await?;

    let published =
        join_all(Publication::all_of(root, uid).into_iter().map(|each| unpublish(storage, uid, each, warn)));
    let own_pod = pod.clone();
    let shares = async {
        let unmounted = timeout(SLOW, off_thread(move || nfs::unmount_shares(&own_pod, how))).await;
        unmounted.unwrap_or_else(|_| Err(format!("an NFS server has not answered for {SLOW:?}")))
    };
    let devices = join_all(local::device_maps(root, &pod, uid).into_iter().map(unmap));
    let (published, shares, devices) = tokio::join!(published, shares, devices);
    let failures = Vec::from_iter(published.into_iter().chain([shares]).chain(devices).filter_map(Result::err));
    if !failures.is_empty() {
        return Err(format!("UnmountVolume.TearDown failed: {}", failures.join("; ")));
    }
    remove_folders(&pod, [VOLUMES, DEVICES]).await
}

async fn remove_folders(pod: &Path, names: [&str; 2]) -> Result<(), String> {
    let folders = names.map(|name| pod.join(name));
    off_thread(move || folders.iter().try_for_each(|folder| remove_tree(folder))).await
}

/// Undoes the mount of a block volume's device that the node itself has made.
async fn unmap(map: PathBuf) -> Result<(), String> {
    for holder in minke_volumes::loop_devices_on(&map) {
        programs::check("losetup", &["-d".as_ref(), holder.as_ref()], pending()).await?;
    }
    off_thread(move || {
        remove_mount_point(&map, Unmounting::Gentle).inspect(|()| drop(map.parent().map(std::fs::remove_dir)))
    })
    .await
}

async fn unpublish(storage: &Storage, uid: &str, place: Publication, warn: Warn<'_>) -> Result<(), String> {
    if let Some(map) = place.device_map() {
        unmap(map).await?;
    }
    let id = match place.volume() {
        Ok(Some(id)) => id,
        // No driver can be asked, so the place goes only if nothing is there.
        Ok(None) => return place.clear().map_err(|error| error.to_string()),
        Err(unread) => return place.clear().map_err(|error| format!("{unread}; {error}")),
    };
    let (volume, name) = (storage.ledger.join(uid, id.unique_name()), place.name().to_owned());
    let driver = storage.drivers.find(&id.driver).await?;
    let work = volume.in_turn(|turn| async move {
        let (_turn, target) = (turn, place.target());
        driver.call(UNPUBLISH, &VolumeAtPath { volume_id: id.handle, path: target.to_string_lossy().into() }).await?;
        check_undone(&driver.name, "unpublished", &target, || place.clear())
    });
    let tell = || warn(format!("the CSI driver {} has not answered for {SLOW:?} about volume {name:?}", id.driver));
    telling_if_slow(work, tell).await
}

fn check_undone(
    driver: &str,
    verb: &str,
    path: &Path,
    clear: impl FnOnce() -> std::io::Result<()>,
) -> Result<(), String> {
    let outcome = match is_mount(path) {
        true => Err(format!("{} is still mounted", path.display())),
        false => clear().map_err(|error| error.to_string()),
    };
    outcome.map_err(|why| format!("the CSI driver {driver} says that it has {verb} the volume, but {why}"))
}

async fn leave(storage: &Arc<Storage>, uid: &str, warn: Warn<'_>) {
    let first_tries = storage.ledger.leave(uid).into_iter().map(async |unused| {
        let name = unused.0.name.clone();
        match timeout(SLOW, retire(storage, unused)).await {
            Ok(Ok(error)) => warn(format!("UnmountDevice failed for volume {name} : {error}")),
            Ok(Err(_)) => {}
            Err(_) => warn(format!("the volume {name} is not unstaged after {SLOW:?}, and stays in use until it is")),
        }
    });
    join_all(first_tries).await;
}

/// Unstages a volume, until that succeeds or a pod wants it. The result gets the first try's error, or else closes.
fn retire(storage: &Arc<Storage>, (volume, replaced): (Shared, CancellationToken)) -> oneshot::Receiver<String> {
    let (storage, (first_error, told)) = (storage.clone(), oneshot::channel());
    tokio::spawn(async move {
        let (mut first_error, mut retries) = (Some(first_error), Retries::of(&storage));
        while let Err(error) = unstage_all(&storage, &volume).await {
            tracing::warn!("cannot unstage the volume {}, and will go on trying: {error}", volume.name);
            let _ = first_error.take().map(|first| first.send(error));
            if replaced.run_until_cancelled(retries.wait()).await.is_none() {
                return;
            }
        }
    });
    told
}

async fn unstage_all(storage: &Storage, volume: &Shared) -> Result<(), String> {
    let mut turn = volume.turn().await;
    if !storage.ledger.is_unused(volume) {
        return Ok(());
    }
    turn.staged_as_mount = None;
    while let Some(stage) = turn.stages.last().cloned() {
        match stage {
            Staged::Csi(id, stage) => unstage(storage, id, stage).await?,
            Staged::Device(path) => off_thread(move || remove_mount_point(&path, Unmounting::Gentle)).await?,
        }
        turn.stages.pop();
    }
    storage.ledger.forget(volume, turn);
    Ok(())
}

async fn unstage(storage: &Storage, id: VolumeId, stage: Stage) -> Result<(), String> {
    let driver = storage.drivers.find(&id.driver).await?;
    if driver.capabilities().await?.has(Capability::Stage) {
        driver.call(UNSTAGE, &VolumeAtPath { volume_id: id.handle, path: stage.path.to_string_lossy().into() }).await?;
    }
    check_undone(&driver.name, "unstaged", &stage.path, || stage.clear())
}

/// Ever longer pauses, which end when any driver comes.
struct Retries {
    pause: Duration,
    drivers: tokio::sync::watch::Receiver<minke_csi::Registered>,
}

impl Retries {
    fn of(storage: &Storage) -> Self {
        Self { pause: FIRST_PAUSE, drivers: storage.drivers.subscribe() }
    }

    async fn wait(&mut self) {
        tokio::select! {
            () = sleep(self.pause) => {}
            Ok(()) = self.drivers.changed() => {}
        }
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }
}
