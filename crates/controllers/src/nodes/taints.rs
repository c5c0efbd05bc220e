//! A Node's conditions and its cordon, as taints.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use jiff::Timestamp;
use minke_model::{Json, time};
use serde_json::{Value, json};

use crate::framework::{Change, Cluster, Controller, Key, Next, Outcome, Queue, conditions, lock};

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
/// A taint's key, and the condition and status that it stands for.
const OF_CONDITIONS: [(&str, &str, &str); 6] = [
    (NOT_READY, "Ready", "False"),
    (UNREACHABLE, "Ready", "Unknown"),
    ("node.kubernetes.io/memory-pressure", "MemoryPressure", "True"),
    ("node.kubernetes.io/disk-pressure", "DiskPressure", "True"),
    ("node.kubernetes.io/pid-pressure", "PIDPressure", "True"),
    ("node.kubernetes.io/network-unavailable", "NetworkUnavailable", "True"),
];

struct Taints {
    cluster: Arc<Cluster>,
    queue: Queue,
    ready: Mutex<BTreeSet<Key>>,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(Taints { cluster, queue: Queue::new("set the taints of the Node"), ready: Mutex::default() });
    this.cluster.nodes.on_change(&this, Taints::see);
    this.queue.work(&*this, &[&this.cluster.nodes]).await;
}

impl Taints {
    fn see(&self, change: Change) {
        let mut ready = lock(&self.ready);
        let was_none_ready = ready.is_empty();
        match change.new.is_some_and(|node| conditions::holds(&node.value(), "Ready")) {
            true => ready.insert(change.key().clone()),
            false => ready.remove(change.key()),
        };
        self.queue.add(change.key());
        if ready.is_empty() != was_none_ready {
            self.cluster.nodes.all().iter().for_each(|node| self.queue.add(&node.key));
        }
    }
}

#[async_trait]
impl Controller for Taints {
    async fn sync(&self, key: &Key) -> Outcome {
        let Some(node) = self.cluster.nodes.value(key) else { return Ok(Next::Rest) };
        let is_any_ready = !lock(&self.ready).is_empty();
        let taints = taints_of(&node, is_any_ready, Timestamp::now());
        if taints != node["spec"]["taints"].items() {
            self.cluster.nodes.merge(&node, "", json!({"spec": {"taints": taints}})).await?;
        }
        Ok(Next::Rest)
    }
}

/// While no node is ready, pods have nowhere to go, and no taint evicts them.
fn taints_of(node: &Value, is_any_ready: bool, now: Timestamp) -> Vec<Value> {
    let mut own = vec![(UNSCHEDULABLE, "NoSchedule", node["spec"]["unschedulable"] == true)];
    for (key, condition, status) in OF_CONDITIONS {
        let holds = node.condition(condition)["status"] == status;
        own.push((key, "NoSchedule", holds));
        own.extend((condition == "Ready").then_some((key, "NoExecute", holds && is_any_ready)));
    }
    let mut taints = node["spec"]["taints"].items().to_vec();
    for (key, effect, is_wanted) in own {
        let is_it = |taint: &Value| taint["key"] == key && taint["effect"] == effect;
        if !is_wanted {
            taints.retain(|taint| !is_it(taint));
        } else if !taints.iter().any(is_it) {
            taints.push(json!({"key": key, "effect": effect, "timeAdded": time::write(now)}));
        }
    }
    taints
}

#[test]
fn taints_follow_conditions_and_leave_those_of_users_alone() {
    let taints = |ready: &str, disk: &str, is_cordoned: bool, is_any_ready: bool| {
        let old = json!([{"key": NOT_READY, "effect": "NoSchedule"}, {"key": "own/gpu", "effect": "NoExecute"}]);
        let conditions = json!([{"type": "Ready", "status": ready}, {"type": "DiskPressure", "status": disk}]);
        let node = json!({"spec": {"unschedulable": is_cordoned, "taints": old}, "status": {"conditions": conditions}});
        let short = |it: &Value| format!("{}:{}", it["key"].text().rsplit('/').next().unwrap(), it["effect"].text());
        Vec::from_iter(taints_of(&node, is_any_ready, Timestamp::UNIX_EPOCH).iter().map(short)).join(" ")
    };
    assert_eq!(taints("True", "False", false, true), "gpu:NoExecute");
    assert_eq!(taints("True", "True", true, true), "gpu:NoExecute unschedulable:NoSchedule disk-pressure:NoSchedule");
    assert_eq!(taints("False", "False", false, true), "not-ready:NoSchedule gpu:NoExecute not-ready:NoExecute");
    assert_eq!(taints("False", "False", false, false), "not-ready:NoSchedule gpu:NoExecute");
    assert_eq!(taints("Unknown", "Unknown", false, true), "gpu:NoExecute unreachable:NoSchedule unreachable:NoExecute");
}
