//! An object as a cache holds it: only the fields that some controller reads, and those as text.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};

use minke_model::{Json, LabelSelector};
use serde_json::Value;

use super::fingerprint;

/// It is as large as the rest of its object, and no controller reads it.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A namespace, which may be empty, and a name. Those of one namespace sort together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(Arc<str>);

impl Key {
    pub(crate) fn new(namespace: &str, name: &str) -> Self {
        Self(format!("{namespace}/{name}").into())
    }

    pub(crate) fn global(name: &str) -> Self {
        Self::new("", name)
    }

    /// For work that is about no one object.
    pub(crate) fn all() -> Self {
        Self::new("", "")
    }

    pub(crate) fn of(object: &Value) -> Self {
        Self::new(object.namespace(), object.name())
    }

    pub(crate) fn namespace(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().0
    }

    pub(crate) fn name(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().1
    }

    /// The entries of one namespace.
    pub(crate) fn within<'a, T>(
        all: &'a BTreeMap<Self, T>,
        namespace: &'a str,
    ) -> impl Iterator<Item = (&'a Self, &'a T)> {
        all.range(Self::new(namespace, "")..).take_while(move |(key, _)| key.namespace() == namespace)
    }
}

impl Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0.trim_start_matches('/'))
    }
}

/// Which fields to hold. One with no fields of its own is held whole.
#[derive(Default)]
pub(super) struct Shape(BTreeMap<&'static str, Shape>);

impl Shape {
    /// From paths with dots, which pass through lists. What garbage collection needs is always held.
    pub(super) fn of(paths: &[&'static str]) -> Self {
        let mut shape = Self::default();
        for path in paths.iter().chain(&["metadata.ownerReferences", "metadata.finalizers"]) {
            // An annotation's name has dots of its own.
            let depth = if path.starts_with("metadata.annotations.") { 3 } else { usize::MAX };
            path.splitn(depth, '.').fold(&mut shape, |shape, field| shape.0.entry(field).or_default());
        }
        shape
    }

    pub(super) fn is_metadata_only(&self) -> bool {
        self.0.len() == 1
    }

    fn trim(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::Array(items) => items.iter_mut().for_each(|item| self.trim(item)),
            Value::Object(fields) => {
                fields.retain(|name, field| self.0.get(name.as_str()).map(|shape| shape.trim(field)).is_some());
            }
            _ => {}
        }
    }
}

#[derive(Debug)]
pub(crate) struct Object {
    pub key: Key,
    pub uid: Box<str>,
    pub version: u64,
    /// The uids of its owners, with its controller's first.
    pub owners: Box<[Box<str>]>,
    /// As in `ReplicaSet/web`.
    controller: Option<Box<str>>,
    deleted: Option<Box<str>>,
    /// In order of key.
    labels: Box<[(Box<str>, Box<str>)]>,
    rest: Box<str>,
    digest: OnceLock<Arc<dyn Any + Send + Sync>>,
}

/// The owner that manages an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Manager<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub uid: &'a str,
}

impl Object {
    pub(super) fn new(mut value: Value, shape: &Shape) -> Self {
        let (key, uid, version) = (Key::of(&value), value.uid().into(), version_of(&value));
        let deleted = value["metadata"]["deletionTimestamp"].as_str().map(Box::from);
        if shape.0.contains_key(fingerprint::FIELD) {
            value.put(fingerprint::FIELD, fingerprint::of(&value).into());
        }
        shape.trim(&mut value);
        let metadata = value.at("metadata");
        if let Some(annotations) = metadata.get_mut("annotations") {
            annotations.remove(LAST_APPLIED);
        }
        let mut references = Vec::from_iter(metadata["ownerReferences"].items());
        references.sort_by_key(|owner| owner["controller"] != true);
        let owners = references.iter().map(|owner| owner["uid"].text().into()).collect();
        let controller = references.first().filter(|owner| owner["controller"] == true);
        let controller = controller.map(|owner| format!("{}/{}", owner["kind"].text(), owner["name"].text()).into());
        let mut labels: Box<[(Box<str>, Box<str>)]> =
            metadata.remove("labels").entries().map(|(key, value)| (key.into(), value.text().into())).collect();
        labels.sort();
        let is_bare = value.entries().all(|(_, field)| field.as_object().is_some_and(|fields| fields.is_empty()));
        let rest = if is_bare { Box::default() } else { value.to_string().as_str().into() };
        Self { key, uid, version, owners, controller, deleted, labels, rest, digest: OnceLock::new() }
    }

