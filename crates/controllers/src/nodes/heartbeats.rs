//! A node that has fallen silent has Unknown conditions, and pods that are not ready.
//!
//! No time that an object states is believed. Silence is measured on this process's monotonic clock, which stands still
//! while the machine sleeps, and only counts while this process is awake and can hear.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use jiff::Timestamp;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::framework::conditions::{self, Condition};
use crate::framework::{Cluster, Controller, Event, Key, Next, Object, Outcome, Queue, Write, lock, together};
use crate::pods;

const LEASES: &str = "kube-node-lease";
/// A node is suspected after this much silence, and then has a last chance, longer than the time between two renewals.
const SILENCE: Duration = Duration::from_secs(35);
const LAST_CHANCE: Duration = Duration::from_secs(15);
/// A timer that is later than this shows that the process was frozen, and the node perhaps with it.
const LATENESS: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
struct Pulse {
    heard: Instant,
    suspected: Option<Instant>,
}

impl Pulse {
    fn at(heard: Instant) -> Self {
        Self { heard, suspected: None }
    }

    /// How much longer to wait, or None if it has lapsed. `deaf` is when the watch of leases was last failing.
    fn patience(&mut self, deaf: Option<Instant>, now: Instant) -> Option<Duration> {
        if let Some(deaf) = deaf.filter(|deaf| *deaf > self.heard) {
            *self = Self::at(deaf);
        }
        if now < self.heard + SILENCE {
            return Some(self.heard + SILENCE - now);
        }
        self.suspected.take_if(|since| now > *since + LAST_CHANCE + LATENESS);
        let end = *self.suspected.get_or_insert(now) + LAST_CHANCE;
        (now < end).then(|| end - now)
    }
}

struct Heartbeats {
    cluster: Arc<Cluster>,
    queue: Queue,
    pulses: Mutex<BTreeMap<Key, Pulse>>,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(Heartbeats { cluster, queue: Queue::new("mark the silent Node"), pulses: Mutex::default() });
    let Cluster { nodes, leases, pods, .. } = &*this.cluster;
    nodes.on_change(&this, |this, change| {
        if change.new.is_none() {
            lock(&this.pulses).remove(change.key());
        } else if change.alters(|node| node.value().condition("Ready").clone()) {
            lock(&this.pulses).insert(change.key().clone(), Pulse::at(Instant::now()));
            this.queue.add(change.key());
        }
    });
    leases.on_write(&this, |this, change| {
        if change.new.is_some() && change.key().namespace() == LEASES {
            lock(&this.pulses).entry(Key::global(change.key().name())).and_modify(|it| *it = Pulse::at(Instant::now()));
        }
    });
    this.queue.work(&*this, &[nodes, leases, pods]).await;
}

#[async_trait]
impl Controller for Heartbeats {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { nodes, leases, recorder, .. } = &*self.cluster;
        let Some(node) = nodes.value(key) else { return Ok(Next::Rest) };
        if node.condition("Ready")["status"] == "Unknown" {
            return self.mark_pods(key.name()).await.map(|()| Next::Rest);
        }
        let mut patience = Some(SILENCE);
        if let Some(pulse) = lock(&self.pulses).get_mut(key) {
            patience = pulse.patience(leases.last_failure(), Instant::now());
        }
        if let Some(wait) = patience {
            return Ok(Next::After(wait));
        }
        // The silence may be that of the API, or of the watch.
        let lease = Key::new(LEASES, key.name());
        let known = leases.value(&lease).unwrap_or_default();
        let version = |lease: &Value| lease["metadata"]["resourceVersion"].clone();
        if !leases.read(&lease).await.is_ok_and(|live| version(&live.unwrap_or_default()) == version(&known)) {
            lock(&self.pulses).entry(key.clone()).and_modify(|pulse| *pulse = Pulse::at(Instant::now()));
            return Ok(Next::After(SILENCE));
        }
        nodes.merge(&node, "/status", json!({"status": {"conditions": unknown(&node, Timestamp::now())}})).await?;
        let message = format!("Node {key} status is now: NodeNotReady");
        recorder.record(&nodes.resource, &node, Event::normal("node-controller", "NodeNotReady", &message));
        Ok(Next::Rest)
    }
}

impl Heartbeats {
    async fn mark_pods(&self, node: &str) -> Result<(), Error> {
        let Cluster { pods, recorder, .. } = &*self.cluster;
        let mark = async |object: &Object| {
            let pod = object.value();
            if pods::node_of(&pod) == node && conditions::holds(&pod, "Ready") {
                let unready =
                    pods::condition(&pod, Condition { kind: "Ready", status: "False", reason: "", message: "" });
                pods.patch_status(&pod, json!({"conditions": [unready]})).await?;
                let event = Event::warning("node-controller", "NodeNotReady", "Node is not ready");
                recorder.record(&pods.resource, &pod, event);
            }
            Ok(())
        };
        let (all, mut writes) = (pods.all(), Vec::<Write>::new());
        for pod in &all {
            writes.push(mark(pod).boxed());
        }
        together(writes).await
    }
}

fn unknown(node: &Value, now: Timestamp) -> Value {
    let of = |kind| {
        let (reason, message) = match node.condition(kind) {
            Value::Null => ("NodeStatusNeverUpdated", "Kubelet never posted node status."),
            _ => ("NodeStatusUnknown", "Kubelet stopped posting node status."),
        };
        let mut condition = Condition { kind, status: "Unknown", reason, message }.of(node, now);
        condition.put("lastHeartbeatTime", node.condition(kind)["lastHeartbeatTime"].clone());
        condition
    };
    conditions::with(node, ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"].map(of))
}

#[test]
fn silence_counts_only_while_this_process_is_awake_and_can_hear() {
    let start = Instant::now();
    let at = |seconds| start + Duration::from_secs(seconds);
    let waits = |deaf: Option<u64>, looks: &[u64]| {
        let mut pulse = Pulse::at(start);
        Vec::from_iter(looks.iter().map(|now| pulse.patience(deaf.map(at), at(*now)).map(|wait| wait.as_secs())))
    };
    assert_eq!(waits(None, &[0, 35, 40, 50]), [Some(35), Some(15), Some(10), None]);
    assert_eq!(waits(None, &[1000, 1015]), [Some(15), None], "frozen before it was suspected");
    assert_eq!(waits(None, &[35, 1000, 1015]), [Some(15), Some(15), None], "frozen afterwards");
    assert_eq!(waits(Some(30), &[35, 65, 80]), [Some(30), Some(15), None], "the API was away");
}
