//! A pod is deleted from a node with a NoExecute taint, once its toleration has run out.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use minke_model::{Json, placement};
use serde_json::Value;
use tokio::time::Instant;

use crate::framework::{Change, Cluster, Controller, Event, Key, Next, Outcome, Queue, lock};
use crate::pods;

/// Taints, each with when this process first saw it. `timeAdded` may be from before a long stop, or from a wrong clock.
type Seen = Vec<(Value, Instant)>;

struct Evictions {
    cluster: Arc<Cluster>,
    queue: Queue,
    /// Only the nodes that have a NoExecute taint.
    taints: Mutex<BTreeMap<Key, Seen>>,
    /// When each pod was first seen on one of those.
    arrivals: Mutex<BTreeMap<Key, Instant>>,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let (taints, arrivals) = Default::default();
    let this = Arc::new(Evictions { cluster, queue: Queue::new("evict the pod"), taints, arrivals });
    let Cluster { nodes, pods, .. } = &*this.cluster;
    nodes.on_change(&this, Evictions::see_node);
    pods.on_change(&this, |this, change| {
        if change.new.is_none() {
            lock(&this.arrivals).remove(change.key());
        } else if !lock(&this.taints).is_empty() {
            this.queue.add(change.key());
        }
    });
    this.queue.work(&*this, &[nodes, pods]).await;
}

impl Evictions {
    fn see_node(&self, change: Change) {
        let node = change.new.map(|node| node.value()).unwrap_or_default();
        let mut taints = lock(&self.taints);
        let old = taints.remove(change.key()).unwrap_or_default();
        let since = |taint: &Value| {
            let known = old.iter().find(|(known, _)| known["key"] == taint["key"] && known["value"] == taint["value"]);
            (taint.clone(), known.map_or_else(Instant::now, |(_, since)| *since))
        };
        let new =
            Seen::from_iter(node["spec"]["taints"].items().iter().filter(|it| it["effect"] == "NoExecute").map(since));
        if !new.is_empty() {
            if new != old {
                self.cluster.pods.all().iter().for_each(|pod| self.queue.add(&pod.key));
            }
            taints.insert(change.key().clone(), new);
        }
    }
}

#[async_trait]
impl Controller for Evictions {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { pods, recorder, .. } = &*self.cluster;
        let (object, pod, patience) = {
            // Under the lock, so that nothing is noted of a pod after the news that it has gone.
            let mut arrivals = lock(&self.arrivals);
            let Some(object) = pods.get(key).filter(|pod| !pod.is_deleting()) else { return Ok(Next::Rest) };
            let (pod, taints, now) = (object.value(), lock(&self.taints), Instant::now());
            let Some(taints) = taints.get(&Key::global(pods::node_of(&pod))) else { return Ok(Next::Rest) };
            let patience =
                patience(&pod["spec"]["tolerations"], taints, *arrivals.entry(key.clone()).or_insert(now), now);
            (object, pod, patience)
        };
        if patience != Next::After(Duration::ZERO) {
            return Ok(patience);
        }
        pods::disrupt(pods, &object, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint")
            .await?;
        let message = format!("Marking for deletion Pod {key}");
        recorder.record(
            &pods.resource,
            &pod,
            Event::normal("taint-eviction-controller", "TaintManagerEviction", &message),
        );
        Ok(Next::Rest)
    }
}

/// How much longer the pod may stay. Each toleration runs from when the pod and the taint met.
fn patience(tolerations: &Value, taints: &Seen, arrival: Instant, now: Instant) -> Next {
    let left = |(taint, since): &(Value, Instant)| {
        let seconds =
            placement::toleration(tolerations, taint).map_or(Some(0), |it| it["tolerationSeconds"].as_i64())?;
        Some(Duration::from_secs(seconds.max(0).unsigned_abs()).saturating_sub(now - arrival.max(*since)))
    };
    taints.iter().filter_map(left).min().map_or(Next::Rest, Next::After)
}

#[test]
fn the_toleration_that_ends_first_decides() {
    use serde_json::json;
    let start = Instant::now();
    let at = |seconds| start + Duration::from_secs(seconds);
    let taint = |key: &str, since| (json!({"key": key, "effect": "NoExecute"}), at(since));
    let taints = vec![taint("old", 0), taint("new", 90)];
    let left = |old: Value, new: Value, arrival| {
        let toleration = |key: &str, seconds| json!({"key": key, "operator": "Exists", "tolerationSeconds": seconds});
        patience(&json!([toleration("old", old), toleration("new", new)]), &taints, at(arrival), at(100))
    };
    let after = |seconds| Next::After(Duration::from_secs(seconds));
    assert_eq!(left(Value::Null, Value::Null, 0), Next::Rest);
    assert_eq!(left(json!(300), json!(30), 0), after(20));
    assert_eq!(left(json!(60), Value::Null, 0), after(0));
    assert_eq!(left(json!(60), Value::Null, 95), after(55));
    assert_eq!(left(json!(i64::MAX), json!(-1), 0), after(0));
    assert_eq!(patience(&json!([{"key": "old", "operator": "Exists"}]), &taints, start, at(100)), after(0));
}
