//! One resource's objects, kept current by one watch.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use minke_client::{self as client, Client, Error, Watch};
use minke_model::Json;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use super::object::{Shape, version_of};
use super::{Key, Object, Resource, found, lock};

/// How long a write waits to be seen. Past that the watch is broken, and preconditions must do.
const LONGEST_LAG: Duration = Duration::from_secs(10);

/// An object that has been replaced by another of its name is told as two changes.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub cache: &'a Arc<Cache>,
    pub old: Option<&'a Arc<Object>>,
    pub new: Option<&'a Arc<Object>>,
    /// The newer of the two.
    pub object: &'a Arc<Object>,
}

impl<'a> Change<'a> {
    pub(crate) fn key(&self) -> &'a Key {
        &self.object.key
    }

    pub(crate) fn versions(&self) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.old.into_iter().chain(self.new)
    }

    /// Whether some part of the object has changed. Coming and going change every part.
    pub(crate) fn alters<T: PartialEq>(&self, part: impl Fn(&Object) -> T) -> bool {
        self.old.zip(self.new).is_none_or(|(old, new)| part(old) != part(new))
    }
}

struct Observer {
    hears_every_write: bool,
    tell: Box<dyn Fn(Change) + Send + Sync>,
}

pub(crate) struct Cache {
    pub resource: Resource,
    client: Client,
    shape: Arc<Shape>,
    /// A field and its value, if it holds only some of the objects.
    only: Option<(&'static str, &'static str)>,
    objects: Mutex<BTreeMap<Key, Arc<Object>>>,
    /// Held over each change and its telling, so that every observer hears of every version in order.
    observers: Mutex<Vec<Observer>>,
    /// The version that observers have been told of. None before the first list.
    progress: watch::Sender<Option<u64>>,
    is_wanted: Notify,
    last_failure: Mutex<Option<Instant>>,
    /// The latest version that a write gave up waiting to see.
    overdue: AtomicU64,
}

impl Cache {
    /// If all of `fields` are in `metadata`, the server sends nothing else.
    pub(super) fn new(client: &Client, resource: Resource, fields: &[&'static str]) -> Self {
        let (objects, observers, progress, is_wanted, last_failure, overdue) = Default::default();
        let (client, shape) = (client.clone(), Arc::new(Shape::of(fields)));
        Self { resource, client, shape, only: None, objects, observers, progress, is_wanted, last_failure, overdue }
    }

    pub(super) fn only(self, field: &'static str, value: &'static str) -> Self {
        Self { only: Some((field, value)), ..self }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.only.is_none()
    }

    /// Keeps it current, from when it is first observed or waited for.
    pub(crate) async fn follow(self: Arc<Self>) {
        self.is_wanted.notified().await;
        let (client, path, shape) = (self.client.clone(), self.resource.collection(""), self.shape.clone());
        let watch = match self.only {
            Some((field, value)) => Watch::of_some(client, path, field, value),
            None => Watch::of_all(client, path),
        };
        let watch = if shape.is_metadata_only() { watch.metadata_only() } else { watch };
        let mut watch = watch.digested(move |object| Arc::new(Object::new(object, &shape)));
        loop {
            match watch.next().await {
                client::Change::Listed(all) => self.take_list(all),
                client::Change::Put(object) => self.take(&object.key.clone(), Some(object)),
                client::Change::Deleted(object) => self.take(&object.key, None),
                client::Change::Failing(_) => {
                    *lock(&self.last_failure) = Some(Instant::now());
                    continue;
                }
            }
            self.progress.send_replace(Some(watch.version().and_then(|text| text.parse().ok()).unwrap_or_default()));
        }
    }

    fn take_list(self: &Arc<Self>, all: Vec<Arc<Object>>) {
        let mut missing = lock(&self.objects).clone();
        for object in all {
            missing.remove(&object.key);
            self.take(&object.key.clone(), Some(object));
        }
        missing.keys().for_each(|key| self.take(key, None));
    }

    fn take(self: &Arc<Self>, key: &Key, new: Option<Arc<Object>>) {
        let observers = lock(&self.observers);
        let old = {
            let mut objects = lock(&self.objects);
            // Taken out first, or the map would keep a second copy of the key.
            let old = objects.remove(key);
            objects.extend(new.clone().map(|new| (new.key.clone(), new)));
            old
        };
        let tell = |old: Option<&Arc<Object>>, new: Option<&Arc<Object>>| {
            let Some(object) = new.or(old) else { return };
            let is_news = old.zip(new).is_none_or(|(old, new)| !old.is_like(new));
            for observer in observers.iter().filter(|observer| is_news || observer.hears_every_write) {
                (observer.tell)(Change { cache: self, old, new, object });
            }
        };
        match (&old, &new) {
            (Some(old), Some(new)) if old.uid != new.uid => {
                tell(Some(old), None);
                tell(None, Some(new));
            }
            (Some(old), Some(new)) if old.version == new.version => {}
            _ => tell(old.as_ref(), new.as_ref()),
        }
    }

    /// Tells `observer` of the objects that there are, and then of each change to a field that is held.
    /// It may read any cache, and must be quick.
    pub(crate) fn on_change<T: Send + Sync + 'static>(self: &Arc<Self>, observer: &Arc<T>, tell: fn(&T, Change)) {
        self.observe(Observer { hears_every_write: false, tell: bind(observer, tell) });
    }

