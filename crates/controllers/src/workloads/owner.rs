//! What all workloads have in common: what wakes one, what belongs to it, and how it reports.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use jiff::Timestamp;
use minke_client::Error;
use minke_model::{Json, LabelSelector};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::brake::Brake;
use super::number;
use crate::framework::{Cache, Change, Cluster, Event, Key, Object, Queue, found, lock, together};

/// One kind of workload.
pub(super) struct Workload {
    pub cluster: Arc<Cluster>,
    pub owners: Arc<Cache>,
    pub queue: Queue,
    /// Whom its events are from.
    source: &'static str,
    /// Of those whose pods have lately been refused or have failed.
    brakes: Mutex<BTreeMap<Key, Brake>>,
}

impl Workload {
    pub(super) fn new(
        cluster: &Arc<Cluster>,
        owners: &Arc<Cache>,
        source: &'static str,
        purpose: &'static str,
    ) -> Arc<Self> {
        let (cluster, owners) = (cluster.clone(), owners.clone());
        Arc::new(Self { cluster, owners, queue: Queue::new(purpose), source, brakes: Mutex::default() })
    }

    /// Has each woken by a change to itself, to what it controls, or to an orphan that it could adopt.
    pub(super) fn observe(self: &Arc<Self>, dependents: &[&Arc<Cache>]) {
        // Dependents come first: every owner that there is by then is queued anyway.
        dependents.iter().for_each(|cache| cache.on_change(self, Self::see_dependent));
        self.owners.on_change(self, |this, change| this.queue.add(change.key()));
    }

    fn see_dependent(&self, change: Change) {
        change.versions().for_each(|version| self.wake_controller_of(version));
        let Some(orphan) = change.new.filter(|new| new.controller().is_none() && !new.is_deleting()) else { return };
        if change.old.is_none_or(|old| old.controller().is_some() || !old.has_labels_of(orphan)) {
            let selects = |owner: &Object| self.selector(owner).as_ref().as_ref().is_some_and(|it| orphan.matches(it));
            self.owners.within(orphan.key.namespace(), selects).iter().for_each(|owner| self.queue.add(&owner.key));
        }
    }

    pub(super) fn wake_controller_of(&self, dependent: &Object) {
        if let Some(controller) = dependent.controller().filter(|it| it.kind == self.owners.resource.kind) {
            self.queue.add(&Key::new(dependent.key.namespace(), controller.name));
        }
    }

    /// None if it selects nothing.
    fn selector(&self, owner: &Object) -> Arc<Option<LabelSelector>> {
        let is_plain = self.owners.resource.kind == "ReplicationController";
        let read = if is_plain { LabelSelector::of_labels } else { LabelSelector::of };
        owner.digest(|owner| owner["spec"].get("selector").map(read))
    }

    /// None if it has gone.
    pub(super) fn owner(&self, key: &Key) -> Option<Owner<'_>> {
        let brake = lock(&self.brakes).remove(key);
        let object = self.owners.get(key)?;
        let value = object.value();
        let brake = Brake::resume(brake, value.uid(), number(&value["metadata"]["generation"]));
        Some(Owner { workload: self, cluster: &self.cluster, object, value, brake, began: Instant::now() })
    }
}

/// One workload, for the length of its turn.
pub(super) struct Owner<'a> {
    workload: &'a Workload,
    pub cluster: &'a Cluster,
    pub object: Arc<Object>,
    /// What the cache held of it when the turn began.
    pub value: Value,
    pub brake: Brake,
    pub began: Instant,
}

impl Drop for Owner<'_> {
    fn drop(&mut self) {
        if !self.brake.is_idle() {
            lock(&self.workload.brakes).insert(self.object.key.clone(), std::mem::take(&mut self.brake));
        }
    }
}

