//! Keeps a VolumeAttachment for each CSI volume that a node's pods need, and shows the attached ones in the Node's status.
//!
//! A volume leaves `volumesAttached` by a write to a version of the Node that does not have it in use, and only then is
//! it detached. The node works in the other order, so no volume is both mounted and let go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::FutureExt;
use minke_client::Error;
use minke_model::{Json, VolumeId};
use serde_json::{Value, json};

use super::claims_of;
use crate::framework::{Change, Cluster, Controller, Event, Key, Next, Outcome, Queue, lock, together};
use crate::pods::{is_finished, node_of};

const SOURCE: &str = "attachdetach-controller";
/// By which an administrator says that a node is off, whatever its status shows.
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

/// A key is a node's name.
struct Attachments {
    cluster: Arc<Cluster>,
    queue: Queue,
    /// Held through a sync, so that two nodes are never given one volume at once. For each node, what its pods were last
    /// told of each attachment.
    told: tokio::sync::Mutex<BTreeMap<Key, BTreeSet<(String, String)>>>,
    /// The names of the CSI volumes. While there is none, a pod's change costs nothing.
    volumes: Mutex<BTreeSet<Key>>,
}

/// A volume that a node's pods need.
struct Need {
    id: VolumeId,
    volume: Value,
    pods: Vec<Value>,
}

pub(super) async fn run(cluster: Arc<Cluster>) {
    let (told, volumes) = Default::default();
    let this = Arc::new(Attachments { cluster, queue: Queue::new("attach the volumes of the node"), told, volumes });
    let Cluster { attachments, claims, csi_drivers, nodes, pods, volumes, .. } = &*this.cluster;
    volumes.on_change(&this, Attachments::see_volume);
    pods.on_change(&this, Attachments::see_pod);
    nodes.on_change(&this, Attachments::see_node);
    attachments.on_change(&this, Attachments::see_attachment);
    for cache in [claims, csi_drivers] {
        cache.on_change(&this, |this, _| this.add_all_nodes());
    }
    this.queue.work(&*this, &[attachments, claims, csi_drivers, nodes, pods, volumes]).await;
}

fn id_of(volume: &Value) -> Option<VolumeId> {
    let csi = &volume["spec"]["csi"];
    Some(VolumeId { driver: csi["driver"].as_str()?.into(), handle: csi["volumeHandle"].text().into() })
}

impl Attachments {
    fn has_volumes(&self) -> bool {
        !lock(&self.volumes).is_empty()
    }

    fn add_all_nodes(&self) {
        if self.has_volumes() {
            self.queue.add(&Key::all());
        }
    }

    fn see_volume(&self, change: Change) {
        match change.new.and_then(|new| id_of(&new.value())) {
            Some(_) => drop(lock(&self.volumes).insert(change.key().clone())),
            None => drop(lock(&self.volumes).remove(change.key())),
        }
        self.add_all_nodes();
    }

    fn see_node(&self, change: Change) {
        if self.has_volumes() {
            self.queue.add(change.key());
        }
    }

    fn see_pod(&self, change: Change) {
        let pod = if self.has_volumes() { change.object.value() } else { Value::Null };
        if !node_of(&pod).is_empty() && claims_of(&pod).next().is_some() {
            self.queue.add(&Key::global(node_of(&pod)));
        }
    }

    fn see_attachment(&self, change: Change) {
        self.queue.add(&Key::global(change.object.value()["spec"]["nodeName"].text()));
        if change.new.is_none() {
            self.add_all_nodes();
        }
    }

    /// By the name of the attachment.
    fn needs(&self, node: &str) -> BTreeMap<String, Need> {
        let Cluster { claims, csi_drivers, pods, volumes, .. } = &*self.cluster;
        let mut needs = BTreeMap::new();
        for pod in pods.all().iter().map(|pod| pod.value()).filter(|pod| node_of(pod) == node && !is_finished(pod)) {
            for claim in claims_of(&pod).filter_map(|(name, _)| claims.value(&Key::new(pod.namespace(), &name))) {
                let volume = volumes.value(&Key::global(claim["spec"]["volumeName"].text())).unwrap_or_default();
                let Some(id) = id_of(&volume).filter(|_| volume["spec"]["claimRef"]["uid"] == claim.uid()) else {
                    continue;
                };
                if csi_drivers.value(&Key::global(&id.driver)).is_none_or(|it| it["spec"]["attachRequired"] != false) {
                    let need = needs.entry(id.attachment(node)).or_insert(Need { id, volume, pods: Vec::new() });
                    need.pods.push(pod.clone());
                }
            }
        }
        needs
    }

    /// Every attachment that this controller could have made, with its volume.
    fn existing(&self) -> Vec<(Value, VolumeId)> {
        let Cluster { attachments, volumes, .. } = &*self.cluster;
        let with_id = |attachment: Value| {
            let spec = &attachment["spec"];
            let id = id_of(&volumes.value(&Key::global(spec["source"]["persistentVolumeName"].as_str()?))?)?;
            (id.attachment(spec["nodeName"].text()) == attachment.name()).then_some((attachment, id))
        };
        attachments.all().iter().filter_map(|attachment| with_id(attachment.value())).collect()
    }

