//! Binds each pod to a node, or says why there is none for it.
//!
//! Decisions are made one at a time, in order of priority, and each is assumed to hold while its write is in flight.
//!
//! | Module | Has |
//! |---|---|
//! | `world` | what holds room on which node, and which pods wait for what |
//! | `node`, `tenant` | a node and a pod, as far as they matter here |
//! | `decision` | what to do with one pod: a pure function of the rest |
//! | `filters`, `affinity`, `spread`, `volumes` | why a node will not do |
//! | `scores` | which is best of those that will |
//! | `preemption` | which pods must make way |

mod affinity;
mod decision;
mod filters;
mod node;
mod preemption;
mod scores;
mod spread;
mod tenant;
#[cfg(test)]
mod tests;
mod volumes;
mod world;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::FutureExt;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};

use self::decision::{Decision, Refusal, Surroundings, decide};
use self::tenant::Candidate;
use self::volumes::Preparation;
use self::world::{Wake, World};
use crate::framework::conditions::{self, Condition};
use crate::framework::{Change, Cluster, Controller, Event, Key, Next, Object, Outcome, Queue, lock, together};
use crate::pods;
use crate::storage::{SELECTED_NODE, matching};

const NAME: &str = "default-scheduler";

struct Scheduler {
    cluster: Arc<Cluster>,
    queue: Queue,
    world: Mutex<World>,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(Scheduler { cluster, queue: Queue::new("schedule the pod"), world: Mutex::default() });
    let Cluster { pods, nodes, namespaces, claims, volumes, storage_classes, budgets, .. } = &*this.cluster;
    pods.on_change(&this, Scheduler::see_pod);
    nodes.on_change(&this, |this, change| this.change(|world| world.see_node(change.key(), change.new)));
    namespaces.on_change(&this, |this, _| this.change(|_| Wake::ForPeers));
    claims.on_change(&this, |this, _| this.change(|_| Wake::ForVolumes));
    volumes.on_change(&this, |this, _| this.change(|_| Wake::ForVolumes));
    storage_classes.on_change(&this, |this, _| this.change(|_| Wake::ForVolumes));
    this.queue.work(&*this, &[pods, nodes, namespaces, claims, volumes, storage_classes, budgets]).await;
}

/// Whether it is this scheduler's to place, and ready to be.
fn is_pending(pod: &Value) -> bool {
    pods::node_of(pod).is_empty()
        && pod["spec"]["schedulerName"] == NAME
        && pod["spec"]["schedulingGates"].items().is_empty()
        && !pod.is_deleting()
        && !pods::is_finished(pod)
}

impl Scheduler {
    fn change(&self, change: impl FnOnce(&mut World) -> Wake) {
        let mut world = lock(&self.world);
        let wake = change(&mut world);
        self.queue.add_ranked(&mut world.woken(wake));
    }

    fn see_pod(&self, change: Change) {
        let pod = change.new.map(|new| new.value()).unwrap_or_default();
        self.change(|world| world.see_pod(change.object, &pod));
        // What is written here of its status must not cut its back-off short.
        let is_same = |old: &Arc<Object>| old.has_labels_of(change.object) && old.value()["spec"] == pod["spec"];
        if is_pending(&pod) && !change.old.is_some_and(is_same) {
            self.queue.add_ranked(&mut std::iter::once((change.key(), tenant::rank(&pod))));
        }
    }

    fn decide(&self, key: &Key) -> Option<(Value, Decision)> {
        // The pod is read under the lock, so any news of it that this misses reaches the world afterwards.
        let mut world = lock(&self.world);
        let object = self.cluster.pods.get(key).filter(|_| !world.has_placed(key))?;
        let pod = Some(object.value()).filter(is_pending)?;
        let candidate = Candidate::new(&object, &pod, world.nomination(key));
        let decision = decide(&candidate, &world.nodes(), &world.tenants(), &*self.cluster);
        let wake = world.assume(candidate, &decision);
        self.queue.add_ranked(&mut world.woken(wake).filter(|(other, _)| *other != key));
        Some((pod, decision))
    }

