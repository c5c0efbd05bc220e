//! ReplicaSets and ReplicationControllers: so many pods of one template.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use minke_model::LabelSelector;
use serde_json::{Value, json};

use super::availability::Availability;
use super::making::{ended_unasked, leftovers};
use super::owner::Workload;
use super::pod::{Pod, is_owned_or_unfinished, most_expendable};
use super::{count, number};
use crate::framework::{Controller, Key, Next, Outcome};

const FINISHED_PODS_KEPT: usize = 3;

struct ReplicaSets(Arc<Workload>);

pub(super) async fn run(workload: Arc<Workload>) {
    let pods = &workload.cluster.pods;
    workload.observe(&[pods]);
    workload.queue.work(&ReplicaSets(workload.clone()), &[&workload.owners, pods]).await;
}

#[async_trait]
impl Controller for ReplicaSets {
    async fn sync(&self, key: &Key) -> Outcome {
        let Some(mut set) = self.0.owner(key) else { return Ok(Next::Rest) };
        let cache = &self.0.cluster.pods;
        let pods = Pod::all(set.claim(cache, &is_owned_or_unfinished, None).await?);
        set.heed_failures(&pods, ended_unasked);
        let (lacking, unwanted) = difference(&set.value, &pods);
        let allowed = set.allowed(lacking, &pods);
        if allowed > 0 {
            let pod = set.pod_from(&set.confirm().await?["spec"]["template"]);
            set.create_pods(allowed, &|_| pod.clone()).await;
        }
        let deleted = set.delete_pods(&unwanted).await;

        let pods = Pod::all(set.dependents(cache));
        let availability = Availability::of(&set.value, &pods, Timestamp::now());
        set.report_counts(status(&set.value, &pods, availability), &pods).await?;
        deleted.map(|()| set.next(availability.next(&pods)))
    }
}

/// How many pods it lacks, and those that it should not have.
fn difference<'a>(set: &Value, pods: &'a [Pod]) -> (usize, Vec<&'a Pod>) {
    let active = Vec::from_iter(pods.iter().filter(|pod| pod.is_active()));
    let lacking = number(&set["spec"]["replicas"]) - active.len() as i64;
    let mut unwanted = most_expendable(active, count(-lacking));
    // Those that a shutdown ended are collected when their node is back.
    let finished = pods.iter().filter(|pod| pod.is_finished() && !pod.was_shut_down());
    unwanted.extend(leftovers(finished, FINISHED_PODS_KEPT));
    (count(lacking), unwanted)
}

fn status(set: &Value, pods: &[Pod], availability: Availability) -> Value {
    let labels = LabelSelector::of_labels(&set["spec"]["template"]["metadata"]["labels"]);
    let count = |counts: &dyn Fn(&Pod) -> bool| pods.iter().filter(|pod| pod.is_active() && counts(pod)).count();
    json!({
        "replicas": count(&|_| true),
        "fullyLabeledReplicas": count(&|pod| pod.object.matches(&labels)),
        "readyReplicas": count(&|pod| availability.is_ready(pod)),
        "availableReplicas": count(&|pod| availability.has(pod)),
    })
}

#[cfg(test)]
mod tests {
    use super::super::samples::{at, names, pods};
    use super::*;

    #[test]
    fn only_active_pods_count_and_few_finished_ones_are_kept() {
        let all = pods(
            "a ready, b running, c ready deleting, d failed created=2, e failed created=1, f failed created=3, \
             g succeeded created=4",
        );
        for (replicas, expected) in [(5, (3, "e")), (2, (0, "e")), (1, (0, "b e"))] {
            let (lacking, unwanted) = difference(&json!({"spec": {"replicas": replicas}}), &all);
            assert_eq!((lacking, &*names(&unwanted)), expected);
        }
        let set = json!({"spec": {"minReadySeconds": 5, "template": {"metadata": {"labels": {"a": "b"}}}}});
        let expected = json!({"replicas": 2, "fullyLabeledReplicas": 0, "readyReplicas": 1, "availableReplicas": 0});
        assert_eq!(status(&set, &all, Availability::of(&set, &all, at(4))), expected);
    }
}
