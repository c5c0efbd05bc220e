//! Tells the cluster of the node's CSI drivers: in its CSINode, and in the Node's labels and an annotation.
//!
//! A driver that an earlier process listed stays until it is seen to leave, so a restart takes none away.

use std::collections::BTreeMap;
use std::sync::Arc;

use minke_csi::Registered;
use minke_csi::protocol::NodeInfo;
use minke_model::Json;
use minke_node::Severity;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::NodeObject;
use crate::api::{Backoff, Client, Error, escaped, meta};
use crate::objects::MIGRATED;
use crate::reports::Reports;

const COLLECTION: &str = "/apis/storage.k8s.io/v1/csinodes";
const MIGRATED_ANNOTATION: &str = "storage.alpha.kubernetes.io/migrated-plugins";
const IDS_ANNOTATION: &str = "csi.volume.kubernetes.io/nodeid";

/// `None` for one that has left.
type Infos = BTreeMap<String, Option<NodeInfo>>;

struct Herald<'a> {
    client: &'a Client,
    object: &'a NodeObject,
    reports: &'a Reports,
}

pub(crate) async fn keep_csi_node(
    client: &Client,
    object: &NodeObject,
    reports: &Reports,
    mut drivers: watch::Receiver<Registered>,
) {
    let (herald, mut backoff) = (Herald { client, object, reports }, Backoff::default());
    let (mut newest, mut told) = (object.newest.subscribe(), Infos::new());
    loop {
        let owner = object.reference().await;
        let infos = infos(&drivers.borrow_and_update());
        if let Err(error) = herald.tell_all(&owner, infos, &mut told).await {
            if backoff.has_just_lasted() {
                tracing::warn!("cannot update the CSINode, and will go on trying: {error}");
            }
            backoff.wait_after(&error).await;
            continue;
        }
        backoff = Backoff::default();
        let is_another = |node: &Option<Arc<Value>>| node.as_ref().is_some_and(|node| node.uid() != owner["uid"]);
        tokio::select! {
            Ok(()) = drivers.changed() => {}
            true = async { newest.wait_for(is_another).await.is_ok() } => told.clear(),
            else => return,
        }
    }
}