    async fn bind(&self, key: &Key, pod: &Value, node: &str) -> Result<(), Error> {
        let Cluster { client, pods, recorder, .. } = &*self.cluster;
        let binding = json!({
            "apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod.name(), "uid": pod.uid()},
            "target": {"kind": "Node", "name": node},
        });
        let Err(error) = client.post(&(pods.resource.path(key) + "/binding"), &binding).await else {
            let message = format!("Successfully assigned {key} to {node}");
            recorder.record(&pods.resource, pod, Event::normal(NAME, "Scheduled", &message));
            return Ok(());
        };
        self.change(|world| world.forget_assumption(key));
        if !matches!(error.code(), Some(404 | 409)) {
            self.report(pod, "SchedulerError", &format!("binding rejected: {error}"), None).await?;
        }
        Err(error)
    }

    /// The news of each claim's binding brings the pod round again.
    async fn prepare(&self, node: &str, preparations: &[Preparation]) -> Result<(), Error> {
        let Cluster { claims, volumes, .. } = &*self.cluster;
        let mut writes = Vec::new();
        for preparation in preparations {
            let (cache, object, patch) = match preparation {
                Preparation::Reserve { volume, claim } => (volumes, volume, matching::reservation(volume, claim)),
                Preparation::SelectNode { claim } => {
                    (claims, claim, json!({"metadata": {"annotations": {SELECTED_NODE: node}}}))
                }
            };
            writes.push(cache.merge(object, "", patch).boxed());
        }
        together(writes).await
    }

    async fn refuse(&self, pod: &Value, Refusal { message, nomination, victims }: &Refusal) -> Result<(), Error> {
        let Cluster { pods, recorder, .. } = &*self.cluster;
        let preempt = async |victim: &Object| {
            let why = format!("{NAME}: preempting to accommodate a higher priority pod");
            pods::disrupt(pods, victim, "PreemptionByScheduler", &why).await?;
            let message =
                format!("Preempted by pod {} on node {}", pod.uid(), nomination.as_deref().unwrap_or_default());
            recorder.record(&pods.resource, &victim.value(), Event::normal(NAME, "Preempted", &message));
            Ok(())
        };
        let mut writes = vec![self.report(pod, "Unschedulable", message, nomination.as_deref()).boxed()];
        for victim in victims.iter().filter(|victim| !victim.is_deleting()) {
            writes.push(preempt(victim).boxed());
        }
        together(writes).await
    }

    async fn report(&self, pod: &Value, reason: &str, message: &str, nomination: Option<&str>) -> Result<(), Error> {
        let Cluster { pods, recorder, .. } = &*self.cluster;
        let condition = Condition { kind: "PodScheduled", status: "False", reason, message };
        if condition.is_in(pod) && pod["status"]["nominatedNodeName"].as_str() == nomination {
            return Ok(());
        }
        let conditions = conditions::with(pod, [pods::condition(pod, condition)]);
        let status = json!({"conditions": conditions, "nominatedNodeName": nomination});
        pods.merge(pod, "/status", json!({"status": status})).await?;
        recorder.record(&pods.resource, pod, Event::warning(NAME, "FailedScheduling", message));
        Ok(())
    }
}

#[async_trait]
impl Controller for Scheduler {
    async fn sync(&self, key: &Key) -> Outcome {
        match self.decide(key) {
            Some((pod, Decision::Bind(node))) => self.bind(key, &pod, &node).await?,
            Some((_, Decision::Prepare(node, preparations))) => self.prepare(&node, &preparations).await?,
            Some((pod, Decision::Refuse(refusal))) => self.refuse(&pod, &refusal).await?,
            None => {}
        }
        Ok(Next::Rest)
    }
}

impl Surroundings for Cluster {
    fn namespace(&self, name: &str) -> Option<Arc<Object>> {
        self.namespaces.get(&Key::global(name))
    }

    fn claim(&self, key: &Key) -> Option<Value> {
        self.claims.value(key)
    }

    fn volume(&self, name: &str) -> Option<Value> {
        self.volumes.value(&Key::global(name))
    }

    fn volumes(&self) -> Vec<Value> {
        self.volumes.all().iter().map(|volume| volume.value()).collect()
    }

    fn storage_class(&self, name: &str) -> Option<Value> {
        self.storage_classes.value(&Key::global(name))
    }

    fn budgets(&self) -> Vec<Value> {
        self.budgets.all().iter().map(|budget| budget.value()).collect()
    }
}
