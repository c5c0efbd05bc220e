//! Has a driver stage a volume, and publish it for a pod.

mod credentials;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Volume;
use minke_csi::protocol::{
    Capability, Map, MountVolume, PUBLISH, PublishRequest, STAGE, StageRequest, VolumeCapability,
};
use minke_csi::{Capabilities, Driver, Publication, Stage, VolumeId};
use minke_volumes::is_mount;
use tokio::time::timeout;

pub(super) use self::credentials::{Tokens, secrets};
use super::ledger::{Shared, Staged, Turn};
use super::{FOR_ONE_POD, SLOW, expansion, fs_group, give_to_group, group_change, is_only_read, lock, telling_if_slow};
use crate::context::PodContext;
use crate::objects::ask;
use crate::pod::PodExt;
use crate::{CsiSource, DriverPolicy, PersistentVolume};

pub(super) const PLUGIN: &str = "csi";

/// Then the pod is told, and waits again.
const TIME_TO_ATTACH: Duration = Duration::from_secs(45);

/// One of a pod's volumes, with what its driver can do and wants.
pub(super) struct Subject<'a> {
    pub context: &'a PodContext,
    pub volume: &'a Volume,
    pub found: &'a PersistentVolume,
    pub source: &'a CsiSource,
    pub policy: DriverPolicy,
    pub shared: Shared,
    pub driver: Arc<Driver>,
    pub capabilities: Capabilities,
}

pub(super) async fn set_up(
    context: &PodContext,
    volume: &Volume,
    found: &PersistentVolume,
    source: &CsiSource,
) -> Result<PathBuf, String> {
    let (ledger, uid, name) = (&context.node.storage.ledger, context.pod.uid(), source.id.unique_name());
    let policy = policy(context, source).await?;
    let shared = match found.is_for_one_pod {
        true => ledger.join_alone(uid, name).ok_or(FOR_ONE_POD)?,
        false => ledger.join(uid, name),
    };
    if policy.needs_attachment && !source.is_inline {
        let mut cleared = ledger.report(&shared);
        if !matches!(timeout(TIME_TO_ATTACH, cleared.wait_for(|is_cleared| *is_cleared)).await, Ok(Ok(_))) {
            return Err(format!(
                "the Node's status does not show it as attached by the CSI driver {}",
                source.id.driver
            ));
        }
    }
    let work = async {
        let subject = Subject::new(context, (volume, found, source), policy, shared).await?;
        subject.publish(true).await.map(|()| subject)
    };
    let tell = || {
        let (driver, volume) = (&source.id.driver, &volume.name);
        let message = format!("the CSI driver {driver} has not answered for {SLOW:?} about volume {volume:?}");
        context.warn(None, "FailedMount", message);
    };
    let subject = telling_if_slow(work, tell).await?;
    let target = super::publication(context, found).target();
    if !is_published(&target) {
        let (driver, volume) = (&source.id.driver, &volume.name);
        let message = format!(
            "the CSI driver {driver} has mounted nothing for volume {volume:?}, which is an empty folder of the node"
        );
        context.warn(None, "VolumeNotMounted", message);
    }
    subject.furnish().await.map_err(|error| format!("{error}, which the CSI driver {} mounted", source.id.driver))?;
    telling_if_slow(expansion::grow(&subject), tell).await?;
    lock(&context.external.needs_tending).insert(volume.name.clone(), subject.needs_tending());
    Ok(super::publication(context, found).source())
}

pub(super) async fn policy(context: &PodContext, source: &CsiSource) -> Result<DriverPolicy, String> {
    let name = &source.id.driver;
    let policy = ask(context.node.objects.csi_driver(name)).await;
    let policy = policy.map_err(|error| format!("cannot read the CSIDriver {name}: {error}"))?.unwrap_or_default();
    let (mode, is_served) =
        if source.is_inline { ("Ephemeral", policy.serves_inline) } else { ("Persistent", policy.serves_persistent) };
    let refusal = || format!("volume mode {mode:?} not supported by driver {name}: no CSIDriver of that name lists it");
    if is_served { Ok(policy) } else { Err(refusal()) }
}

