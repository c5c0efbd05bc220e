//! A cache for every resource that the API serves. Those that no controller reads hold little more than names.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use minke_model::Json;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::{Cache, Cluster, Controller, Key, Next, Outcome, Queue, Resource, lock};

type Caches = [Arc<Cache>];

/// A resource whose conversion webhook is down cannot be listed, and must not hold up the rest for good.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Definitions tend to come many at a time.
const GATHERING: Duration = Duration::from_millis(20);

pub(crate) struct Inventory {
    cluster: Arc<Cluster>,
    queue: Queue,
    /// Empty before the first discovery.
    caches: watch::Sender<Vec<Arc<Cache>>>,
    /// The watches of those that are not the cluster's own.
    watches: Mutex<Vec<(Arc<Cache>, AbortOnDropHandle<()>)>>,
}

impl Inventory {
    pub(crate) fn new(cluster: Arc<Cluster>) -> Arc<Self> {
        let (caches, watches) = Default::default();
        Arc::new(Self { cluster, queue: Queue::new("discover the API's resources"), caches, watches })
    }

    pub(crate) async fn run(self: Arc<Self>) {
        self.cluster.definitions.on_write(&self, |this, _| this.queue.add_after(&Key::all(), GATHERING));
        self.cluster.definitions.listed().await;
        self.queue.add(&Key::all());
        self.queue.work(&*self, &[]).await;
    }

    pub(crate) fn caches(&self) -> Vec<Arc<Cache>> {
        self.caches.borrow().clone()
    }

    /// The cache of the kind that an owner reference names, at whichever version.
    pub(crate) fn cache_of(&self, reference: &Value) -> Option<Arc<Cache>> {
        let group = reference["apiVersion"].text().split_once('/').unwrap_or_default().0;
        let is_it = |resource: &Resource| resource.kind == reference["kind"].text() && resource.group == group;
        self.caches.borrow().iter().find(|cache| is_it(&cache.resource)).cloned()
    }

    /// Calls `take` with the caches that are new and with those that have closed, now and at each change, for ever.
    pub(crate) async fn follow(&self, take: &(dyn Fn(&Caches, &Caches) + Sync)) {
        let (mut caches, mut known) = (self.caches.subscribe(), Vec::new());
        loop {
            let now = caches.borrow_and_update().clone();
            take(&without(&now, &known), &without(&known, &now));
            known = now;
            if caches.changed().await.is_err() {
                return;
            }
        }
    }

    /// Waits for the first discovery, and then a while for every cache to be listed.
    pub(crate) async fn listed(&self) {
        let _ = self.caches.subscribe().wait_for(|caches| !caches.is_empty()).await;
        let all = async {
            for cache in self.caches() {
                cache.listed().await;
            }
        };
        let _ = timeout(LONGEST_WAIT, all).await;
    }
}

#[async_trait]
impl Controller for Inventory {
    async fn sync(&self, _: &Key) -> Outcome {
        let served = Resource::discover(&self.cluster.client).await?;
        let mut watches = lock(&self.watches);
        watches.retain(|(cache, _)| served.contains(&cache.resource));
        let cache_of = |resource: Resource| {
            let shared = self.cluster.caches().iter().filter(|cache| cache.is_complete());
            let open = shared.chain(watches.iter().map(|(cache, _)| cache)).find(|cache| cache.resource == resource);
            open.cloned().unwrap_or_else(|| {
                let cache = Arc::new(Cache::new(&self.cluster.client, resource, &[]));
                watches.push((cache.clone(), AbortOnDropHandle::new(tokio::spawn(cache.clone().follow()))));
                cache
            })
        };
        let now = Vec::from_iter(served.into_iter().map(cache_of));
        self.caches.send_if_modified(|caches| {
            let is_changed = now.len() != caches.len() || !without(&now, caches).is_empty();
            *caches = now;
            is_changed
        });
        Ok(Next::Rest)
    }
}

fn without(all: &[Arc<Cache>], others: &[Arc<Cache>]) -> Vec<Arc<Cache>> {
    all.iter().filter(|cache| !others.iter().any(|other| Arc::ptr_eq(cache, other))).cloned().collect()
}
