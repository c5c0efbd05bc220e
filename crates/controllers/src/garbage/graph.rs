//! Who owns whom, and what follows from that. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use minke_model::Json;
use serde_json::Value;

use super::{FOREGROUND, ORPHAN, has_finalizer, is_held_by, references};
use crate::framework::Object;

/// By uid, the objects that have owners or are being deleted. `P` says where each is served.
pub(super) struct Graph<P> {
    objects: BTreeMap<Box<str>, (P, Arc<Object>)>,
    owners: BTreeMap<Box<str>, Owner>,
}

#[derive(Default)]
struct Owner {
    dependents: BTreeSet<Box<str>>,
    /// Its deletion has been seen, which is all that can be known once its kind is no longer served.
    is_gone: bool,
}

impl<P> Default for Graph<P> {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), owners: BTreeMap::new() }
    }
}

impl<P> Graph<P> {
    pub(super) fn get(&self, uid: &str) -> Option<&(P, Arc<Object>)> {
        self.objects.get(uid)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &(P, Arc<Object>)> {
        self.objects.values()
    }

    pub(super) fn dependents(&self, uid: &str) -> impl Iterator<Item = &str> {
        self.owners.get(uid).into_iter().flat_map(|owner| &owner.dependents).map(|uid| &**uid)
    }

    pub(super) fn is_gone(&self, uid: &str) -> bool {
        self.owners.get(uid).is_some_and(|owner| owner.is_gone)
    }

    pub(super) fn mark_gone(&mut self, uid: &str) {
        self.owners.get_mut(uid).into_iter().for_each(|owner| owner.is_gone = true);
    }

    /// Puts in a new version of an object, or with None takes it out.
    pub(super) fn set(&mut self, uid: &str, new: Option<(P, Arc<Object>)>) {
        let new = new.filter(|(_, new)| !new.owners.is_empty() || new.is_deleting());
        let owners = BTreeSet::from_iter(new.iter().flat_map(|(_, new)| &new.owners));
        let old = self.objects.remove(uid);
        for name in old.iter().flat_map(|(_, old)| &old.owners).filter(|name| !owners.contains(name)) {
            let Some(owner) = self.owners.get_mut(name) else { continue };
            owner.dependents.remove(uid);
            if owner.dependents.is_empty() {
                self.owners.remove(name);
            }
        }
        for name in owners {
            self.owners.entry(name.clone()).or_default().dependents.insert(uid.into());
        }
        self.objects.extend(new.map(|new| (uid.into(), new)));
    }

    /// Whether an owner that is deleted in the foreground has a dependent left to wait for.
    pub(super) fn is_blocked(&self, owner: &Object) -> bool {
        let waiting = self.waiting_for(owner);
        let others = self.dependents(&owner.uid).filter(|uid| !waiting.contains(uid));
        // A reference from another namespace is void.
        let is_near = |dependent: &Object| ["", dependent.key.namespace()].contains(&owner.key.namespace());
        let blocks = |reference: &Value| reference["uid"] == *owner.uid && reference["blockOwnerDeletion"] == true;
        others.filter_map(|uid| self.get(uid)).any(|(_, it)| is_near(it) && references(&it.value()).iter().any(blocks))
    }

    /// The object, and the owners above it that wait for it to go. To wait for one of those would be to wait for ever.
    fn waiting_for<'a>(&'a self, object: &'a Object) -> BTreeSet<&'a str> {
        let (mut all, mut unvisited) = (BTreeSet::from([&*object.uid]), vec![object]);
        while let Some(object) = unvisited.pop() {
            for (_, owner) in object.owners.iter().filter_map(|uid| self.get(uid)) {
                if is_held_by(&owner.value(), FOREGROUND) && all.insert(&owner.uid) {
                    unvisited.push(owner);
                }
            }
        }
        all
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// Or not known to be otherwise.
    Present,
    /// It waits for its dependents to go.
    Waiting,
    Gone,
}

impl Standing {
    /// Of the owner that `reference` names. `found` is what has that name.
    pub(super) fn of(reference: &Value, found: Option<&Value>) -> Self {
        match found.filter(|found| reference["uid"] == found.uid()) {
            Some(owner) if is_held_by(owner, FOREGROUND) => Self::Waiting,
            Some(_) => Self::Present,
            None => Self::Gone,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Keep,
    /// Keep it, without the references to owners that are not present.
    Disown,
    /// With this propagation policy.
    Delete(&'static str),
}

pub(super) fn verdict(object: &Value, owners: &[Standing], has_dependents: bool) -> Verdict {
    match owners {
        _ if owners.iter().all(|owner| *owner == Standing::Present) => Verdict::Keep,
        _ if owners.contains(&Standing::Present) => Verdict::Disown,
        _ if owners.contains(&Standing::Waiting) && has_dependents => Verdict::Delete("Foreground"),
        _ if has_finalizer(object, ORPHAN) => Verdict::Delete("Orphan"),
        _ if has_finalizer(object, FOREGROUND) => Verdict::Delete("Foreground"),
        _ => Verdict::Delete("Background"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Standing::*;
    use super::*;

    #[test]
    fn an_object_lives_as_long_as_one_of_its_owners() {
        let (plain, orphaning) = (json!({}), json!({"metadata": {"finalizers": [ORPHAN]}}));
        assert_eq!(verdict(&plain, &[], false), Verdict::Keep);
        assert_eq!(verdict(&plain, &[Present], false), Verdict::Keep);
        assert_eq!(verdict(&plain, &[Gone, Present, Waiting], true), Verdict::Disown);
        assert_eq!(verdict(&plain, &[Gone], true), Verdict::Delete("Background"));
        assert_eq!(verdict(&plain, &[Waiting], false), Verdict::Delete("Background"));
        assert_eq!(verdict(&plain, &[Gone, Waiting], true), Verdict::Delete("Foreground"));
        assert_eq!(verdict(&orphaning, &[Gone], true), Verdict::Delete("Orphan"));
        assert_eq!(Standing::of(&json!({"uid": "a"}), Some(&json!({"metadata": {"uid": "b"}}))), Gone);
    }

    /// One whose name is in capitals waits for its dependents. It blocks the owners that are listed.
    fn put(graph: &mut Graph<()>, namespace: &str, uid: &str, owners: &[&str], blocks: bool) -> Arc<Object> {
        let owners = Vec::from_iter(owners.iter().map(|uid| json!({"uid": uid, "blockOwnerDeletion": blocks})));
        let mut metadata =
            json!({"namespace": namespace, "uid": uid, "ownerReferences": owners, "finalizers": [FOREGROUND]});
        metadata.put("deletionTimestamp", (uid.to_uppercase() == uid).then_some("2000-01-01T00:00:00Z").into());
        let object = Object::whole(&json!({"metadata": metadata}));
        graph.set(uid, Some(((), object.clone())));
        object
    }

    #[test]
    fn an_owner_waits_for_blocking_dependents_but_not_for_itself() {
        let mut graph = Graph::default();
        let top = put(&mut graph, "n", "A", &["A", "b", "C"], true);
        put(&mut graph, "n", "loose", &["A"], false);
        put(&mut graph, "other", "far", &["A"], true);
        assert!(!graph.is_blocked(&top));
        put(&mut graph, "n", "b", &["A"], true);
        assert!(graph.is_blocked(&top));
        graph.set("b", None);
        let last = put(&mut graph, "n", "C", &["A"], true);
        assert!(!graph.is_blocked(&last));
        ["A", "loose", "far", "C"].into_iter().for_each(|uid| graph.set(uid, None));
        assert!(graph.objects.is_empty() && graph.owners.is_empty());
    }
}