impl Herald<'_> {
    async fn tell_all(&self, owner: &Value, infos: Infos, told: &mut Infos) -> Result<(), Error> {
        let mut csi_node = self.own_csi_node(owner).await?;
        // One by one, so that what is refused of one driver holds back no other.
        for (name, info) in infos {
            let is_listed = csi_node["spec"]["drivers"].items().iter().any(|listed| listed["name"] == name);
            if told.get(&name) == Some(&info) && is_listed == info.is_some() {
                continue;
            }
            self.mark_node(&name, info.as_ref()).await?;
            match self.list(&mut csi_node, &name, info.as_ref()).await {
                Err(error) if error.code() == Some(422) => self.warn(&name, &error.to_string()),
                outcome => outcome?,
            }
            told.insert(name, info);
        }
        Ok(())
    }

    /// One that belongs to an earlier Node of the name is about to be collected, so it is made anew.
    async fn own_csi_node(&self, owner: &Value) -> Result<Value, Error> {
        let (name, migrated) = (owner["name"].text(), MIGRATED.map(|(_, plugin, _)| plugin).join(","));
        let (path, annotations) = (path(name), json!({MIGRATED_ANNOTATION: migrated}));
        match self.client.get(&path).await {
            Ok(found) if !found["metadata"]["ownerReferences"].items().iter().any(|it| it["uid"] == owner["uid"]) => {
                self.client.delete(&path, &json!({"preconditions": {"uid": found.uid()}})).await?;
            }
            Ok(found) if found["metadata"]["annotations"][MIGRATED_ANNOTATION] == migrated => return Ok(found),
            Ok(_) => return self.client.merge(&path, &json!({"metadata": {"annotations": annotations}})).await,
            Err(error) if error.code() == Some(404) => {}
            Err(error) => return Err(error),
        }
        let metadata = json!({"name": name, "annotations": annotations, "ownerReferences": [owner]});
        let new = json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": metadata, "spec": {"drivers": null}});
        self.client.post(COLLECTION, &new).await
    }

    async fn list(&self, csi_node: &mut Value, name: &str, info: Option<&NodeInfo>) -> Result<(), Error> {
        let wanted = info.map(|info| entry(name, info));
        let all = csi_node["spec"]["drivers"].items().iter().cloned();
        let (own, mut others): (Vec<_>, Vec<_>) = all.partition(|listed| listed["name"] == name);
        if own.first().map(essence) == wanted.as_ref().map(essence) {
            return Ok(());
        }
        // An entry cannot be changed, only removed and added.
        if !own.is_empty() {
            self.write(csi_node, &others).await?;
        }
        if let Some(wanted) = wanted {
            others.push(wanted);
            self.write(csi_node, &others).await?;
        }
        Ok(())
    }

    async fn write(&self, csi_node: &mut Value, drivers: &[Value]) -> Result<(), Error> {
        let patch =
            json!({"metadata": {"resourceVersion": meta(csi_node, "resourceVersion")}, "spec": {"drivers": drivers}});
        *csi_node = self.client.merge(&path(csi_node.name()), &patch).await?;
        Ok(())
    }

    /// Labels stay when a driver leaves: volumes are bound by them, and another driver may have the same.
    async fn mark_node(&self, name: &str, info: Option<&NodeInfo>) -> Result<(), Error> {
        let node = self.object.existing().await;
        let (metadata, mut labels) = (&node["metadata"], BTreeMap::new());
        let stored = serde_json::from_str::<Value>(metadata["annotations"][IDS_ANNOTATION].text()).unwrap_or_default();
        let before: BTreeMap<_, _> = stored.entries().map(|(driver, id)| (driver, id.text())).collect();
        let mut ids = before.clone();
        ids.remove(name);
        ids.extend(info.map(|info| (name, &*info.node_id)));
        for (key, value) in info.iter().filter_map(|info| info.topology.as_ref()).flat_map(|all| &all.segments) {
            match metadata["labels"][key].as_str() {
                None => drop(labels.insert(key, value)),
                Some(own) if own == value => {}
                Some(own) => self.warn(name, &format!("it gives {key} as {value:?}, and the Node's label is {own:?}")),
            }
        }
        let annotation = json!({IDS_ANNOTATION: (!ids.is_empty()).then(|| json!(ids).to_string())});
        let changes = [("annotations", annotation, ids != before), ("labels", json!(labels), !labels.is_empty())];
        for (part, change, _) in changes.into_iter().filter(|(.., is_needed)| *is_needed) {
            match self.client.merge(&self.object.path(), &json!({"metadata": {part: change}})).await {
                Err(error) if matches!(error.code(), Some(403 | 422)) => self.warn(name, &error.to_string()),
                outcome => self.object.see(outcome?),
            }
        }
        Ok(())
    }

    fn warn(&self, driver: &str, why: &str) {
        let message = format!("the cluster is not told all that the CSI driver {driver} says of this node: {why}");
        self.reports.about_the_node(Severity::Warning, "FailedPluginRegistration", message);
    }
}

fn infos(drivers: &Registered) -> Infos {
    drivers.iter().map(|(name, all)| (name.clone(), all.last().map(|driver| driver.info.clone()))).collect()
}

fn path(name: &str) -> String {
    format!("{COLLECTION}/{}", escaped(name))
}

fn entry(name: &str, info: &NodeInfo) -> Value {
    let keys = Vec::from_iter(info.topology.iter().flat_map(|topology| topology.segments.keys()));
    let limit = (info.max_volumes > 0).then(|| json!({"count": info.max_volumes.min(i32::MAX.into())}));
    let mut entry = json!({"name": name, "nodeID": info.node_id, "topologyKeys": keys});
    limit.into_iter().for_each(|limit| entry["allocatable"] = limit);
    entry
}

fn essence(entry: &Value) -> (&Value, &[Value], &Value) {
    (&entry["nodeID"], entry["topologyKeys"].items(), &entry["allocatable"]["count"])
}
