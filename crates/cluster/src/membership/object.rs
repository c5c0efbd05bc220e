//! The newest version of the node's own object.

use std::sync::Arc;

use minke_node::{Placement, Severity};
use minke_schema::Resources;
use serde_json::{Value, from_value, json};
use tokio::sync::watch;

use super::initial_placement;
use crate::Config;
use crate::api::{Change, Client, Watch, escaped, is_older, meta};
use crate::reports::Reports;

pub(crate) struct NodeObject {
    client: Client,
    /// What holds while there is no object.
    initial: Placement,
    /// None until the API has answered, and null if there is no such Node.
    pub(super) newest: watch::Sender<Option<Arc<Value>>>,
}

impl NodeObject {
    pub(crate) fn new(config: &Config, client: Client) -> Self {
        Self { client, initial: initial_placement(config), newest: watch::Sender::default() }
    }

    pub(super) fn path(&self) -> String {
        format!("/api/v1/nodes/{}", escaped(&self.initial.name))
    }

    pub(crate) async fn follow(&self, reports: &Reports, pod_cidrs: &watch::Sender<Vec<String>>) {
        let name = &self.initial.name;
        let mut watch = Watch::of_some(self.client.clone(), "/api/v1/nodes".into(), "metadata.name", name);
        let mut was_cordoned = false;
        loop {
            let node = match watch.next().await {
                Change::Listed(mut found) => found.pop().unwrap_or_default(),
                Change::Put(node) => node,
                Change::Deleted(_) => {
                    tracing::warn!("the Node {name} has been deleted; restart minke to register it again");
                    Value::Null
                }
                Change::Failing(_) => continue,
            };
            let is_cordoned = node["spec"]["unschedulable"] == true;
            if std::mem::replace(&mut was_cordoned, is_cordoned) != is_cordoned {
                let reason = if is_cordoned { "NodeNotSchedulable" } else { "NodeSchedulable" };
                reports.about_the_node(Severity::Normal, reason, format!("Node {name} status is now: {reason}"));
            }
            let ranges = from_value::<Vec<String>>(node["spec"]["podCIDRs"].clone()).unwrap_or_default();
            pod_cidrs.send_if_modified(|known| !ranges.is_empty() && std::mem::replace(known, ranges) != *known);
            self.see(node);
        }
    }

    /// Takes a version from any answer, unless a newer one has been seen.
    pub(super) fn see(&self, node: Value) {
        self.newest.send_if_modified(|known| {
            let is_old = |known: &Arc<Value>| is_older(meta(&node, "resourceVersion"), meta(known, "resourceVersion"));
            let is_news = !known.as_ref().is_some_and(is_old);
            if is_news {
                *known = Some(Arc::new(node));
            }
            is_news
        });
    }

    pub(crate) async fn read_anew(&self) {
        self.client.get(&self.path()).await.into_iter().for_each(|node| self.see(node));
    }

    pub(crate) async fn is_known(&self) {
        let _ = self.newest.subscribe().wait_for(Option::is_some).await;
    }

    /// Waits until there is one.
    pub(super) async fn existing(&self) -> Arc<Value> {
        let mut newest = self.newest.subscribe();
        let found = newest.wait_for(|node| node.as_ref().is_some_and(|node| !node.is_null())).await;
        found.ok().and_then(|node| node.clone()).unwrap_or_default()
    }

    /// For the `ownerReferences` of what should go when the Node does.
    pub(crate) async fn reference(&self) -> Value {
        json!({"apiVersion": "v1", "kind": "Node", "name": self.initial.name, "uid": meta(&*self.existing().await, "uid")})
    }

    pub(crate) fn placement(&self) -> Placement {
        let Some(node) = self.newest.borrow().clone().filter(|node| !node.is_null()) else {
            return self.initial.clone();
        };
        let capacity = Resources::of(&node["status"]["capacity"]);
        let further = capacity.iter().filter(|(name, _)| name.contains('/'));
        Placement {
            name: self.initial.name.clone(),
            labels: from_value(node["metadata"]["labels"].clone()).unwrap_or_default(),
            taints: from_value(node["spec"]["taints"].clone()).unwrap_or_default(),
            capacity: further.map(|(name, amount)| (name.into(), amount.value())).collect(),
        }
    }
}
