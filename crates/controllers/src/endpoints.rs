//! Where each Service's traffic goes.
//!
//! ```text
//! a selector's pods ─► backends ─┬─► subsets: the Endpoints
//!                                └─► slices: the EndpointSlices ◄─ a hand-made Endpoints, if there is no selector
//! ```

mod backends;
mod index;
mod slices;
mod subsets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::FutureExt;
use minke_client::Error;
use minke_model::{Json, LabelSelector};
use serde_json::{Value, json};

use self::backends::Backend;
use self::index::Index;
use self::slices::{Plan, Step};
use crate::framework::{Cache, Change, Cluster, Controller, Key, Next, Object, Outcome, Queue, lock, together};

const HEADLESS: &str = "service.kubernetes.io/headless";
const ZONE: &str = "topology.kubernetes.io/zone";

struct Endpoints {
    cluster: Arc<Cluster>,
    queue: Queue,
    index: Mutex<Index>,
    /// The uid of the Endpoints that each deleted Service has left. It goes too, whoever made it.
    leftovers: Mutex<BTreeMap<Key, Box<str>>>,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let (queue, index, leftovers) = (Queue::new("set the endpoints of"), Mutex::default(), Mutex::default());
    let this = Arc::new(Endpoints { cluster, queue, index, leftovers });
    let Cluster { services, pods, nodes, endpoints, slices, .. } = &*this.cluster;
    services.on_change(&this, Endpoints::see_service);
    pods.on_change(&this, |this, change| {
        let index = lock(&this.index);
        change.versions().flat_map(|pod| index.services_of(pod)).for_each(|key| this.queue.add(key));
    });
    nodes.on_change(&this, |this, change| {
        if change.old.and_then(|node| node.label(ZONE)) != change.new.and_then(|node| node.label(ZONE)) {
            lock(&this.index).services().for_each(|key| this.queue.add(key));
        }
    });
    endpoints.on_change(&this, |this, change| this.queue.add(change.key()));
    slices.on_change(&this, |this, change| {
        let service_of = |slice: &Arc<Object>| Some(Key::new(slice.key.namespace(), slices::service_of(slice)?));
        let (old, new) = (change.old.and_then(service_of), change.new.and_then(service_of));
        lock(&this.index).move_slice(change.key(), old.as_ref(), new.as_ref());
        old.iter().chain(&new).for_each(|service| this.queue.add(service));
    });
    this.queue.work(&*this, &[services, pods, nodes, endpoints, slices]).await;
}

fn selector_of(service: &Value) -> Option<LabelSelector> {
    let selector = LabelSelector::of_labels(&service["spec"]["selector"]);
    (!selector.is_empty() && service["spec"]["type"] != "ExternalName").then_some(selector)
}

#[async_trait]
impl Controller for Endpoints {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { services, pods, nodes, endpoints, .. } = &*self.cluster;
        let (Some(service), stored) = (services.value(key), endpoints.get(key)) else {
            return self.clear_up(key).await.map(|()| Next::Rest);
        };
        lock(&self.leftovers).remove(key);
        if service.is_deleting() && service["metadata"]["finalizers"].texts().any(|it| it == "foregroundDeletion") {
            // It waits for its slices to go.
            return Ok(Next::Rest);
        }
        let stored = stored.map(|stored| stored.value()).unwrap_or_default();
        let Some(selector) = selector_of(&service) else {
            return self.set_slices(key, Plan::mirroring(&service, &stored)).await.map(|()| Next::Rest);
        };
        let zone = |node: &str| Some(nodes.get(&Key::global(node))?.label(ZONE)?.to_owned());
        let selected = pods.within(key.namespace(), |pod| pod.matches(&selector));
        let backends = Vec::from_iter(selected.iter().filter_map(|pod| Backend::of(&pod.value(), &service, &zone)));
        let (wanted, plan) = (subsets::endpoints_of(&service, &backends), Plan::of(&service, &backends));
        let writes = vec![self.set_endpoints(&stored, wanted).boxed(), self.set_slices(key, Some(plan)).boxed()];
        together(writes).await.map(|()| Next::Rest)
    }
}

impl Endpoints {
    fn see_service(&self, change: Change) {
        let key = change.key();
        let service = change.new.map(|service| service.value()).filter(|service| selector_of(service).is_some());
        lock(&self.index).set_selector(key, service.as_ref().map(|service| &service["spec"]["selector"]));
        if let (None, Some(endpoints)) = (change.new, self.cluster.endpoints.get(key)) {
            lock(&self.leftovers).insert(key.clone(), endpoints.uid.clone());
        }
        self.queue.add(key);
    }

    /// Slices have owners, and are collected as garbage. One that was made by hand before its Service stays.
    async fn clear_up(&self, key: &Key) -> Result<(), Error> {
        let leftover = lock(&self.leftovers).get(key).cloned();
        let is_leftover = |stored: &Arc<Object>| subsets::is_managed(stored) || leftover.as_ref() == Some(&stored.uid);
        if let Some(stored) = self.cluster.endpoints.get(key).filter(is_leftover) {
            self.cluster.endpoints.delete(&stored, Value::Null).await?;
        }
        if leftover.is_some() {
            lock(&self.leftovers).remove(key);
        }
        Ok(())
    }

    async fn set_endpoints(&self, stored: &Value, wanted: Value) -> Result<(), Error> {
        match stored {
            Value::Null => self.cluster.endpoints.create(wanted).await,
            _ => update(&self.cluster.endpoints, stored, wanted).await,
        }
    }

    async fn set_slices(&self, key: &Key, plan: Option<Plan>) -> Result<(), Error> {
        let cache = &self.cluster.slices;
        let keys = lock(&self.index).slices_of(key);
        let is_own = |slice: &Arc<Object>| slices::service_of(slice) == Some(key.name());
        let stored = Vec::from_iter(keys.iter().filter_map(|slice| cache.get(slice)).filter(is_own));
        let values = Vec::from_iter(stored.iter().map(|slice| slice.value()));
        let write = |step| match step {
            Step::Create(wanted) => cache.create(wanted).boxed(),
            Step::Update(index, wanted) => update(cache, &values[index], wanted).boxed(),
            Step::Delete(index) => cache.delete(&stored[index], Value::Null).boxed(),
        };
        together(slices::steps(plan, &values).into_iter().map(write).collect()).await
    }
}

async fn update(cache: &Cache, stored: &Value, wanted: Value) -> Result<(), Error> {
    match difference(stored, wanted) {
        Some(patch) => cache.merge(stored, "", patch).await,
        None => Ok(()),
    }
}

/// A merge patch that gives `stored` the labels and the lists of `wanted`, if it lacks them.
fn difference(stored: &Value, mut wanted: Value) -> Option<Value> {
    let (old, mut labels) = (&stored["metadata"]["labels"], wanted.remove("metadata").remove("labels"));
    if *old == labels && wanted.entries().all(|(name, list)| stored[name].items() == list.items()) {
        return None;
    }
    for (name, _) in old.entries() {
        // Null takes one out.
        labels.at(name);
    }
    wanted.put("metadata", json!({"labels": labels}));
    Some(wanted)
}

/// What a Service passes on to its endpoints.
fn labels_of(service: &Value) -> Value {
    let mut labels = service["metadata"]["labels"].clone();
    labels.put(HEADLESS, (service["spec"]["clusterIP"] == "None").then_some("").into());
    labels
}