    /// The same, but also of changes to fields that are not held.
    pub(crate) fn on_write<T: Send + Sync + 'static>(self: &Arc<Self>, observer: &Arc<T>, tell: fn(&T, Change)) {
        self.observe(Observer { hears_every_write: true, tell: bind(observer, tell) });
    }

    fn observe(self: &Arc<Self>, observer: Observer) {
        let mut observers = lock(&self.observers);
        for object in &self.all() {
            (observer.tell)(Change { cache: self, old: None, new: Some(object), object });
        }
        observers.push(observer);
        self.is_wanted.notify_one();
    }

    pub(crate) async fn listed(&self) {
        self.is_wanted.notify_one();
        let _ = self.progress.subscribe().wait_for(Option::is_some).await;
    }

    pub(crate) fn is_listed(&self) -> bool {
        self.progress.borrow().is_some()
    }

    /// Whether it has yet to show a write that has returned. What was made would then be made again.
    pub(crate) fn is_behind(&self) -> bool {
        *self.progress.borrow() < Some(self.overdue.load(Ordering::Relaxed))
    }

    /// When the watch was last known to be failing.
    pub(crate) fn last_failure(&self) -> Option<Instant> {
        *lock(&self.last_failure)
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Arc<Object>> {
        lock(&self.objects).get(key).cloned()
    }

    pub(crate) fn value(&self, key: &Key) -> Option<Value> {
        self.get(key).map(|object| object.value())
    }

    /// In order of key.
    pub(crate) fn all(&self) -> Vec<Arc<Object>> {
        lock(&self.objects).values().cloned().collect()
    }

    pub(crate) fn within(&self, namespace: &str, is_wanted: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
        let objects = lock(&self.objects);
        Key::within(&objects, namespace).map(|(_, object)| object).filter(|it| is_wanted(it)).cloned().collect()
    }
}

/// Weakly, since an observer holds the caches.
fn bind<T: Send + Sync + 'static>(observer: &Arc<T>, tell: fn(&T, Change)) -> Box<dyn Fn(Change) + Send + Sync> {
    let observer = Arc::downgrade(observer);
    Box::new(move |change| observer.upgrade().into_iter().for_each(|observer| tell(&observer, change)))
}

/// Calls to the server. A write returns once the cache shows it, so the next decision never repeats it.
impl Cache {
    /// The whole object, as the server has it now.
    pub(crate) async fn read(&self, key: &Key) -> Result<Option<Value>, Error> {
        found(self.client.get(&self.resource.path(key)).await)
    }

    pub(crate) async fn create(&self, object: Value) -> Result<(), Error> {
        self.create_held(object).await.map(drop)
    }

    /// Returns what the server has made of it.
    pub(crate) async fn create_held(&self, mut object: Value) -> Result<Object, Error> {
        object.put("apiVersion", self.resource.api_version().into());
        object.put("kind", self.resource.kind.as_str().into());
        let made = self.client.post(&self.resource.collection(object.namespace()), &object).await?;
        let made = Object::new(made, &self.shape);
        self.reach(made.version).await;
        Ok(made)
    }