impl Owner<'_> {
    pub(super) fn key_of(&self, name: &str) -> Key {
        Key::new(self.object.key.namespace(), name)
    }

    /// What its dependents have among their `ownerReferences`.
    pub(super) fn reference(&self) -> Value {
        let resource = &self.workload.owners.resource;
        reference(&resource.api_version(), &resource.kind, &self.object)
    }

    /// The whole of it, if the server still has what this turn has gone by. So nothing is made or adopted for an owner
    /// that has been deleted or changed, however far the cache lags.
    pub(super) async fn confirm(&self) -> Result<Value, Error> {
        let is_same = |whole: &Value| {
            ["uid", "generation"].iter().all(|field| whole["metadata"][field] == self.value["metadata"][field])
        };
        let whole = self.workload.owners.read(&self.object.key).await?;
        whole.filter(|whole| is_same(whole) && !whole.is_deleting()).ok_or_else(|| conflict("it has just changed"))
    }

    /// Creates a dependent. One that would not be its own, as when a webhook changes its labels, counts as refused:
    /// it would be released and made again without end.
    pub(super) async fn make(&self, cache: &Cache, dependent: Value) -> Result<Object, Error> {
        let (selector, kind) = (self.workload.selector(&self.object), &cache.resource.kind);
        let Some(selector) = selector.as_ref().as_ref().filter(|it| it.matches(&dependent["metadata"]["labels"]))
        else {
            return Err(conflict(&format!("the selector asks about a label that the controller sets on each {kind}")));
        };
        let made = cache.create_held(dependent).await?;
        if made.matches(selector) && made.is_controlled_by(&self.object.uid) {
            return Ok(made);
        }
        cache.delete(&made, Value::Null).await?;
        Err(conflict(&format!("a webhook changes the labels or the owner of each {kind}, so that none is this one's")))
    }

    /// What it controls, in order of name.
    pub(super) fn dependents(&self, cache: &Cache) -> Vec<Arc<Object>> {
        cache.within(self.object.key.namespace(), |object| object.is_controlled_by(&self.object.uid))
    }

    /// The same, after adopting the orphans that it selects and that `fit`, and releasing those that no longer do.
    /// What is adopted gets the `finalizer`.
    pub(super) async fn claim(
        &self,
        cache: &Cache,
        fits: &(dyn Fn(&Object) -> bool + Sync),
        finalizer: Option<&str>,
    ) -> Result<Vec<Arc<Object>>, Error> {
        if cache.is_behind() {
            return Err(conflict("the watch has yet to show what was last written"));
        }
        let (selector, uid) = (self.workload.selector(&self.object), &*self.object.uid);
        let belongs = |object: &Object| selector.as_ref().as_ref().is_some_and(|it| object.matches(it)) && fits(object);
        let is_concerned = |object: &Object| {
            object.is_controlled_by(uid) || object.controller().is_none() && !object.is_deleting() && belongs(object)
        };
        let concerned = cache.within(self.object.key.namespace(), is_concerned);
        let misplaced = Vec::from_iter(concerned.iter().filter(|it| !it.is_controlled_by(uid) || !belongs(it)));
        if misplaced.is_empty() || self.object.is_deleting() {
            return Ok(concerned.into_iter().filter(|object| object.is_controlled_by(uid)).collect());
        }
        self.confirm().await?;
        let mut writes = Vec::new();
        for object in misplaced {
            let seen = object.value();
            let others = seen["metadata"]["ownerReferences"].items().iter().filter(|owner| owner["uid"] != uid);
            let mut metadata = json!({"ownerReferences": Vec::from_iter(others)});
            if !object.is_controlled_by(uid) {
                metadata.at("ownerReferences").push(self.reference());
                let held = seen["metadata"]["finalizers"].texts().filter(|each| Some(*each) != finalizer);
                metadata.put("finalizers", held.chain(finalizer).collect());
            }
            let patch = json!({"metadata": metadata});
            writes.push(async move { found(cache.merge(&seen, "", patch).await).map(drop) }.boxed());
        }
        together(writes).await?;
        Ok(self.dependents(cache))
    }

    /// Writes these fields of its status, if any has changed. Returns whether one had.
    pub(super) async fn report(&self, status: Value) -> Result<bool, Error> {
        self.report_with(json!({"status": status})).await
    }

    /// The same, for a patch that may also have annotations.
    pub(super) async fn report_with(&self, patch: Value) -> Result<bool, Error> {
        let is_news = changes(&patch, &self.value);
        if is_news {
            self.workload.owners.merge(&self.value, "/status", patch).await?;
        }
        Ok(is_news)
    }

    /// Counts one more name that was taken, which gives its template another hash.
    pub(super) async fn count_collision(&self) -> Result<(), Error> {
        let collisions = number(&self.value["status"]["collisionCount"]) + 1;
        self.report(json!({"collisionCount": collisions})).await.map(drop)
    }

    pub(super) fn tell(&self, reason: &'static str, message: &str) {
        self.record(Event::normal(self.workload.source, reason, message));
    }

    pub(super) fn warn(&self, reason: &'static str, message: &str) {
        self.record(Event::warning(self.workload.source, reason, message));
    }

    fn record(&self, event: Event) {
        self.cluster.recorder.record(&self.workload.owners.resource, &self.value, event);
    }
}

pub(super) fn reference(api_version: &str, kind: &str, owner: &Object) -> Value {
    json!({
        "apiVersion": api_version, "kind": kind, "name": owner.key.name(), "uid": &*owner.uid,
        "controller": true, "blockOwnerDeletion": true,
    })
}

/// For what the controller itself finds to stand in its way.
pub(super) fn conflict(message: &str) -> Error {
    Error::Refused { code: 409, message: message.into(), retry_after: Duration::ZERO }
}

pub(super) fn sooner(one: Option<Timestamp>, other: Option<Timestamp>) -> Option<Timestamp> {
    one.into_iter().chain(other).min()
}

/// Whether a merge patch would change anything. The server leaves out what is zero or empty.
pub(super) fn changes(patch: &Value, stored: &Value) -> bool {
    match patch {
        Value::Object(_) => patch.entries().any(|(name, field)| changes(field, &stored[name])),
        Value::Array(items) => {
            items.len() != stored.items().len() || items.iter().zip(stored.items()).any(|(new, old)| changes(new, old))
        }
        _ => patch != stored && !(stored.is_null() && (*patch == 0 || *patch == "")),
    }
}

#[test]
fn what_the_server_leaves_out_is_no_change() {
    let stored = json!({"ready": 2, "conditions": [{"type": "A"}], "since": "then"});
    let same = json!({"ready": 2, "failed": 0, "lists": {"a": []}, "conditions": [{"type": "A", "message": ""}]});
    assert!(!changes(&same, &stored));
    for patch in [json!({"ready": 0}), json!({"conditions": []}), json!({"since": null}), json!({"failed": 1})] {
        assert!(changes(&patch, &stored), "{patch}");
    }
}
