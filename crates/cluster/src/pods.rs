//! The pods that the API has bound to this node, as a source for it.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use minke_node::{Node, SOURCE_ANNOTATION};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use crate::api::{Change, Client, Watch, meta};
use crate::membership::NodeObject;
use crate::mirrors::{MIRROR_ANNOTATION, Mirrors};
use crate::reports::Reports;

pub(crate) const SEEN_ANNOTATION: &str = "kubernetes.io/config.seen";

pub(crate) struct Source<'a> {
    pub node: &'a Node,
    pub object: &'a NodeObject,
    pub reports: &'a Reports,
    pub mirrors: &'a Mirrors,
    /// When each was first seen, by uid. A pod stays here for as long as its object does, which is longer than the node
    /// has it: so a late version never brings it back.
    known: HashMap<String, String>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(node: &'a Node, object: &'a NodeObject, reports: &'a Reports, mirrors: &'a Mirrors) -> Self {
        Self { node, object, reports, mirrors, known: HashMap::new() }
    }

    pub(crate) async fn follow(mut self, client: Client, node_name: &str, is_read: &watch::Sender<bool>) {
        // Pods are admitted by its labels.
        self.object.is_known().await;
        let mut watch = Watch::of_some(client, "/api/v1/pods".into(), "spec.nodeName", node_name);
        loop {
            match watch.next().await {
                Change::Listed(pods) => {
                    self.replace_all(pods).await;
                    is_read.send_replace(true);
                }
                Change::Put(pod) => self.put(&pod).await,
                Change::Deleted(pod) if is_mirror(&pod) => self.mirrors.deleted(&pod),
                Change::Deleted(pod) => self.remove(meta(&pod, "uid")),
                Change::Failing(_) => {}
            }
        }
    }

    async fn replace_all(&mut self, pods: Vec<Value>) {
        let (mirrors, mut pods): (Vec<_>, Vec<_>) = pods.into_iter().partition(is_mirror);
        self.mirrors.listed(mirrors.iter().filter_map(typed).collect());
        let is_listed = |uid: &String| pods.iter().any(|pod| meta(pod, "uid") == uid);
        for uid in Vec::from_iter(self.known.keys().filter(|uid| !is_listed(uid)).cloned()) {
            self.remove(&uid);
        }
        // What runs already has the first claim on the node, and then the oldest.
        pods.sort_by_cached_key(|pod| {
            (pod["status"]["startTime"].is_null(), meta(pod, "creationTimestamp").to_owned())
        });
        for pod in &pods {
            self.put(pod).await;
        }
    }

    async fn put(&mut self, stored: &Value) {
        let Some(mut pod) = typed(stored) else { return };
        if is_mirror(stored) {
            return self.mirrors.put(pod);
        }
        let uid = meta(stored, "uid");
        let is_known = self.known.contains_key(uid);
        let seen = self.known.entry(uid.into()).or_insert_with(|| Timestamp::now().to_string());
        // Whatever its author wrote: a static pod has privileges.
        let stamps = [(SOURCE_ANNOTATION, "api"), (SEEN_ANNOTATION, seen)];
        pod.metadata.annotations.get_or_insert_default().extend(stamps.map(|(key, value)| (key.into(), value.into())));
        let (pod, statuses) = (Arc::new(pod), &self.reports.statuses);
        if !is_known {
            statuses.track(uid, stored["status"]["startTime"].is_null());
        }
        statuses.observe(uid, &pod);
        if is_known {
            return self.node.refresh(pod);
        }
        // The watch of the Node may be behind that of its pods.
        if !self.object.placement().suits(&pod) {
            self.object.read_anew().await;
        }
        self.node.set_placement(self.object.placement());
        let added = match &minke_schema::unknown_pod_fields(stored)[..] {
            [] => self.node.update(pod),
            fields => {
                let detail = format!("{}: not known to this node, which is of an older version", fields.join(", "));
                self.node.refuse(pod, "UnsupportedField", detail)
            }
        };
        if let Err(error) = added {
            tracing::error!("cannot run pod {}/{}: {error}", meta(stored, "namespace"), meta(stored, "name"));
        }
    }

    /// If the node still has the pod, this was a force delete.
    fn remove(&mut self, uid: &str) {
        self.known.remove(uid);
        self.reports.statuses.object_is_gone(uid, uid);
        self.node.remove(uid);
    }
}

fn is_mirror(pod: &Value) -> bool {
    pod["metadata"]["annotations"].get(MIRROR_ANNOTATION).is_some()
}

fn typed(pod: &Value) -> Option<Pod> {
    let garbled = |_| tracing::error!("pod {}/{} is not a well-formed Pod", meta(pod, "namespace"), meta(pod, "name"));
    Pod::deserialize(pod).map_err(garbled).ok()
}
