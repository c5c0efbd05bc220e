//! Empties a deleted namespace, says what is left in it, and lets it go.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::join;
use jiff::Timestamp;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::purge::{ANOTHER_LOOK, GATHERING, Remains};
use crate::framework::conditions::{self, Condition};
use crate::framework::{
    Cache, Change, Cluster, Controller, Inventory, Key, Next, Outcome, Queue, Resource, lock, together,
};

const FINALIZER: &str = "kubernetes";
/// `kubectl delete -f` deletes a manifest's namespace first, and fails for each object that it then finds gone. So a
/// namespace is left alone until nothing has been deleted for this long.
const LULL: Duration = Duration::from_millis(500);
const LONGEST_RESPITE: Duration = Duration::from_secs(5);

struct Namespaces {
    cluster: Arc<Cluster>,
    inventory: Arc<Inventory>,
    queue: Queue,
    /// Since when each has waited for a lull.
    respites: Mutex<BTreeMap<Key, Instant>>,
    last_deletion: Mutex<Instant>,
}

pub(crate) async fn run(cluster: Arc<Cluster>, inventory: Arc<Inventory>) {
    let (queue, last_deletion) = (Queue::new("delete the namespace"), Mutex::new(Instant::now()));
    let this = Arc::new(Namespaces { cluster, inventory, queue, respites: Mutex::default(), last_deletion });
    let namespaces = &this.cluster.namespaces;
    namespaces.listed().await;
    namespaces.on_change(&this, |this, change| {
        if change.new.is_some_and(|new| new.is_deleting()) && change.old.is_none_or(|old| !old.is_deleting()) {
            lock(&this.respites).insert(change.key().clone(), Instant::now());
        }
        if change.new.is_none_or(|new| new.is_deleting()) {
            this.queue.add(change.key());
        }
    });
    let take = |opened: &[Arc<Cache>], _: &[Arc<Cache>]| {
        opened.iter().for_each(|cache| cache.on_change(&this, Namespaces::see_object));
    };
    join(this.inventory.follow(&take), this.queue.work(&*this, &[])).await;
}

#[async_trait]
impl Controller for Namespaces {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { client, namespaces, .. } = &*self.cluster;
        if let Some(wait) = self.rest_of_respite(key) {
            return Ok(Next::After(wait));
        }
        match namespaces.get(key) {
            Some(known) if known.is_deleting() => {}
            Some(_) => return Ok(Next::Rest),
            None => return self.remove_strays(key).await.map(|()| Next::Rest),
        }
        let is_held = |live: &Value| live.is_deleting() && live["spec"]["finalizers"].texts().any(|it| it == FINALIZER);
        let Some(mut namespace) = namespaces.read(key).await?.filter(is_held) else { return Ok(Next::Rest) };
        let progress = self.empty(key.name()).await;
        let failure = progress.undiscovered.as_ref().or(progress.undeleted.first());
        let is_done = failure.is_none() && progress.remains.is_empty();
        // One that goes at once needs no report.
        if !(is_done && namespace["status"]["conditions"].items().is_empty()) {
            let conditions = progress.conditions(&namespace, Timestamp::now());
            if conditions != namespace["status"]["conditions"] {
                *namespace.at("status").at("conditions") = conditions;
                namespace = client.put(&(namespaces.resource.path(key) + "/status"), &namespace).await?;
            }
        }
        if !is_done {
            return failure.cloned().map_or(Ok(Next::After(ANOTHER_LOOK)), Err);
        }
        let others = json!(Vec::from_iter(namespace["spec"]["finalizers"].texts().filter(|each| *each != FINALIZER)));
        namespace.at("spec").put("finalizers", others);
        client.put(&(namespaces.resource.path(key) + "/finalize"), &namespace).await.map(|_| Next::Rest)
    }
}

impl Namespaces {
    fn see_object(&self, change: Change) {
        let key = Key::global(change.key().namespace());
        let is_being_emptied = change.cache.resource.is_namespaced
            && self.cluster.namespaces.get(&key).is_none_or(|namespace| namespace.is_deleting())
            && !lock(&self.respites).contains_key(&key);
        let is_deleted =
            change.old.is_some_and(|old| !old.is_deleting()) && change.new.is_none_or(|new| new.is_deleting());
        if is_being_emptied {
            self.queue.add_after(&key, GATHERING);
        } else if is_deleted && change.object.owners.is_empty() {
            *lock(&self.last_deletion) = Instant::now();
        }
    }

