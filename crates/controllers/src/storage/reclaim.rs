//! Carries out the reclaim policy of a volume whose claim has gone. It has its own queue, since a removal can be slow.

use std::io::ErrorKind;
use std::sync::Arc;

use async_trait::async_trait;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};

use super::local::blocking;
use super::volumes::{self, is_released};
use super::{
    Folders, LOCAL_PROVISIONER, PROVISIONED_BY, SOURCE, add_finalizer, again_later, annotation, claimant,
    has_finalizer, read_claim,
};
use crate::framework::{Cluster, Controller, Event, Key, Next, Outcome, Queue};

/// It keeps a volume until its folder has gone, whichever of it and its claim is deleted first.
pub(super) const FINALIZER: &str = "kubernetes.io/pv-controller";
const FAILED_DELETE: &str = "VolumeFailedDelete";

#[derive(Debug, PartialEq)]
pub(super) enum Disposal {
    Leave,
    Hold,
    LetGo,
    Fail(&'static str, &'static str),
    Remove,
}

pub(super) fn disposal(volume: &Value, has_folders: bool) -> Disposal {
    let (provisioner, policy) = (annotation(volume, PROVISIONED_BY), &volume["spec"]["persistentVolumeReclaimPolicy"]);
    let is_own = has_folders && provisioner == LOCAL_PROVISIONER;
    let is_another_programs = !volume["spec"]["csi"].is_null()
        || !(["", LOCAL_PROVISIONER].contains(&provisioner) || provisioner.starts_with("kubernetes.io/"));
    let is_unclaimed = matches!(volume["status"]["phase"].text(), "Pending" | "Available");
    let needs_holding = is_own && policy == "Delete" && !(volume.is_deleting() && is_unclaimed);
    match (policy.text(), has_finalizer(volume, FINALIZER)) {
        (_, true) if !needs_holding => Disposal::LetGo,
        (_, false) if needs_holding && !volume.is_deleting() => Disposal::Hold,
        _ if !is_released(volume) => Disposal::Leave,
        ("Delete", _) if is_own => Disposal::Remove,
        ("Delete", _) if !is_another_programs => {
            Disposal::Fail(FAILED_DELETE, "only a folder that `minke up` provisioned is deleted: remove this by hand")
        }
        ("Recycle", _) => Disposal::Fail("VolumeFailedRecycle", "volumes are not recycled: its data is as it was"),
        _ => Disposal::Leave,
    }
}

struct Reclaimer {
    cluster: Arc<Cluster>,
    folders: Option<Arc<dyn Folders>>,
    queue: Queue,
}

pub(super) async fn run(cluster: Arc<Cluster>, folders: Option<Arc<dyn Folders>>) {
    let this = Arc::new(Reclaimer { cluster, folders, queue: Queue::new("reclaim the volume") });
    this.cluster.volumes.on_change(&this, |this, change| this.queue.add(change.key()));
    this.queue.work(&*this, &[&this.cluster.volumes]).await;
}

impl Reclaimer {
    async fn remove(&self, folders: &Arc<dyn Folders>, key: &Key) -> Outcome {
        let Cluster { claims, volumes, .. } = &*self.cluster;
        // There is no undoing this, so it rests on no cache, and not on the phase alone.
        let (Some(object), Some(volume)) = (volumes.get(key), volumes.read(key).await?) else { return Ok(Next::Rest) };
        let Some(claim) = claimant(&volume).filter(|_| disposal(&volume, true) == Disposal::Remove) else {
            return Ok(Next::Rest);
        };
        let claim = read_claim(claims, &claim).await?;
        let is_awaited = claim["spec"]["volumeName"].is_null() && volume["spec"]["claimRef"]["uid"] == claim.uid();
        if is_awaited || volumes::next_step(&volume, &claim) != volumes::Step::Rest {
            return Ok(Next::Rest);
        }
        let (folders, name, path) = (folders.clone(), key.name().to_owned(), volume["spec"]["local"]["path"].clone());
        let later = again_later(&volume["status"]["lastPhaseTransitionTime"]);
        match blocking(move || folders.remove(&name, path.text())).await {
            Ok(()) if !volume.is_deleting() => volumes.delete(&object, Value::Null).await?,
            Ok(()) => volumes.release(&volume, FINALIZER).await?,
            // As after a pod's forced deletion, while its containers stop.
            Err(error) if error.kind() == ErrorKind::ResourceBusy => return Ok(later),
            Err(error) if error.kind() == ErrorKind::InvalidInput && volume.is_deleting() => {
                volumes.release(&volume, FINALIZER).await?;
            }
            Err(error) => {
                self.fail(&volume, FAILED_DELETE, &error.to_string()).await?;
                return Ok(if error.kind() == ErrorKind::InvalidInput { Next::Rest } else { later });
            }
        }
        Ok(Next::Rest)
    }

    async fn fail(&self, volume: &Value, reason: &'static str, message: &str) -> Result<(), Error> {
        let Cluster { volumes, recorder, .. } = &*self.cluster;
        if volume["status"]["phase"] != "Failed" || volume["status"]["message"] != message {
            volumes.merge(volume, "/status", json!({"status": {"phase": "Failed", "message": message}})).await?;
            recorder.record(&volumes.resource, volume, Event::warning(SOURCE, reason, message));
        }
        Ok(())
    }
}

#[async_trait]
impl Controller for Reclaimer {
    async fn sync(&self, key: &Key) -> Outcome {
        let volumes = &self.cluster.volumes;
        let Some(volume) = volumes.value(key) else { return Ok(Next::Rest) };
        match (disposal(&volume, self.folders.is_some()), &self.folders) {
            (Disposal::Hold, _) => add_finalizer(volumes, &volume, FINALIZER).await?,
            (Disposal::LetGo, _) => volumes.release(&volume, FINALIZER).await?,
            (Disposal::Fail(reason, message), _) => self.fail(&volume, reason, message).await?,
            (Disposal::Remove, Some(folders)) => return self.remove(folders, key).await,
            (Disposal::Leave | Disposal::Remove, _) => {}
        }
        Ok(Next::Rest)
    }
}
