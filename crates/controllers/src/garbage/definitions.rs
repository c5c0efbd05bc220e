//! Deletes the objects of a deleted CustomResourceDefinition, and lets it go when they have gone.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join;
use minke_model::Json;
use serde_json::{Value, json};

use super::is_held_by;
use super::purge::{ANOTHER_LOOK, GATHERING, Remains};
use crate::framework::{
    Cache, Change, Cluster, Controller, Inventory, Key, Next, Outcome, Queue, Resource, conditions,
};

const FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

struct Definitions {
    cluster: Arc<Cluster>,
    inventory: Arc<Inventory>,
    queue: Queue,
}

pub(crate) async fn run(cluster: Arc<Cluster>, inventory: Arc<Inventory>) {
    let this = Arc::new(Definitions { cluster, inventory, queue: Queue::new("delete the definition") });
    this.cluster.definitions.on_write(&this, |this, change| {
        if change.new.is_some_and(|new| new.is_deleting()) {
            this.queue.add(change.key());
        }
    });
    let see_object = |this: &Definitions, change: Change| {
        let key = change.new.is_none().then(|| Key::global(&change.cache.resource.name()));
        if let Some(key) = key.filter(|key| this.cluster.definitions.get(key).is_some_and(|it| it.is_deleting())) {
            this.queue.add_after(&key, GATHERING);
        }
    };
    let take = |opened: &[Arc<Cache>], _: &[Arc<Cache>]| opened.iter().for_each(|it| it.on_change(&this, see_object));
    join(this.inventory.follow(&take), this.queue.work(&*this, &[&this.cluster.definitions])).await;
}

#[async_trait]
impl Controller for Definitions {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { client, definitions, .. } = &*self.cluster;
        let Some(definition) = definitions.read(key).await?.filter(|it| is_held_by(it, FINALIZER)) else {
            return Ok(Next::Rest);
        };
        // One that has never been served has no objects.
        if conditions::holds(&definition, "Established") {
            let Some(resource) = resource_of(&definition) else {
                // Its objects can only be reached through a version that is served.
                let mut spec = json!({"versions": definition["spec"]["versions"]});
                let stored = spec.items_mut("versions").iter_mut().filter(|version| version["storage"] == true);
                stored.for_each(|version| version.put("served", true.into()));
                return definitions.merge(&definition, "", json!({"spec": spec})).await.map(|()| Next::Rest);
            };
            let mut remains = Remains::default();
            remains.purge(client, &resource, "").await?;
            // What they own is collected only if their going is seen, before their watch ends.
            let is_behind = |cache: &Arc<Cache>| cache.resource.name() == key.name() && !cache.all().is_empty();
            if !remains.is_empty() || self.inventory.caches().iter().any(is_behind) {
                return Ok(Next::After(ANOTHER_LOOK));
            }
        }
        definitions.release(&definition, FINALIZER).await.map(|()| Next::Rest)
    }
}

/// At the stored version if that is served, since it needs no conversion.
fn resource_of(definition: &Value) -> Option<Resource> {
    let spec = &definition["spec"];
    let served = spec["versions"].items().iter().filter(|version| version["served"] == true);
    Some(Resource {
        group: spec["group"].text().into(),
        version: served.max_by_key(|version| version["storage"] == true)?["name"].text().into(),
        kind: spec["names"]["kind"].text().into(),
        plural: spec["names"]["plural"].text().into(),
        is_namespaced: spec["scope"] == "Namespaced",
    })
}
