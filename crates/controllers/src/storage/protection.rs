//! Holds a deleted claim while a pod has it, and a deleted volume while a claim has it.

use std::sync::Arc;

use async_trait::async_trait;
use minke_client::{Error, escaped};
use minke_model::Json;
use serde_json::Value;

use super::{add_finalizer, claims_of, has_finalizer, is_made_for};
use crate::framework::{Cache, Change, Cluster, Controller, Key, Next, Outcome, Queue};
use crate::pods::node_of;

const OF_CLAIM: &str = "kubernetes.io/pvc-protection";
const OF_VOLUME: &str = "kubernetes.io/pv-protection";
const PAGE: usize = 250;

/// A key with a namespace is a claim's, and any other a volume's.
struct Protection {
    cluster: Arc<Cluster>,
    queue: Queue,
}

pub(super) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(Protection { cluster, queue: Queue::new("protect or let go of") });
    let Cluster { claims, volumes, pods, .. } = &*this.cluster;
    claims.on_change(&this, |this, change| this.queue.add(change.key()));
    volumes.on_change(&this, |this, change| this.queue.add(change.key()));
    pods.on_change(&this, Protection::see_pod);
    this.queue.work(&*this, &[claims, volumes, pods]).await;
}

/// A pod that has finished still does, as long as it exists. But one that waits only for its dependents to go must not
/// hold the claim that it owns.
pub(super) fn uses(pod: &Value, claim: &Value) -> bool {
    let is_shut_down = pod.is_deleting() && pod["metadata"]["deletionGracePeriodSeconds"] == 0;
    let holds_its_own = is_made_for(claim, pod) && !is_shut_down;
    !node_of(pod).is_empty()
        && claims_of(pod).any(|(name, is_ephemeral)| name == claim.name() && (!is_ephemeral || holds_its_own))
}

impl Protection {
    fn see_pod(&self, change: Change) {
        if change.new.is_none_or(|pod| pod.is_deleting()) {
            let pod = change.object.value();
            claims_of(&pod).for_each(|(name, _)| self.queue.add(&Key::new(pod.namespace(), &name)));
        }
    }

    /// The cache's word is enough to keep a claim, and not to let it go.
    async fn is_used(&self, claim: &Value) -> Result<bool, Error> {
        let Cluster { client, pods, .. } = &*self.cluster;
        if pods.within(claim.namespace(), |_| true).iter().any(|pod| uses(&pod.value(), claim)) {
            return Ok(true);
        }
        let (path, mut rest) = (pods.resource.collection(claim.namespace()), String::new());
        loop {
            let page = client.get(&format!("{path}?limit={PAGE}&continue={}", escaped(&rest))).await?;
            if page["items"].items().iter().any(|pod| uses(pod, claim)) {
                return Ok(true);
            }
            rest = page["metadata"]["continue"].text().into();
            if rest.is_empty() {
                return Ok(false);
            }
        }
    }
}

#[async_trait]
impl Controller for Protection {
    async fn sync(&self, key: &Key) -> Outcome {
        let is_claim = !key.namespace().is_empty();
        let (cache, finalizer): (&Cache, _) =
            if is_claim { (&self.cluster.claims, OF_CLAIM) } else { (&self.cluster.volumes, OF_VOLUME) };
        let Some(object) = cache.value(key) else { return Ok(Next::Rest) };
        match (object.is_deleting(), has_finalizer(&object, finalizer)) {
            (false, false) => add_finalizer(cache, &object, finalizer).await?,
            (true, true) => {
                let is_used =
                    if is_claim { self.is_used(&object).await? } else { object["status"]["phase"] == "Bound" };
                if !is_used {
                    cache.release(&object, finalizer).await?;
                }
            }
            _ => {}
        }
        Ok(Next::Rest)
    }
}
