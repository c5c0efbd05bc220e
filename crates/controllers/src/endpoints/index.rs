//! Finds a pod's Services and a Service's slices, without a look at all the others of a namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use minke_model::{Json, LabelSelector};
use serde_json::Value;

use crate::framework::{Key, Object};

#[derive(Default)]
pub(super) struct Index {
    /// Each with the label that it is filed under.
    selectors: BTreeMap<Key, (u64, LabelSelector)>,
    /// A hash of a namespace and of one label that a Service's pods all have, and that Service.
    by_label: BTreeSet<(u64, Key)>,
    /// A Service, and one of its slices.
    slices: BTreeSet<(Key, Key)>,
    hasher: RandomState,
}

impl Index {
    pub(super) fn set_selector(&mut self, service: &Key, labels: Option<&Value>) {
        if let Some((label, _)) = self.selectors.remove(service) {
            self.by_label.remove(&(label, service.clone()));
        }
        let Some(labels) = labels else { return };
        let hashes = labels.entries().map(|(key, value)| self.hash(service, key, value.text()));
        // One that no other Service is under, since those of one chart share some.
        if let Some(label) = hashes.min_by_key(|label| self.under(*label).next().is_some()) {
            self.by_label.insert((label, service.clone()));
            self.selectors.insert(service.clone(), (label, LabelSelector::of_labels(labels)));
        }
    }

    /// Those that have selectors.
    pub(super) fn services(&self) -> impl Iterator<Item = &Key> {
        self.selectors.keys()
    }

    pub(super) fn services_of<'a>(&'a self, pod: &'a Object) -> impl Iterator<Item = &'a Key> {
        let candidates = pod.labels().flat_map(|(key, value)| self.under(self.hash(&pod.key, key, value)));
        candidates.filter(|service| self.selectors.get(service).is_some_and(|(_, selector)| pod.matches(selector)))
    }

    pub(super) fn move_slice(&mut self, slice: &Key, from: Option<&Key>, to: Option<&Key>) {
        if let Some(service) = from {
            self.slices.remove(&(service.clone(), slice.clone()));
        }
        self.slices.extend(to.map(|service| (service.clone(), slice.clone())));
    }

    pub(super) fn slices_of(&self, service: &Key) -> Vec<Key> {
        let first = (service.clone(), Key::new(service.namespace(), ""));
        self.slices.range(first..).take_while(|(of, _)| of == service).map(|(_, slice)| slice.clone()).collect()
    }

    fn hash(&self, object: &Key, key: &str, value: &str) -> u64 {
        self.hasher.hash_one((object.namespace(), key, value))
    }

    fn under(&self, label: u64) -> impl Iterator<Item = &Key> {
        // No key with a namespace sorts before this one.
        let all = self.by_label.range((label, Key::all())..);
        all.take_while(move |(found, _)| *found == label).map(|(_, service)| service)
    }
}

#[test]
fn a_pod_has_the_services_of_its_namespace_whose_labels_it_has() {
    use serde_json::json;

    let mut index = Index::default();
    for (namespace, name, selector) in [
        ("0", "chart", json!({"chart": "c"})),
        ("0", "web", json!({"chart": "c", "part": "web"})),
        ("0", "twin", json!({"chart": "c", "part": "web"})),
        ("0", "db", json!({"chart": "c", "part": "db"})),
        ("other", "web", json!({"chart": "c"})),
    ] {
        index.set_selector(&Key::new(namespace, name), Some(&selector));
    }
    let pod = Object::whole(&json!({"metadata": {"namespace": "0", "labels": {"chart": "c", "part": "web"}}}));
    let found = |index: &Index| Vec::from_iter(BTreeSet::from_iter(index.services_of(&pod).map(Key::to_string)));
    assert_eq!(found(&index), ["0/chart", "0/twin", "0/web"]);
    index.set_selector(&Key::new("0", "chart"), None);
    index.set_selector(&Key::new("0", "twin"), Some(&json!({"part": "db"})));
    assert_eq!(found(&index), ["0/web"]);
}