/// Most drivers mount something. Some make a link or a device, or write files.
pub(super) fn is_published(target: &Path) -> bool {
    is_mount(target)
        || target.is_symlink()
        || minke_volumes::is_block_device(target)
        || target.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

impl<'a> Subject<'a> {
    pub(super) async fn new(
        context: &'a PodContext,
        (volume, found, source): (&'a Volume, &'a PersistentVolume, &'a CsiSource),
        policy: DriverPolicy,
        shared: Shared,
    ) -> Result<Self, String> {
        let driver = context.node.storage.drivers.find(&source.id.driver).await?;
        let capabilities = driver.capabilities().await?;
        Ok(Self { context, volume, found, source, policy, shared, driver, capabilities })
    }

    pub(super) fn needs_tending(&self) -> bool {
        self.policy.wants_republishing || !self.source.is_inline && self.capabilities.has(Capability::Expand)
    }

    /// Empty unless it is staged.
    pub(super) fn staging_path(&self) -> String {
        let is_staged = !self.source.is_inline && self.capabilities.has(Capability::Stage);
        let stage = super::publication(self.context, self.found).stage(&self.source.id);
        if is_staged { stage.path.to_string_lossy().into() } else { String::new() }
    }

    pub(super) fn capability(&self) -> VolumeCapability {
        let group = fs_group(&self.context.pod).filter(|_| self.capabilities.has(Capability::MountGroup));
        let mount = MountVolume {
            fs_type: self.source.fs_type.clone(),
            mount_flags: self.found.mount_options.clone(),
            mount_group: group.map(|group| group.to_string()).unwrap_or_default(),
        };
        let mode = self.capabilities.access_mode(self.found.access_modes.first().map_or("", String::as_str));
        let is_block = self.found.is_block;
        VolumeCapability {
            block: is_block.then_some(()),
            mount: (!is_block).then_some(mount),
            access_mode: Some(mode.into()),
        }
    }

    /// Unless it `is_new` to the pod, this only gives the driver the chance to renew what it has published.
    pub(super) async fn publish(&self, is_new: bool) -> Result<(), String> {
        let Self { context, source, .. } = *self;
        let (publication, publish_context) = (super::publication(context, self.found), self.attachment().await?);
        let (volume_id, staging_path) = (source.id.handle.clone(), self.staging_path());
        let mut staging = None;
        if is_new && !staging_path.is_empty() {
            staging = Some(StageRequest {
                volume_id: volume_id.clone(),
                publish_context: publish_context.clone(),
                staging_path: staging_path.clone(),
                capability: Some(self.capability()),
                secrets: secrets(context, &source.stage_secret).await?,
                volume_context: source.attributes.clone(),
            });
        }
        let request = PublishRequest {
            volume_id,
            publish_context,
            staging_path,
            target_path: publication.target().to_string_lossy().into(),
            capability: Some(self.capability()),
            read_only: is_only_read(&context.pod, self.volume),
            secrets: secrets(context, &source.publish_secret).await?,
            volume_context: credentials::volume_context(context, source, &self.policy).await?,
        };
        let (driver, id, is_inline) = (self.driver.clone(), source.id.clone(), source.is_inline);
        let node = context.node.config.node_name.clone();
        let work = self.shared.in_turn(|mut turn| async move {
            if is_new && !is_inline {
                stage(&driver, &mut turn, (&id, publication.stage(&id)), staging).await?;
            }
            let outcome = publish(&driver, (id, publication), (node, is_inline), request).await;
            drop(turn);
            outcome
        });
        work.await
    }

    async fn attachment(&self) -> Result<Map, String> {
        if self.source.is_inline || !self.policy.needs_attachment {
            return Ok(Map::new());
        }
        let (node, id) = (&self.context.node, &self.source.id);
        let name = id.attachment(&node.config.node_name);
        let found = ask(node.objects.attachment(&name)).await.map_err(|error| format!("cannot be read: {error}"));
        found.flatten().map_err(|why| format!("the VolumeAttachment {name} of the CSI driver {} {why}", id.driver))
    }

    /// What is the node's to do once the volume is published.
    async fn furnish(&self) -> io::Result<()> {
        let publication = super::publication(self.context, self.found);
        let (target, when) = (publication.target(), group_change(&self.context.pod));
        match (publication.device_map(), self.group_to_give()) {
            (Some(map), _) => self.context.blocking(move || minke_volumes::bind_device(&target, &map)).await,
            (None, Some(group)) => {
                let (own, volume) = (self.context.clone(), self.volume.name.clone());
                let change = self.context.blocking(move || give_to_group(&own, &volume, &target, (group, when)));
                let tell = || {
                    let (volume, driver) = (&self.volume.name, &self.driver.name);
                    let message =
                        format!("fsGroup is still being applied to volume {volume:?} of the CSI driver {driver}");
                    self.context.warn(None, "VolumePermissionChangeInProgress", message);
                };
                telling_if_slow(change, tell).await
            }
            (None, None) => Ok(()),
        }
    }

    fn group_to_give(&self) -> Option<u32> {
        let is_for_one_node = self.found.access_modes.iter().any(|mode| mode.starts_with("ReadWriteOnce"));
        let is_wanted = match &*self.policy.fs_group_policy {
            "File" => true,
            "None" => false,
            _ => is_for_one_node && !self.source.fs_type.is_empty(),
        };
        let is_the_nodes = is_wanted && !self.capabilities.has(Capability::MountGroup);
        fs_group(&self.context.pod).filter(|_| is_the_nodes && !is_only_read(&self.context.pod, self.volume))
    }
}

/// A driver that does not stage has no request, but its volume has the record all the same.
async fn stage(
    driver: &Driver,
    turn: &mut Turn,
    (id, place): (&VolumeId, Stage),
    request: Option<StageRequest>,
) -> Result<(), String> {
    let is_first = turn.note(Staged::Csi(id.clone(), place.clone()));
    // A stage that somebody has unmounted would be published as an empty folder.
    if !is_first && turn.staged_as_mount.is_some_and(|was_mount| was_mount == is_mount(&place.path)) {
        return Ok(());
    }
    let (own_id, own_place) = (id.clone(), place.clone());
    off_thread(move || own_place.prepare(&own_id)).await?;
    if let Some(request) = request
        && let Err(error) = driver.call(STAGE, &request).await
    {
        if is_first && error.is_final() && place.clear().is_ok() {
            turn.stages.pop();
        }
        return Err(error.into());
    }
    turn.staged_as_mount = Some(is_mount(&place.path));
    Ok(())
}

async fn publish(
    driver: &Driver,
    (id, place): (VolumeId, Publication),
    (node, is_inline): (String, bool),
    request: PublishRequest,
) -> Result<(), String> {
    let (is_first, own_place) = (!place.is_prepared(), place.clone());
    off_thread(move || own_place.prepare(&id, &node, is_inline)).await?;
    if let Err(error) = driver.call(PUBLISH, &request).await {
        if is_first && error.is_final() {
            // If the driver has left anything, the record stays.
            let _ = place.clear();
        }
        return Err(error.into());
    }
    let (target, is_block) = (place.target(), place.device_map().is_some());
    match if is_block { minke_volumes::is_block_device(&target) } else { is_published(&target) || target.is_dir() } {
        true => Ok(()),
        false => Err(format!(
            "the CSI driver {} says that it has published the volume, but nothing is mounted at {}",
            driver.name,
            target.display()
        )),
    }
}

pub(super) async fn off_thread(work: impl FnOnce() -> io::Result<()> + Send + 'static) -> Result<(), String> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::from).flatten().map_err(|error| error.to_string())
}
