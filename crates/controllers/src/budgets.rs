//! How many of its pods each PodDisruptionBudget can spare.
//!
//! The API's eviction takes one from `disruptionsAllowed` and notes the pod in `disruptedPods`. A pod that is noted there
//! does not count as healthy, so the count is right even before its deletion has been seen.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use minke_client::Error;
use minke_model::{Json, LabelSelector, time};
use serde_json::{Value, json};

use crate::framework::conditions::{self, Condition};
use crate::framework::{Cluster, Controller, Event, Inventory, Key, Next, Outcome, Queue, found, lock};
use crate::pods::{controller_of, share};

const SOURCE: &str = "controllermanager";
/// A pod that is still there so long after its eviction was granted is not going to go.
const EVICTION_SECONDS: i64 = 120;

struct Budgets {
    cluster: Arc<Cluster>,
    inventory: Arc<Inventory>,
    queue: Queue,
    selectors: Mutex<BTreeMap<Key, LabelSelector>>,
}

pub(crate) async fn run(cluster: Arc<Cluster>, inventory: Arc<Inventory>) {
    let queue = Queue::new("count the pods of the PodDisruptionBudget");
    let this = Arc::new(Budgets { cluster, inventory, queue, selectors: Mutex::default() });
    let Cluster { budgets, pods, .. } = &*this.cluster;
    budgets.on_change(&this, |this, change| {
        match change.new.and_then(|budget| selector_of(&budget.value())) {
            Some(selector) => lock(&this.selectors).insert(change.key().clone(), selector),
            None => lock(&this.selectors).remove(change.key()),
        };
        this.queue.add(change.key());
    });
    pods.on_change(&this, |this, change| {
        for (key, selector) in Key::within(&lock(&this.selectors), change.key().namespace()) {
            if change.versions().any(|pod| pod.matches(selector)) {
                this.queue.add(key);
            }
        }
    });
    this.inventory.listed().await;
    this.queue.work(&*this, &[budgets, pods]).await;
}

/// With none it covers no pod, and with an empty one all of its namespace's.
pub(crate) fn selector_of(budget: &Value) -> Option<LabelSelector> {
    Some(&budget["spec"]["selector"]).filter(|selector| !selector.is_null()).map(LabelSelector::of)
}

#[async_trait]
impl Controller for Budgets {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { budgets, pods, recorder, .. } = &*self.cluster;
        let Some(budget) = budgets.value(key) else { return Ok(Next::Rest) };
        let selector = selector_of(&budget);
        let covered = pods.within(key.namespace(), |pod| selector.as_ref().is_some_and(|it| pod.matches(it)));
        let covered = Vec::from_iter(covered.iter().map(|pod| Covered::of(&pod.value())));
        let is_by_scale = !budget["spec"]["maxUnavailable"].is_null() || budget["spec"]["minAvailable"].is_string();
        let expected = if is_by_scale { self.scale(key.namespace(), &covered).await } else { Ok(covered.len() as i64) };
        let failure = expected.as_ref().err().map(Error::to_string);
        let counted = failure.as_deref().map_or(Ok(*expected.as_ref().unwrap_or(&0)), Err);
        let (mut status, next) = status_of(&budget, &covered, counted, Timestamp::now());
        if status.entries().any(|(name, value)| budget["status"][name] != *value) {
            let warn =
                |reason, text: &str| recorder.record(&budgets.resource, &budget, Event::warning(SOURCE, reason, text));
            if let Some(failure) = &failure {
                warn("CalculateExpectedPodCountFailed", failure);
            } else if is_by_scale && covered.iter().any(|pod| pod.controller.is_none()) {
                warn(
                    "UnmanagedPods",
                    "A pod with no controller is not among those expected: give minAvailable a number",
                );
            }
            for (name, _) in budget["status"]["disruptedPods"].entries() {
                // In a merge patch, null takes an entry out.
                status.at("disruptedPods").at(name);
            }
            budgets.merge(&budget, "/status", json!({"status": status})).await?;
        }
        expected.map(|_| next)
    }
}

impl Budgets {
    /// How many replicas the controllers of these pods want.
    async fn scale(&self, namespace: &str, pods: &[Covered]) -> Result<i64, Error> {
        let mut controllers = BTreeMap::new();
        for reference in pods.iter().filter_map(|pod| pod.controller.as_ref()) {
            let key = Key::new(namespace, reference["name"].text());
            let set = self.inventory.cache_of(reference).filter(|_| reference["kind"] == "ReplicaSet");
            let set = set.and_then(|sets| sets.value(&key)).unwrap_or_default();
            // During a rollout, a Deployment's ReplicaSets together want more than it does.
            let reference = controller_of(&set).filter(|owner| owner["kind"] == "Deployment").unwrap_or(reference);
            controllers.insert(reference["uid"].text().to_owned(), reference.clone());
        }
        let mut sum = 0;
        for (uid, reference) in controllers {
            let (kind, name) = (reference["kind"].text(), reference["name"].text());
            let path = self.inventory.cache_of(&reference).map(|it| it.resource.path(&Key::new(namespace, name)));
            let scale = match path {
                Some(path) => found(self.cluster.client.get(&(path + "/scale")).await)?,
                None => None,
            };
            let scale = scale.filter(|scale| scale.uid() == uid).ok_or_else(|| Error::Refused {
                code: 404,
                message: format!("the pods' controller, {kind} {name}, is gone or has no scale subresource"),
                retry_after: Duration::ZERO,
            })?;
            sum += scale["spec"]["replicas"].as_i64().unwrap_or(0);
        }
        Ok(sum.min(i32::MAX.into()))
    }
}

