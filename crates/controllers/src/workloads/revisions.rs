//! The ControllerRevisions of a StatefulSet or a DaemonSet: one for each template that it has had.

use std::sync::Arc;

use futures_util::FutureExt;
use jiff::Timestamp;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};

use super::availability::Availability;
use super::owner::{Owner, conflict};
use super::pod::Pod;
use super::{count, number, suffixed};
use crate::framework::{Object, fingerprint, together};

/// On a pod, it tells which revision the pod is of.
pub(super) const LABEL: &str = "controller-revision-hash";

/// What a pod's label has of its revision.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    Name,
    Hash,
}

struct Revision {
    object: Arc<Object>,
    number: i64,
    /// Whether it has the owner's present template.
    is_latest: bool,
}

pub(super) struct History {
    mark: Mark,
    /// The oldest first. The last has the owner's present template.
    all: Vec<Revision>,
}

impl History {
    /// Adds the owner's template, or moves it to the end. None if that cannot be done in this turn.
    pub(super) async fn update(owner: &mut Owner<'_>, mark: Mark) -> Result<Option<Self>, Error> {
        let cache = &owner.cluster.revisions;
        let mut history = Self::of(&owner.value, mark, owner.claim(cache, &|_| true, None).await?);
        if !history.is_current() && !owner.object.is_deleting() && !owner.is_waiting() {
            let next = history.all.last().map_or(0, |last| last.number).saturating_add(1);
            match history.all.iter().rfind(|revision| revision.is_latest) {
                Some(earlier) => cache.merge(&earlier.object.value(), "", json!({"revision": next})).await?,
                None => {
                    let revision = revision(&owner.confirm().await?, owner.reference(), mark, next);
                    if cache.get(&owner.key_of(revision.name())).is_some() {
                        return owner.count_collision().await.map(|()| None);
                    }
                    match owner.make(cache, revision).await {
                        Ok(_) => owner.brake.forget_refusals(),
                        Err(error) => owner.note_refusal(&error.to_string()),
                    }
                }
            }
            history = Self::of(&owner.value, mark, owner.dependents(cache));
        }
        Ok(Some(history).filter(Self::is_current))
    }

    fn of(owner: &Value, mark: Mark, objects: Vec<Arc<Object>>) -> Self {
        let hash = fingerprint::hash(owner[fingerprint::FIELD].text(), number(&owner["status"]["collisionCount"]));
        let revision = |object: Arc<Object>| {
            let value = object.value();
            // Its data cannot change, so one that was made for this template and differs from it is a webhook's work.
            let is_latest = value[fingerprint::FIELD] == owner[fingerprint::FIELD]
                || object.label(mark.hash_label()) == Some(&hash);
            Revision { object, number: number(&value["revision"]), is_latest }
        };
        let mut all = Vec::from_iter(objects.into_iter().map(revision));
        all.sort_by_key(|revision| (revision.number, revision.is_latest));
        Self { mark, all }
    }

    fn is_current(&self) -> bool {
        self.all.last().is_some_and(|last| last.is_latest)
    }

    fn mark_of<'a>(&self, revision: &'a Revision) -> &'a str {
        let name = revision.object.key.name();
        if self.mark == Mark::Hash { revision.object.label(LABEL).unwrap_or(name) } else { name }
    }

    /// The label of a pod that is made from the present template.
    pub(super) fn latest(&self) -> &str {
        self.all.last().map_or("", |last| self.mark_of(last))
    }

    pub(super) fn has(&self, mark: &str) -> bool {
        self.all.iter().any(|revision| self.mark_of(revision) == mark)
    }

    /// Whether the pod is of the present template, of which there can be several revisions.
    pub(super) fn is_latest(&self, pod: &Pod) -> bool {
        self.all.iter().any(|revision| revision.is_latest && pod.object.label(LABEL) == Some(self.mark_of(revision)))
    }

    pub(super) fn availability(&self, owner: &Value, pods: &[Pod]) -> Availability {
        Availability::of(owner, pods.iter().filter(|pod| self.is_latest(pod)), Timestamp::now())
    }

    /// The oldest of those that are not in use, beyond `revisionHistoryLimit`.
    fn expired(&self, owner: &Value, pods: &[Pod], current: &str) -> Vec<&Object> {
        let limit = count(owner["spec"]["revisionHistoryLimit"].as_i64().filter(|it| *it >= 0).unwrap_or(i64::MAX));
        if self.all.len() <= limit {
            return Vec::new();
        }
        let is_used = |mark| {
            [self.latest(), current].contains(&mark) || pods.iter().any(|pod| pod.object.label(LABEL) == Some(mark))
        };
        let mut unused = Vec::from_iter(self.all.iter().filter(|it| !is_used(self.mark_of(it))).map(|it| &*it.object));
        unused.truncate(unused.len().saturating_sub(limit));
        unused
    }

    /// `current` is kept even if no pod is of it.
    pub(super) async fn trim(&self, owner: &Owner<'_>, pods: &[Pod], current: &str) -> Result<(), Error> {
        let mut writes = Vec::new();
        for revision in self.expired(&owner.value, pods, current).into_iter().filter(|_| !owner.object.is_deleting()) {
            writes.push(owner.cluster.revisions.delete(revision, Value::Null).boxed());
        }
        together(writes).await
    }
}

impl Mark {
    /// The label of a revision that has its hash.
    fn hash_label(self) -> &'static str {
        if self == Self::Hash { LABEL } else { "controller.kubernetes.io/hash" }
    }
}

/// Its `data` is the patch with which kubectl rolls back.
fn revision(owner: &Value, reference: Value, mark: Mark, number: i64) -> Value {
    let hash = fingerprint::hash(&fingerprint::of(owner), super::number(&owner["status"]["collisionCount"]));
    let name = suffixed(owner.name(), &hash, if mark == Mark::Name { 63 } else { 253 });
    let mut template = owner["spec"]["template"].clone();
    let mut metadata = json!({
        "namespace": owner.namespace(), "name": name, "labels": template["metadata"]["labels"],
        "annotations": owner["metadata"]["annotations"], "ownerReferences": [reference],
    });
    metadata.at("labels").put(mark.hash_label(), hash.into());
    template.put("$patch", "replace".into());
    json!({"metadata": metadata, "revision": number, "data": {"spec": {"template": template}}})
}

pub(super) async fn template_of(owner: &Owner<'_>, name: &str) -> Result<Value, Error> {
    let revision = owner.cluster.revisions.read(&owner.key_of(name)).await?;
    Ok(revision.ok_or_else(|| conflict("its revision has gone"))?.at("data").at("spec").remove("template"))
}

#[test]
fn revisions_that_are_in_use_do_not_expire_nor_count_against_the_limit() {
    let revision = |(name, number): (&str, i64)| {
        Object::whole(&json!({"metadata": {"name": name}, "revision": number, "fingerprint": name}))
    };
    let owner = json!({"fingerprint": "f", "spec": {"revisionHistoryLimit": 1}});
    let all = ["a", "b", "c", "d", "e", "f"].into_iter().zip(1..).map(revision).collect();
    let (history, pods) = (History::of(&owner, Mark::Name, all), super::samples::pods("p revision=a, q revision=f"));
    assert_eq!(Vec::from_iter(history.expired(&owner, &pods, "c").iter().map(|it| it.key.name())), ["b", "d"]);
    assert_eq!((history.latest(), history.is_latest(&pods[0]), history.is_latest(&pods[1])), ("f", false, true));
}
