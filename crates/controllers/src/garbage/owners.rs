//! Deletes objects of any kind whose owners have gone, and holds an owner that is deleted in the foreground.
//!
//! A cache's word is enough to keep an object. To delete one takes a live read of each owner, and the deletion holds only
//! for the version that was judged.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join;
use minke_client::{Error, METADATA};
use minke_model::Json;
use serde_json::{Value, json};

use super::graph::{Graph, Standing, Verdict, verdict};
use super::{FOREGROUND, disowning, is_held_by, references};
use crate::framework::{Cache, Change, Cluster, Controller, Event, Inventory, Key, Next, Outcome, Queue, lock};

/// A dependent that was made just before its owner's deletion may come to its own cache a moment later.
const SETTLING: Duration = Duration::from_millis(50);
/// While a cache has yet to be listed, it would not tell of an owner's deletion.
const UNTIL_LISTED: Duration = Duration::from_secs(1);

/// Its keys are uids.
struct Owners {
    cluster: Arc<Cluster>,
    inventory: Arc<Inventory>,
    queue: Queue,
    graph: Mutex<Graph<Arc<Cache>>>,
}

pub(crate) async fn run(cluster: Arc<Cluster>, inventory: Arc<Inventory>) {
    let queue = Queue::new("check the owners of the object with the uid");
    let this = Arc::new(Owners { cluster, inventory, queue, graph: Mutex::default() });
    let take = |opened: &[Arc<Cache>], closed: &[Arc<Cache>]| {
        this.review(closed);
        opened.iter().for_each(|cache| cache.on_change(&this, Owners::see));
    };
    let work = async {
        this.inventory.listed().await;
        this.queue.work(&*this, &[]).await;
    };
    join(this.inventory.follow(&take), work).await;
}

impl Owners {
    /// When the served kinds change, an owner that could not be looked up may now be.
    fn review(&self, closed: &[Arc<Cache>]) {
        let mut graph = lock(&self.graph);
        let stale = graph.all().filter(|(cache, _)| closed.iter().any(|each| Arc::ptr_eq(cache, each)));
        for uid in Vec::from_iter(stale.map(|(_, object)| object.uid.clone())) {
            graph.set(&uid, None);
        }
        graph.all().for_each(|(_, object)| self.queue.add(&Key::global(&object.uid)));
    }

    fn see(&self, change: Change) {
        let (uid, mut graph) = (&*change.object.uid, lock(&self.graph));
        graph.set(uid, change.new.map(|new| (change.cache.clone(), new.clone())));
        let is_waiting = change.new.is_some_and(|new| new.is_deleting() && is_held_by(&new.value(), FOREGROUND));
        if change.new.is_none() {
            graph.mark_gone(uid);
        }
        if change.new.is_none() || is_waiting {
            graph.dependents(uid).for_each(|dependent| self.queue.add(&Key::global(dependent)));
        }
        if is_waiting {
            self.queue.add_after(&Key::global(uid), SETTLING);
        } else if change.new.is_some_and(|new| !new.owners.is_empty()) {
            self.queue.add(&Key::global(uid));
        }
        let owners = change.old.iter().flat_map(|old| &old.owners).filter_map(|uid| graph.get(uid));
        owners.filter(|(_, it)| it.is_deleting()).for_each(|(_, owner)| self.queue.add(&Key::global(&owner.uid)));
    }

    async fn standing(&self, cache: &Cache, object: &Value, reference: &Value) -> Result<Standing, Error> {
        let unless_seen_to_go = || match lock(&self.graph).is_gone(reference["uid"].text()) {
            true => Standing::Gone,
            false => Standing::Present,
        };
        let Some(owners) = self.inventory.cache_of(reference) else { return Ok(unless_seen_to_go()) };
        if owners.resource.is_namespaced && !cache.resource.is_namespaced {
            let message = format!("An object with no namespace cannot be owned by a {}", owners.resource.kind);
            let event = Event::warning("garbage-collector-controller", "OwnerRefInvalidNamespace", &message);
            self.cluster.recorder.record(&cache.resource, object, event);
            return Ok(Standing::Present);
        }
        let name = reference["name"].text();
        let key = Key::new(if owners.resource.is_namespaced { object.namespace() } else { "" }, name);
        if owners.get(&key).is_some_and(|known| reference["uid"] == *known.uid && !known.is_deleting()) {
            return Ok(Standing::Present);
        }
        match self.cluster.client.get_as(&owners.resource.path(&key), METADATA).await {
            Ok(found) => Ok(Standing::of(reference, Some(&found))),
            Err(error) if error.is_not_found(name) => Ok(Standing::Gone),
            // The path has gone, which says nothing of the object.
            Err(error) if error.code() == Some(404) => Ok(unless_seen_to_go()),
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Controller for Owners {
    async fn sync(&self, uid: &Key) -> Outcome {
        let Some((cache, known)) = lock(&self.graph).get(uid.name()).cloned() else { return Ok(Next::Rest) };
        // The graph hears only of changes that matter to it, so the cache may have a newer version.
        let Some(known) = cache.get(&known.key).filter(|newest| newest.uid == known.uid) else { return Ok(Next::Rest) };
        let object = known.value();
        if known.is_deleting() {
            if is_held_by(&object, FOREGROUND) && !lock(&self.graph).is_blocked(&known) {
                cache.release(&object, FOREGROUND).await?;
            }
            return Ok(Next::Rest);
        }
        let is_unlisted = |reference| self.inventory.cache_of(reference).is_some_and(|owners| !owners.is_listed());
        let next = if references(&object).iter().any(is_unlisted) { Next::After(UNTIL_LISTED) } else { Next::Rest };
        let (mut standings, mut absent) = (Vec::new(), BTreeSet::new());
        for reference in references(&object) {
            let standing = self.standing(&cache, &object, reference).await?;
            absent.extend((standing != Standing::Present).then(|| reference["uid"].text()));
            standings.push(standing);
        }
        let has_dependents = lock(&self.graph).dependents(uid.name()).next().is_some();
        match verdict(&object, &standings, has_dependents) {
            Verdict::Keep => {}
            Verdict::Disown => cache.merge(&object, "", disowning(&object, |uid| absent.contains(uid))).await?,
            Verdict::Delete(policy) => {
                let preconditions = json!({"resourceVersion": object["metadata"]["resourceVersion"]});
                cache.delete(&known, json!({"propagationPolicy": policy, "preconditions": preconditions})).await?;
            }
        }
        Ok(next)
    }
}
