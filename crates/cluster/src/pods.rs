//! The pods that the API has bound to this node, as a source for it.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use minke_model::pod::is_mirror;
use minke_node::{Node, SEEN_ANNOTATION, SOURCE_ANNOTATION, UNSUPPORTED_FIELD};
use minke_schema::unknown_pod_fields;
use serde_json::Value;
use tokio::sync::watch;

use crate::api::{Change, Client, Watch, is_final, meta};
use crate::checkpoint::{Inherited, mark_force_deleted};
use crate::membership::NodeObject;
use crate::mirrors::{Mirrors, name_of};
use crate::reports::Reports;

pub(crate) struct Source<'a> {
    pub node: &'a Node,
    pub object: &'a NodeObject,
    pub reports: &'a Reports,
    pub mirrors: &'a Mirrors,
    /// When each was first seen, by uid. A pod stays here for as long as its object does, which is longer than the node
    /// has it: so a late version never brings it back.
    known: HashMap<String, String>,
    /// What the checkpoint has of pods that are not known yet, until the API has been read.
    inherited: HashMap<String, Inherited>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(node: &'a Node, object: &'a NodeObject, reports: &'a Reports, mirrors: &'a Mirrors) -> Self {
        Self { node, object, reports, mirrors, known: HashMap::new(), inherited: reports.kept.inherited() }
    }

    pub(crate) async fn follow(mut self, client: Client, node_name: &str, is_read: &watch::Sender<bool>) {
        let mut watch = Watch::of_some(client, "/api/v1/pods".into(), "spec.nodeName", node_name);
        loop {
            let is_first = !*is_read.borrow();
            match watch.next_or_meanwhile(is_first.then_some(|| self.take_up_inherited())).await {
                Change::Listed(pods) => {
                    self.replace_all(pods).await;
                    is_read.send_replace(true);
                }
                Change::Put(pod) => self.put(pod).await,
                Change::Deleted(pod) if is_mirror(&pod) => self.mirrors.deleted(&pod),
                Change::Deleted(pod) => self.remove(meta(&pod, "uid")),
                Change::Failing(_) => {}
            }
        }
    }

    /// Only those that the runtime still has. Any other waits for the API, which may no longer want it.
    fn take_up_inherited(&mut self) {
        let found = self.inherited.iter().filter(|(uid, _)| self.node.has_found(uid));
        let pods: Vec<_> = found.map(|(_, saved)| saved.pod.clone()).collect();
        if !pods.is_empty() {
            tracing::info!("the API has not answered yet, so {} pods go on as they were last read", pods.len());
        }
        pods.into_iter().for_each(|pod| self.add(pod, &[]));
    }

    async fn replace_all(&mut self, pods: Vec<Value>) {
        let (mirrors, mut pods): (Vec<_>, Vec<_>) = pods.into_iter().partition(is_mirror);
        self.mirrors.listed(mirrors.into_iter().filter_map(typed).collect());
        let is_listed = |uid: &String| pods.iter().any(|pod| meta(pod, "uid") == uid);
        for uid in Vec::from_iter(self.known.keys().filter(|uid| !is_listed(uid)).cloned()) {
            self.remove(&uid);
        }
        // What runs already has the first claim on the node, and then the oldest.
        pods.sort_by_cached_key(|pod| {
            (pod["status"]["startTime"].is_null(), meta(pod, "creationTimestamp").to_owned())
        });
        for pod in pods {
            self.reports.statuses.forget_version(meta(&pod, "uid"));
            self.put(pod).await;
        }
        // Deleted by force while no node ran. Their own specs say more of how to stop them than the runtime can.
        for (uid, mut saved) in std::mem::take(&mut self.inherited) {
            if self.node.has_found(&uid) {
                mark_force_deleted(&mut saved.pod);
                self.add(saved.pod, &[]);
                self.remove(&uid);
            }
        }
        self.reports.kept.discard_the_rest();
    }

    async fn put(&mut self, stored: Value) {
        if is_mirror(&stored) {
            return typed(stored).into_iter().for_each(|mirror| self.mirrors.put(mirror));
        }
        let uid = &meta(&stored, "uid").to_owned();
        // A field that the API has gained since a pod was accepted does not end it, with or without a restart.
        let is_accepted = self.known.contains_key(uid) || self.inherited.contains_key(uid);
        let unknown = if is_accepted { Vec::new() } else { unknown_pod_fields(&stored) };
        let Some(pod) = typed(stored) else { return };
        if let Some(seen) = self.known.get(uid) {
            let pod = stamped(pod, seen);
            self.reports.statuses.observe(uid, &pod);
            self.node.refresh(pod.clone());
            return self.reports.kept.update(uid, pod);
        }
        // A pod that has run here keeps its place. A new one is admitted by the Node's labels.
        if is_new(&pod) && !self.node.has_found(uid) {
            self.object.is_known().await;
            // The watch of the Node may be behind that of its pods.
            if !self.object.placement().suits(&pod) {
                self.object.read_anew().await;
            }
            self.node.set_placement(self.object.placement());
        }
        self.add(pod, &unknown);
    }

    fn add(&mut self, pod: Pod, unknown_fields: &[String]) {
        let (uid, Reports { statuses, kept, .. }) = (pod.metadata.uid.clone().unwrap_or_default(), self.reports);
        let (earlier, final_status) = self.inherited.remove(&uid).map(|it| (it.pod, it.final_status)).unzip();
        let seen = earlier.and_then(|earlier| earlier.metadata.annotations?.remove(SEEN_ANNOTATION));
        let seen = seen.unwrap_or_else(|| Timestamp::now().to_string());
        let pod = stamped(pod, &seen);
        self.known.insert(uid.clone(), seen);
        statuses.track(&uid, is_new(&pod));
        statuses.observe(&uid, &pod);
        let added = if unknown_fields.is_empty() {
            let final_status = final_status.flatten().filter(|_| !is_final(pod.status.as_ref()));
            kept.add(&uid, pod.clone(), final_status.clone());
            let ended = final_status.map(|status| Arc::new(Pod { status: Some(*status), ..Pod::clone(&pod) }));
            self.node.update(ended.unwrap_or_else(|| pod.clone()))
        } else {
            // It is not kept: a copy would lack those fields, and so be run.
            let detail = format!("{}: not known to this node, which is of an older version", unknown_fields.join(", "));
            self.node.refuse(pod.clone(), UNSUPPORTED_FIELD, detail)
        };
        if let Err(error) = added {
            let (namespace, name) = name_of(&pod);
            tracing::error!("cannot run pod {namespace}/{name}: {error}");
            kept.has_left_the_node(&uid);
        }
        kept.update(&uid, pod);
    }

    /// If the node still has the pod, this was a force delete.
    fn remove(&mut self, uid: &str) {
        self.known.remove(uid);
        self.reports.statuses.object_is_gone(uid, uid);
        self.node.remove(uid);
        self.reports.kept.object_is_gone(uid);
    }
}

/// Whatever its author wrote: a static pod has privileges.
fn stamped(mut pod: Pod, seen: &str) -> Arc<Pod> {
    let stamps = [(SOURCE_ANNOTATION, "api"), (SEEN_ANNOTATION, seen)];
    pod.metadata.annotations.get_or_insert_default().extend(stamps.map(|(key, value)| (key.into(), value.into())));
    Arc::new(pod)
}

/// Only a node sets the start time.
fn is_new(pod: &Pod) -> bool {
    pod.status.as_ref().is_none_or(|status| status.start_time.is_none())
}

fn typed(pod: Value) -> Option<Pod> {
    let name = format!("{}/{}", meta(&pod, "namespace"), meta(&pod, "name"));
    serde_json::from_value(pod).map_err(|_| tracing::error!("pod {name} is not a well-formed Pod")).ok()
}
