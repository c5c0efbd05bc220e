//! Deletes pods that no node will: those whose node has gone, and finished ones that would pile up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use minke_client::Error;
use minke_model::{Json, time};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::framework::{Change, Cluster, Controller, Key, Next, Object, Outcome, Queue, conditions, found, lock};
use crate::pods::{self, controller_of, is_finished, node_of};

/// Each takes a few kilobytes of memory, and keeps its logs.
const MAX_FINISHED: usize = 1000;
/// A node may be about to register, or to register again.
const QUARANTINE: Duration = Duration::from_secs(40);

/// Evicted pods come first, and then the oldest.
type Age = (bool, i64, Key);

struct Pods {
    cluster: Arc<Cluster>,
    queue: Queue,
    finished: Mutex<Finished>,
    /// When each pod was first found to have no node.
    stranded: Mutex<BTreeMap<Key, Instant>>,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let (finished, stranded) = Default::default();
    let this = Arc::new(Pods { cluster, queue: Queue::new("collect the pod"), finished, stranded });
    let Cluster { pods, nodes, .. } = &*this.cluster;
    pods.on_change(&this, Pods::see_pod);
    nodes.on_change(&this, |this, change| {
        if change.alters(|node| *node.digest(Host::of)) {
            this.cluster.pods.all().iter().for_each(|pod| this.queue.add(&pod.key));
        }
    });
    this.queue.work(&*this, &[pods, nodes]).await;
}

impl Pods {
    fn see_pod(&self, change: Change) {
        let (key, pod) = (change.key(), change.new.map(|pod| pod.value()).unwrap_or_default());
        if let Some(excess) = lock(&self.finished).see(key, &pod) {
            self.queue.add(&excess);
        }
        if pod.is_null() {
            lock(&self.stranded).remove(key);
        } else if fate(&pod, self.host_of(&pod)) != Fate::Stay {
            self.queue.add(key);
        }
    }

    fn host_of(&self, pod: &Value) -> Option<Host> {
        self.cluster.nodes.get(&Key::global(node_of(pod))).map(|node| *node.digest(Host::of))
    }

    /// No node will report its end, so that is done here, for an owner that counts failures.
    async fn abandon(&self, object: &Object, pod: &Value, conditions: Option<Value>) -> Result<(), Error> {
        if !is_finished(pod) {
            let mut status = json!({"phase": "Failed"});
            status.put("conditions", conditions.into());
            found(self.cluster.pods.patch_status(pod, status).await)?;
        }
        self.cluster.pods.delete(object, json!({"gracePeriodSeconds": 0})).await
    }
}

#[async_trait]
impl Controller for Pods {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { pods, nodes, .. } = &*self.cluster;
        let Some(object) = pods.get(key) else { return Ok(Next::Rest) };
        let pod = object.value();
        let fate = if lock(&self.finished).is_excess(key) { Fate::Go } else { fate(&pod, self.host_of(&pod)) };
        if fate != Fate::Stranded {
            lock(&self.stranded).remove(key);
        }
        match fate {
            Fate::Stay => {}
            Fate::Go => self.abandon(&object, &pod, None).await?,
            Fate::Stranded => {
                let waited = lock(&self.stranded).entry(key.clone()).or_insert_with(Instant::now).elapsed();
                if waited < QUARANTINE {
                    return Ok(Next::After(QUARANTINE - waited));
                }
                if nodes.read(&Key::global(node_of(&pod))).await?.is_none() {
                    let why = pods::disruption(&pod, "DeletionByPodGC", "PodGC: node no longer exists");
                    self.abandon(&object, &pod, Some(json!([why]))).await?;
                }
            }
        }
        Ok(Next::Rest)
    }
}

/// The finished pods that have not been deleted.
#[derive(Default)]
struct Finished {
    ages: BTreeMap<Key, Age>,
    /// The youngest, at most `MAX_FINISHED`.
    kept: BTreeSet<Age>,
}

impl Finished {
    /// `pod` is null if it has gone. Returns the pod that is now one too many.
    fn see(&mut self, key: &Key, pod: &Value) -> Option<Key> {
        if !is_finished(pod) || pod.is_deleting() {
            self.kept.remove(&self.ages.remove(key)?);
        } else if !self.ages.contains_key(key) {
            let created = time::read(&pod["metadata"]["creationTimestamp"]).map_or(0, |time| time.as_second());
            let age = (pod["status"]["reason"] != "Evicted", created, key.clone());
            self.ages.insert(key.clone(), age.clone());
            self.kept.insert(age);
        }
        if self.kept.len() > MAX_FINISHED { self.kept.pop_first().map(|(_, _, key)| key) } else { None }
    }