    /// Merges `patch` into the object, if that is still at the version `seen`. `part` is empty or like `/status`.
    pub(crate) async fn merge(&self, seen: &Value, part: &str, mut patch: Value) -> Result<(), Error> {
        patch.at("metadata").put("resourceVersion", seen["metadata"]["resourceVersion"].clone());
        self.see(self.client.merge(&(self.resource.path(&Key::of(seen)) + part), &patch).await?).await
    }

    /// Merges `patch` into the object `seen`, whatever its version is now.
    pub(crate) async fn amend(&self, seen: &Value, mut patch: Value) -> Result<(), Error> {
        patch.at("metadata").put("uid", seen.uid().into());
        self.see(self.client.merge(&self.resource.path(&Key::of(seen)), &patch).await?).await
    }

    /// A strategic merge into the status of the object `seen`, whatever its version is now.
    pub(crate) async fn patch_status(&self, seen: &Value, status: Value) -> Result<(), Error> {
        let patch = json!({"metadata": {"uid": seen.uid()}, "status": status});
        self.see(self.client.patch(&(self.resource.path(&Key::of(seen)) + "/status"), patch.to_string()).await?).await
    }

    /// Takes a finalizer off the object, if that is still at the version `seen`.
    pub(crate) async fn release(&self, seen: &Value, finalizer: &str) -> Result<(), Error> {
        let others = Vec::from_iter(seen["metadata"]["finalizers"].texts().filter(|each| *each != finalizer));
        self.merge(seen, "", json!({"metadata": {"finalizers": others}})).await
    }

    /// Never another object of the same name. `options` are DeleteOptions, or null.
    pub(crate) async fn delete(&self, object: &Object, mut options: Value) -> Result<(), Error> {
        options.at("preconditions").put("uid", (*object.uid).into());
        found(self.client.delete(&self.resource.path(&object.key), &options).await)?;
        self.until(&|_| self.get(&object.key).is_none_or(|now| now.uid != object.uid || now.is_deleting())).await;
        Ok(())
    }

    async fn see(&self, written: Value) -> Result<(), Error> {
        let version = version_of(&written);
        drop(written);
        self.reach(version).await;
        Ok(())
    }

    async fn reach(&self, version: u64) {
        self.until(&|seen| seen >= Some(version)).await;
        if *self.progress.borrow() < Some(version) {
            self.overdue.fetch_max(version, Ordering::Relaxed);
        }
    }

    async fn until(&self, holds: &(dyn Fn(Option<u64>) -> bool + Sync)) {
        let mut progress = self.progress.subscribe();
        let _ = timeout(LONGEST_LAG, async { progress.wait_for(|seen| holds(*seen)).await.is_ok() }).await;
    }
}

#[cfg(test)]
mod tests {
    use minke_client::mock;

    use super::*;

    #[test]
    fn a_list_is_told_as_its_difference_from_what_was_held() {
        let cache = Arc::new(Cache::new(&mock::open().0, Resource::global("v1", "Node", "nodes"), &["spec"]));
        let list = |all: &[(&str, &str, &str, i32)]| {
            let node = |(name, uid, version, spec): &_| json!({"metadata": {"name": name, "uid": uid, "resourceVersion": version}, "spec": spec});
            cache.take_list(all.iter().map(|each| Arc::new(Object::new(node(each), &cache.shape))).collect());
        };
        list(&[("a", "a", "1", 0), ("b", "b", "2", 0), ("c", "c", "3", 0), ("d", "d", "4", 0)]);
        let heard = Arc::new(Mutex::new(Vec::new()));
        cache.on_change(&heard, |heard, change| {
            let uid = |object: Option<&Arc<Object>>| object.map_or(String::new(), |object| object.uid.to_string());
            lock(heard).push(format!("{}>{}", uid(change.old), uid(change.new)));
        });
        list(&[("a", "a", "5", 0), ("b", "b", "6", 1), ("c", "other", "7", 0)]);
        assert_eq!(*lock(&heard), [">a", ">b", ">c", ">d", "b>b", "c>", ">other", "d>"]);
    }
}