    fn rest_of_respite(&self, key: &Key) -> Option<Duration> {
        let mut respites = lock(&self.respites);
        let since = *respites.get(key)?;
        let end = (since.max(*lock(&self.last_deletion)) + LULL).min(since + LONGEST_RESPITE);
        let rest = end.checked_duration_since(Instant::now()).filter(|rest| !rest.is_zero());
        if rest.is_none() {
            respites.remove(key);
        }
        rest
    }

    /// Pods go first, so that none runs on without its policies and its configuration.
    async fn empty(&self, namespace: &str) -> Progress {
        let (Cluster { client, pods, .. }, mut progress) = (&*self.cluster, Progress::default());
        progress.undeleted.extend(progress.remains.purge(client, &pods.resource, namespace).await.err());
        if !progress.remains.is_empty() || !progress.undeleted.is_empty() {
            return progress;
        }
        let served = Resource::discover(client).await;
        for resource in served.iter().flatten().filter(|resource| resource.is_namespaced) {
            progress.undeleted.extend(progress.remains.purge(client, resource, namespace).await.err());
        }
        Progress { undiscovered: served.err(), ..progress }
    }

    /// An object that was admitted just before its namespace's deletion may be stored just after it.
    async fn remove_strays(&self, key: &Key) -> Result<(), Error> {
        let mut strays = Vec::new();
        for cache in self.inventory.caches() {
            strays.extend(cache.within(key.name(), |it| !it.is_deleting()).into_iter().map(|it| (cache.clone(), it)));
        }
        // Asked afterwards, so that none of them can belong to a new namespace of this name.
        if strays.is_empty() || self.cluster.namespaces.read(key).await?.is_some() {
            return Ok(());
        }
        let options = || json!({"propagationPolicy": "Background"});
        together(strays.iter().map(|(cache, stray)| cache.delete(stray, options()).boxed()).collect()).await
    }
}

#[derive(Default)]
struct Progress {
    undiscovered: Option<Error>,
    undeleted: Vec<Error>,
    remains: Remains,
}

impl Progress {
    fn conditions(&self, namespace: &Value, now: Timestamp) -> Value {
        let of = |kind, (reason, message), bad_reason, lead: &str, troubles: Vec<String>| {
            let trouble = format!("{lead}: {}", troubles.join(", "));
            match troubles.is_empty() {
                true => Condition { kind, status: "False", reason, message }.of(namespace, now),
                false => Condition { kind, status: "True", reason: bad_reason, message: &trouble }.of(namespace, now),
            }
        };
        let Remains { resources, finalizers } = &self.remains;
        let all = [
            of(
                "NamespaceDeletionDiscoveryFailure",
                ("ResourcesDiscovered", "Every resource is known"),
                "DiscoveryFailed",
                "The API's resources cannot be discovered",
                self.undiscovered.iter().map(Error::to_string).collect(),
            ),
            of(
                "NamespaceDeletionGroupVersionParsingFailure",
                ("ParsedGroupVersions", "Every version is known"),
                "",
                "",
                vec![],
            ),
            of(
                "NamespaceDeletionContentFailure",
                ("ContentDeleted", "No deletion has failed"),
                "ContentDeletionFailed",
                "Some content cannot be deleted",
                self.undeleted.iter().map(Error::to_string).collect(),
            ),
            of(
                "NamespaceContentRemaining",
                ("ContentRemoved", "No content is left"),
                "SomeResourcesRemain",
                "Some resources are remaining",
                resources.iter().map(|(name, count)| format!("{name} has {count} resource instances")).collect(),
            ),
            of(
                "NamespaceFinalizersRemaining",
                ("ContentHasNoFinalizers", "No finalizer holds any content"),
                "SomeFinalizersRemain",
                "Some content in the namespace has finalizers remaining",
                finalizers.iter().map(|(name, count)| format!("{name} in {count} resource instances")).collect(),
            ),
        ];
        conditions::with(namespace, all)
    }
}