    fn is_excess(&self, key: &Key) -> bool {
        self.ages.get(key).is_some_and(|age| !self.kept.contains(age))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Host {
    Ready,
    NotReady,
    /// Not ready, and an administrator has said that it is off.
    OutOfService,
}

impl Host {
    fn of(node: &Value) -> Self {
        let is_off = |taint: &Value| taint["key"] == "node.kubernetes.io/out-of-service";
        match conditions::holds(node, "Ready") {
            true => Self::Ready,
            false if node["spec"]["taints"].items().iter().any(is_off) => Self::OutOfService,
            false => Self::NotReady,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Fate {
    Stay,
    Go,
    /// It goes if its node does not turn up.
    Stranded,
}

/// `host` is None if the pod's node does not exist.
fn fate(pod: &Value, host: Option<Host>) -> Fate {
    let is_unbound = node_of(pod).is_empty();
    let was_shut_down = is_finished(pod) && pods::is_shutdown(pod["status"]["reason"].text());
    match host {
        _ if is_unbound && pod.is_deleting() && !is_finished(pod) => Fate::Go,
        _ if is_unbound => Fate::Stay,
        None => Fate::Stranded,
        Some(Host::OutOfService) if pod.is_deleting() => Fate::Go,
        // Its owner replaces it, so every restart of the machine would leave another.
        Some(Host::Ready) if was_shut_down && controller_of(pod).is_some() && !pod.is_deleting() => Fate::Go,
        Some(_) => Fate::Stay,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(node: &str, phase: &str, reason: &str, metadata: Value) -> Value {
        json!({"metadata": metadata, "spec": {"nodeName": node}, "status": {"phase": phase, "reason": reason}})
    }

    #[test]
    fn a_pod_goes_when_no_node_will_see_to_it() {
        let (bare, owned) = (json!({}), json!({"ownerReferences": [{"controller": true}]}));
        let deleting = json!({"deletionTimestamp": "2000-01-01T00:00:00Z"});
        for (node, phase, reason, metadata, host, expected) in [
            ("", "Pending", "", &bare, None, Fate::Stay),
            ("", "Pending", "", &deleting, None, Fate::Go),
            ("", "Failed", "", &deleting, None, Fate::Stay),
            ("n", "Running", "", &bare, None, Fate::Stranded),
            ("n", "Running", "", &deleting, Some(Host::NotReady), Fate::Stay),
            ("n", "Running", "", &deleting, Some(Host::OutOfService), Fate::Go),
            ("n", "Running", "", &bare, Some(Host::OutOfService), Fate::Stay),
            ("n", "Succeeded", "Terminated", &owned, Some(Host::Ready), Fate::Go),
            ("n", "Failed", "NodeShutdown", &owned, Some(Host::Ready), Fate::Go),
            ("n", "Failed", "Terminated", &owned, Some(Host::NotReady), Fate::Stay),
            ("n", "Failed", "Terminated", &bare, Some(Host::Ready), Fate::Stay),
            ("n", "Failed", "", &owned, Some(Host::Ready), Fate::Stay),
        ] {
            let pod = pod(node, phase, reason, metadata.clone());
            assert_eq!(fate(&pod, host), expected, "{pod}");
        }
    }

    #[test]
    fn beyond_the_threshold_the_evicted_go_first_and_then_the_oldest() {
        let (mut finished, mut excess) = (Finished::default(), Vec::new());
        for index in (0..MAX_FINISHED as i64 + 2).rev() {
            let created = json!({"creationTimestamp": time::write(time::after(jiff::Timestamp::UNIX_EPOCH, index))});
            let pod = pod("n", "Failed", if index == 500 { "Evicted" } else { "" }, created);
            excess.extend(finished.see(&Key::global(&index.to_string()), &pod));
        }
        assert_eq!(excess, ["500", "0"].map(Key::global));
        assert!(finished.is_excess(&excess[0]) && !finished.is_excess(&Key::global("1")));
        finished.see(&excess[0], &Value::Null);
        assert!(!finished.is_excess(&excess[0]));
    }
}
