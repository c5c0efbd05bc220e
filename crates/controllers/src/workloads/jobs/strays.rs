//! Takes the tracking finalizer off a pod that no Job is going to count: one whose Job has finished, is going or has
//! gone, or has let go of it.

use std::sync::Arc;

use async_trait::async_trait;
use minke_model::Json;
use serde_json::Value;

use super::{ending, is_managed_elsewhere};
use crate::framework::{Cluster, Controller, Key, Next, Object, Outcome, Queue, found};
use crate::workloads::pod::{Facts, TRACKING};

struct Strays {
    cluster: Arc<Cluster>,
    queue: Queue,
}

pub(in crate::workloads) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(Strays { cluster, queue: Queue::new("take the Job's finalizer off the pod") });
    let Cluster { pods, jobs, .. } = &*this.cluster;
    jobs.on_change(&this, |this, change| {
        if change.old.is_some() && change.new.is_none_or(|job| !counts(&job.value())) {
            let is_held = |pod: &Object| pod.is_controlled_by(&change.object.uid) && Facts::of(pod).is_tracked;
            this.cluster.pods.within(change.key().namespace(), is_held).iter().for_each(|pod| this.queue.add(&pod.key));
        }
    });
    pods.on_change(&this, |this, change| {
        if change.new.is_some_and(|pod| Facts::of(pod).is_tracked) {
            this.queue.add(change.key());
        }
    });
    this.queue.work(&*this, &[pods, jobs]).await;
}

/// Whether some controller is still counting this Job's pods.
fn counts(job: &Value) -> bool {
    is_managed_elsewhere(job) || ending(job).is_none() && !job.is_deleting()
}

#[async_trait]
impl Controller for Strays {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { pods, jobs, .. } = &*self.cluster;
        let Some(pod) = pods.get(key).filter(|pod| Facts::of(pod).is_tracked) else { return Ok(Next::Rest) };
        if let Some(owner) = pod.controller().filter(|owner| owner.kind == "Job") {
            let key = Key::new(key.namespace(), owner.name);
            let will_count = |job: Option<Value>| job.is_some_and(|job| job.uid() == owner.uid && counts(&job));
            if will_count(jobs.value(&key)) || will_count(jobs.read(&key).await?) {
                return Ok(Next::Rest);
            }
        }
        found(pods.release(&pod.value(), TRACKING).await).map(|_| Next::Rest)
    }
}
