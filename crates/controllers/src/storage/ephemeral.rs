//! Makes the claims of a pod's `ephemeral` volumes. The pod owns them, so they go with it.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use minke_model::Json;
use serde_json::{Value, json};

use super::is_made_for;
use crate::framework::{Change, Cluster, Controller, Event, Key, Next, Outcome, Queue, together};

struct Ephemeral {
    cluster: Arc<Cluster>,
    queue: Queue,
}

pub(super) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(Ephemeral { cluster, queue: Queue::new("make the claims of the pod") });
    let Cluster { claims, pods, .. } = &*this.cluster;
    pods.on_change(&this, Ephemeral::see_pod);
    claims.on_change(&this, Ephemeral::see_claim);
    this.queue.work(&*this, &[claims, pods]).await;
}

pub(super) fn claim_name(pod: &Value, volume: &Value) -> String {
    format!("{}-{}", pod.name(), volume["name"].text())
}

fn templated(pod: &Value) -> impl Iterator<Item = &Value> {
    pod["spec"]["volumes"].items().iter().filter(|volume| !volume["ephemeral"].is_null())
}

fn claim(pod: &Value, volume: &Value) -> Value {
    let mut claim = volume["ephemeral"]["volumeClaimTemplate"].clone();
    let owner = json!({
        "apiVersion": "v1", "kind": "Pod", "name": pod.name(), "uid": pod.uid(),
        "controller": true, "blockOwnerDeletion": true,
    });
    let metadata = claim.at("metadata");
    metadata.put("name", claim_name(pod, volume).into());
    metadata.put("namespace", pod.namespace().into());
    metadata.put("ownerReferences", json!([owner]));
    claim
}

impl Ephemeral {
    /// A pod's volumes never change.
    fn see_pod(&self, change: Change) {
        if change.old.is_none() && templated(&change.object.value()).next().is_some() {
            self.queue.add(change.key());
        }
    }

    fn see_claim(&self, change: Change) {
        let (namespace, name) = (change.key().namespace(), change.key().name());
        if change.new.is_none() {
            name.match_indices('-').for_each(|(end, _)| self.queue.add(&Key::new(namespace, &name[..end])));
        }
    }
}

#[async_trait]
impl Controller for Ephemeral {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { claims, pods, recorder, .. } = &*self.cluster;
        let Some(pod) = pods.value(key).filter(|pod| !pod.is_deleting()) else { return Ok(Next::Rest) };
        let warn = |volume: &Value, why: &str| {
            let message = format!("ephemeral volume {}: {why}", volume["name"].text());
            recorder.record(&pods.resource, &pod, Event::warning("ephemeral_volume", "FailedBinding", &message));
        };
        let existing = |volume: &Value| claims.value(&Key::new(key.namespace(), &claim_name(&pod, volume)));
        for volume in templated(&pod) {
            if let Some(claim) = existing(volume).filter(|claim| !is_made_for(claim, &pod)) {
                warn(volume, &format!("PVC {} was not created for pod {key}", Key::of(&claim)));
            }
        }
        if templated(&pod).all(|volume| existing(volume).is_some()) {
            return Ok(Next::Rest);
        }
        // The cache does not hold the templates.
        let Some(whole) = pods.read(key).await?.filter(|pod| !pod.is_deleting()) else { return Ok(Next::Rest) };
        let (whole, warn) = (&whole, &warn);
        let writes = templated(whole).filter(|volume| existing(volume).is_none()).map(|volume| {
            let created = claims.create(claim(whole, volume));
            async move { created.await.inspect_err(|error| warn(volume, &error.to_string())) }.boxed()
        });
        let writes = writes.collect();
        together(writes).await.map(|()| Next::Rest)
    }
}