/// What matters here of a pod.
struct Covered {
    name: String,
    is_deleting: bool,
    is_ready: bool,
    controller: Option<Value>,
}

impl Covered {
    fn of(pod: &Value) -> Self {
        let (is_ready, controller) = (conditions::holds(pod, "Ready"), controller_of(pod).cloned());
        Self { name: pod.name().into(), is_deleting: pod.is_deleting(), is_ready, controller }
    }
}

/// `expected` is how many pods there should be, or why that is not known.
fn status_of(budget: &Value, pods: &[Covered], expected: Result<i64, &str>, now: Timestamp) -> (Value, Next) {
    let conditions = |is_allowed, reason, message| {
        let status = if is_allowed { "True" } else { "False" };
        let mut condition = Condition { kind: "DisruptionAllowed", status, reason, message }.of(budget, now);
        condition.put("observedGeneration", budget["metadata"]["generation"].clone());
        conditions::with(budget, [condition])
    };
    let (mut healthy, mut disrupted, mut soonest) = (0, Value::Null, None);
    for pod in pods.iter().filter(|pod| !pod.is_deleting) {
        let granted = &budget["status"]["disruptedPods"][&pod.name];
        let left = time::read(granted).map_or(0, |granted| granted.as_second() + EVICTION_SECONDS - now.as_second());
        if left > 0 {
            disrupted.put(&pod.name, granted.clone());
            soonest = Some(left.min(soonest.unwrap_or(left)));
        } else {
            healthy += i64::from(pod.is_ready);
        }
    }
    let mut status = match expected {
        Err(failure) => json!({"disruptionsAllowed": 0, "conditions": conditions(false, "SyncFailed", failure)}),
        Ok(expected) => {
            let desired = match &budget["spec"]["maxUnavailable"] {
                Value::Null => share(&budget["spec"]["minAvailable"], expected),
                unavailable => (expected - share(unavailable, expected)).max(0),
            };
            let allowed = if expected > 0 { (healthy - desired).max(0) } else { 0 };
            let reason = if allowed > 0 { "SufficientPods" } else { "InsufficientPods" };
            json!({
                "observedGeneration": budget["metadata"]["generation"], "conditions": conditions(allowed > 0, reason, ""),
                "expectedPods": expected, "desiredHealthy": desired, "currentHealthy": healthy, "disruptionsAllowed": allowed,
            })
        }
    };
    *status.at("disruptedPods") = disrupted;
    (status, soonest.map_or(Next::Rest, |seconds| Next::After(Duration::from_secs(seconds.unsigned_abs()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One for each letter: ready, not ready or deleting.
    fn pods(states: &str) -> Vec<Covered> {
        let pod = |(index, state): (usize, char)| Covered {
            name: format!("p{index}"),
            is_deleting: state == 'd',
            is_ready: state != 'n',
            controller: None,
        };
        states.chars().enumerate().map(pod).collect()
    }

    #[test]
    fn it_allows_what_is_healthy_beyond_what_is_desired() {
        for (spec, states, expected, counts) in [
            (json!({"minAvailable": 2}), "rrrnd", 5, [3, 2, 1]),
            (json!({"minAvailable": 4}), "rr", 2, [2, 4, 0]),
            (json!({"minAvailable": "50%"}), "rrr", 3, [3, 2, 1]),
            (json!({"maxUnavailable": "10%"}), "rrr", 3, [3, 2, 1]),
            (json!({"maxUnavailable": 1}), "rr", 3, [2, 2, 0]),
            (json!({"maxUnavailable": 5}), "rr", 2, [2, 0, 2]),
            (json!({"maxUnavailable": 1}), "rr", 0, [2, 0, 0]),
        ] {
            let (status, _) = status_of(&json!({"spec": spec}), &pods(states), Ok(expected), Timestamp::UNIX_EPOCH);
            let found = ["currentHealthy", "desiredHealthy", "disruptionsAllowed"].map(|name| status[name].clone());
            assert_eq!(found, counts, "{spec} {states}");
            assert_eq!(status["conditions"][0]["status"] == "True", counts[2] > 0);
        }
    }

    #[test]
    fn a_granted_eviction_counts_until_the_pod_goes_or_plainly_will_not() {
        let at = |seconds| time::after(Timestamp::UNIX_EPOCH, seconds);
        let granted = json!({"p0": time::write(at(100)), "p1": time::write(at(0)), "p2": time::write(at(100))});
        let budget = json!({"spec": {"minAvailable": 1}, "status": {"disruptedPods": granted}});
        let (status, next) = status_of(&budget, &pods("rrdr"), Ok(4), at(130));
        assert_eq!((&status["currentHealthy"], &status["disruptedPods"]), (&json!(2), &json!({"p0": granted["p0"]})));
        assert_eq!(next, Next::After(Duration::from_secs(90)));
    }

    #[test]
    fn it_allows_nothing_while_it_cannot_count() {
        let (status, _) = status_of(&json!({}), &pods("rr"), Err("no scale"), Timestamp::UNIX_EPOCH);
        assert_eq!(
            (&status["disruptionsAllowed"], &status["conditions"][0]["reason"]),
            (&json!(0), &json!("SyncFailed"))
        );
    }
}