    async fn show_attached(&self, node: &Value, names: BTreeSet<String>) -> Result<(), Error> {
        let shown = node["status"]["volumesAttached"].items().iter().map(|each| each["name"].text().to_owned());
        if node.is_null() || BTreeSet::from_iter(shown) == names {
            return Ok(());
        }
        let list = Vec::from_iter(names.iter().map(|name| json!({"name": name, "devicePath": ""})));
        self.cluster.nodes.merge(node, "/status", json!({"status": {"volumesAttached": list}})).await
    }
}

#[async_trait]
impl Controller for Attachments {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { attachments, nodes, pods, recorder, .. } = &*self.cluster;
        if *key == Key::all() {
            nodes.all().iter().for_each(|node| self.queue.add(&node.key));
            self.existing().iter().for_each(|(it, _)| self.queue.add(&Key::global(it["spec"]["nodeName"].text())));
            return Ok(Next::Rest);
        }
        let mut told = self.told.lock().await;
        let node = nodes.value(key).unwrap_or_default();
        let needs = if node.is_null() { BTreeMap::new() } else { self.needs(key.name()) };
        let (here, elsewhere): (Vec<_>, Vec<_>) =
            self.existing().into_iter().partition(|(attachment, _)| attachment["spec"]["nodeName"] == key.name());
        let is_off = node["spec"]["taints"].items().iter().any(|taint| taint["key"] == OUT_OF_SERVICE);
        let in_use = BTreeSet::from_iter(node["status"]["volumesInUse"].texts().filter(|_| !is_off));
        let (kept, spare): (Vec<_>, Vec<_>) = (here.iter().filter(|(attachment, _)| !attachment.is_deleting()))
            .partition(|(attachment, id)| needs.contains_key(attachment.name()) || in_use.contains(&*id.unique_name()));
        let attached = kept.iter().filter(|(attachment, _)| attachment["status"]["attached"] == true);
        self.show_attached(&node, attached.map(|(_, id)| id.unique_name()).collect()).await?;

        let spare = Vec::from_iter(spare.iter().filter_map(|(attachment, _)| attachments.get(&Key::of(attachment))));
        let mut writes = Vec::from_iter(spare.iter().map(|object| attachments.delete(object, Value::Null).boxed()));
        let (told_before, mut told_now) = (told.remove(key).unwrap_or_default(), BTreeSet::new());
        for (name, need) in &needs {
            let own = here.iter().map(|(attachment, _)| attachment).find(|attachment| attachment.name() == name);
            let is_taken = is_for_one_node(&need.volume) && elsewhere.iter().any(|(_, id)| *id == need.id);
            if own.is_none() && !is_taken {
                let source = json!({"persistentVolumeName": need.volume.name()});
                let spec = json!({"attacher": need.id.driver, "nodeName": key.name(), "source": source});
                writes.push(attachments.create(json!({"metadata": {"name": name}, "spec": spec})).boxed());
            }
            let Some((is_good, message)) = news(need.volume.name(), own, is_taken) else { continue };
            for pod in need.pods.iter().filter(|pod| told_now.insert((pod.uid().to_owned(), message.clone()))) {
                // A pod that is past its start has heard, if from an earlier process.
                if pod["status"]["phase"] == "Pending" && !told_before.contains(&(pod.uid().into(), message.clone())) {
                    let event = match is_good {
                        true => Event::normal(SOURCE, "SuccessfulAttachVolume", &message),
                        false => Event::warning(SOURCE, "FailedAttachVolume", &message),
                    };
                    recorder.record(&pods.resource, pod, event);
                }
            }
        }
        told.extend((!told_now.is_empty()).then(|| (key.clone(), told_now)));
        together(writes).await.map(|()| Next::Rest)
    }
}

fn is_for_one_node(volume: &Value) -> bool {
    !volume["spec"]["accessModes"].texts().any(|mode| mode.ends_with("Many"))
}

/// For the pods that need a volume: whether it is good news, and the words.
fn news(volume: &str, attachment: Option<&Value>, is_taken: bool) -> Option<(bool, String)> {
    let Some(Value::Object(status)) = attachment.filter(|it| !it.is_deleting()).map(|it| &it["status"]) else {
        let why = "Volume is already exclusively attached to one node and can't be attached to another";
        return is_taken.then(|| (false, format!("Multi-Attach error for volume {volume:?} {why}")));
    };
    if status.get("attached") == Some(&Value::Bool(true)) {
        return Some((true, format!("AttachVolume.Attach succeeded for volume {volume:?}")));
    }
    let error = status.get("attachError")?["message"].text();
    Some((false, format!("AttachVolume.Attach failed for volume {volume:?} : {error}")))
}