    #[cfg(test)]
    pub(crate) fn whole(value: &Value) -> Arc<Self> {
        Arc::new(Self::new(value.clone(), &Shape::default()))
    }

    /// What is held, in the object's own form.
    pub(crate) fn value(&self) -> Value {
        let mut value: Value = serde_json::from_str(&self.rest).unwrap_or_default();
        let metadata = value.at("metadata");
        metadata.put("name", self.key.name().into());
        metadata.put("namespace", Some(self.key.namespace()).filter(|name| !name.is_empty()).into());
        metadata.put("uid", (*self.uid).into());
        metadata.put("resourceVersion", self.version.to_string().into());
        metadata.put("deletionTimestamp", self.deleted.as_deref().into());
        for (key, label) in &self.labels {
            metadata.at("labels").put(key, (**label).into());
        }
        value
    }

    /// What `make` takes from its value. That is kept, so that a version is parsed once however often it is looked at.
    pub(crate) fn digest<T: Any + Send + Sync>(&self, make: impl Fn(&Value) -> T) -> Arc<T> {
        let kept = self.digest.get_or_init(|| Arc::new(make(&self.value())));
        kept.clone().downcast().unwrap_or_else(|_| Arc::new(make(&self.value())))
    }

    pub(crate) fn controller(&self) -> Option<Manager<'_>> {
        let (kind, name) = self.controller.as_ref()?.split_once('/')?;
        Some(Manager { kind, name, uid: self.owners.first()? })
    }

    pub(crate) fn is_controlled_by(&self, uid: &str) -> bool {
        self.controller.is_some() && self.owners.first().is_some_and(|owner| **owner == *uid)
    }

    pub(crate) fn is_deleting(&self) -> bool {
        self.deleted.is_some()
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        let index = self.labels.binary_search_by(|(each, _)| (**each).cmp(key)).ok()?;
        Some(&self.labels[index].1)
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&**key, &**value))
    }

    pub(crate) fn matches(&self, selector: &LabelSelector) -> bool {
        selector.matches_with(|key| self.label(key))
    }

    pub(crate) fn has_labels_of(&self, other: &Self) -> bool {
        self.labels == other.labels
    }

    /// Whether two versions of an object are the same in all that is held.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.rest == other.rest && self.deleted == other.deleted && self.has_labels_of(other)
    }
}

pub(super) fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].text().parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_holds_its_identity_and_the_fields_that_were_asked_for() {
        let mut held = json!({
            "metadata": {"name": "a", "namespace": "n", "uid": "u", "resourceVersion": "7", "labels": {"b": "", "a": "1"}},
            "spec": {"containers": [{"ports": [{"name": "web"}]}, {}]},
        });
        let mut whole = held.clone();
        whole["metadata"]["annotations"] = json!({"last-applied": "secret"});
        whole["spec"]["containers"][1]["image"] = "nginx".into();
        let shape = Shape::of(&["metadata.labels", "spec.containers.ports"]);
        let object = Object::new(whole.clone(), &shape);
        assert_eq!((object.value(), object.label("a"), object.label("c")), (held.clone(), Some("1"), None));
        assert!(!shape.is_metadata_only() && Shape::of(&["metadata.labels"]).is_metadata_only());

        held["metadata"]["resourceVersion"] = "8".into();
        assert!(object.is_like(&Object::new(held, &shape)));
        assert_eq!(&*Object::new(whole, &Shape::of(&[])).rest, "");
    }

    #[test]
    fn a_namespace_is_not_mixed_with_those_that_it_begins() {
        let all = BTreeMap::from(["a", "a-b", "a0", ""].map(|namespace| (Key::new(namespace, "x"), namespace)));
        for namespace in all.values() {
            assert_eq!(Vec::from_iter(Key::within(&all, namespace).map(|(_, found)| found)), [namespace]);
        }
    }
}
