//! Frees the dependents of an owner that is deleted with the policy Orphan, and then lets the owner go.
//!
//! A dependent that was missed would be deleted, so they are looked for in live lists and not in caches. One such sweep
//! serves all of a namespace's owners.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::join;
use minke_model::Json;
use serde_json::Value;

use super::{ORPHAN, disowning, is_held_by, references};
use crate::framework::{Cache, Change, Cluster, Controller, Inventory, Key, Next, Outcome, Queue, Resource, together};

/// Its keys are namespaces. The empty one is for owners that have none, whose dependents can be anywhere.
struct Orphans {
    cluster: Arc<Cluster>,
    inventory: Arc<Inventory>,
    queue: Queue,
}

pub(crate) async fn run(cluster: Arc<Cluster>, inventory: Arc<Inventory>) {
    let this = Arc::new(Orphans { cluster, inventory, queue: Queue::new("free the orphans in the namespace") });
    let see = |this: &Orphans, change: Change| {
        if change.new.is_some_and(|new| new.is_deleting() && is_held_by(&new.value(), ORPHAN)) {
            this.queue.add(&Key::global(change.key().namespace()));
        }
    };
    let take = |opened: &[Arc<Cache>], _: &[Arc<Cache>]| opened.iter().for_each(|cache| cache.on_change(&this, see));
    join(this.inventory.follow(&take), this.queue.work(&*this, &[])).await;
}

#[async_trait]
impl Controller for Orphans {
    async fn sync(&self, key: &Key) -> Outcome {
        let (client, namespace, mut owners) = (&self.cluster.client, key.name(), Vec::new());
        for cache in self.inventory.caches() {
            let deleting = cache.within(namespace, |object| object.is_deleting()).into_iter().map(|it| it.value());
            owners.extend(deleting.filter(|owner| is_held_by(owner, ORPHAN)).map(|owner| (cache.clone(), owner)));
        }
        if owners.is_empty() {
            return Ok(Next::Rest);
        }
        let uids = BTreeSet::from_iter(owners.iter().map(|(_, owner)| owner.uid()));
        let is_dependent = |object: &&Value| references(object).iter().any(|owner| uids.contains(owner["uid"].text()));
        for resource in Resource::discover(client).await? {
            if !resource.is_namespaced && !namespace.is_empty() {
                continue;
            }
            let mut pages = resource.pages(client, namespace);
            while let Some(page) = pages.next().await? {
                let free = |dependent: &Value| {
                    let (path, mut patch) =
                        (resource.path(&Key::of(dependent)), disowning(dependent, |it| uids.contains(it)));
                    patch.at("metadata").put("resourceVersion", dependent["metadata"]["resourceVersion"].clone());
                    async move { client.merge(&path, &patch).await.map(drop) }.boxed()
                };
                together(page.items().iter().filter(is_dependent).map(free).collect()).await?;
            }
        }
        together(owners.iter().map(|(cache, owner)| cache.release(owner, ORPHAN).boxed()).collect()).await?;
        Ok(Next::Rest)
    }
}
