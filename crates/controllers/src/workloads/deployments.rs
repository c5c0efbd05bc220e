//! Deployments: a ReplicaSet for each template that one has had, and the move of its pods to the latest.
//!
//! | Module | Has |
//! |---|---|
//! | `sets` | its ReplicaSets, their revisions and annotations, and which are no longer needed |
//! | `sizes` | how many pods each should have next |
//! | `status` | its counts, its conditions and its progress deadline |

mod sets;
mod sizes;
mod status;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use jiff::Timestamp;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};

use self::sets::{REVISION, Sets};
use super::owner::{Owner, Workload, changes};
use super::pod::Facts;
use super::{number, suffixed};
use crate::framework::{Cluster, Controller, Key, Next, Outcome, fingerprint, together};

struct Deployments(Arc<Workload>);

pub(super) async fn run(workload: Arc<Workload>) {
    let Cluster { deployments, replica_sets, pods, .. } = &*workload.cluster;
    workload.observe(&[replica_sets]);
    // A ReplicaSet's status does not show the end of a deleted pod, which `Recreate` waits for.
    pods.on_change(&workload, |this, change| {
        let old = change.old.filter(|old| old.is_deleting());
        let key = old.and_then(|pod| Some(Key::new(pod.key.namespace(), pod.controller()?.name)));
        if let Some(set) = key.and_then(|key| this.cluster.replica_sets.get(&key)) {
            this.wake_controller_of(&set);
        }
    });
    workload.queue.work(&Deployments(workload.clone()), &[deployments, replica_sets, pods]).await;
}

#[async_trait]
impl Controller for Deployments {
    async fn sync(&self, key: &Key) -> Outcome {
        let Some(mut deployment) = self.0.owner(key) else { return Ok(Next::Rest) };
        let cache = &self.0.cluster.replica_sets;
        let sets = Sets::of(&deployment.value, deployment.claim(cache, &|_| true, None).await?);
        let mut resized = Ok(());
        if !deployment.object.is_deleting() {
            let step = sizes::step(&deployment.value, &sets, &|| has_old_pods(&deployment, &sets));
            match step.create {
                Some(_) if deployment.is_waiting() => {}
                Some(size) if create(&mut deployment, &sets, size).await? == Name::Taken => {
                    return deployment.count_collision().await.map(|()| Next::Rest);
                }
                Some(_) => {}
                None => deployment.brake.forget_refusals(),
            }
            resized = update(&deployment, &sets, &step.sizes).await;
        }

        let sets = Sets::of(&deployment.value, deployment.dependents(cache));
        let report = status::of(&deployment.value, &sets, deployment.brake.why(), Timestamp::now());
        let mut patch = json!({"status": report.status});
        if let Some(new) = sets.latest() {
            patch.at("metadata").at("annotations").put(REVISION, new.revision.to_string().into());
        }
        deployment.report_with(patch).await?;
        if report.is_at_rest && !deployment.object.is_deleting() {
            let expired = sets.expired(&deployment.value);
            together(expired.into_iter().map(|set| cache.delete(&set.object, Value::Null).boxed()).collect()).await?;
        }
        resized.map(|()| deployment.next(report.deadline))
    }
}

fn has_old_pods(deployment: &Owner, sets: &Sets) -> bool {
    let running = deployment.cluster.pods.within(deployment.value.namespace(), |pod| {
        sets.old().any(|set| pod.is_controlled_by(&set.object.uid)) && !Facts::of(pod).is_finished()
    });
    !running.is_empty()
}

#[derive(PartialEq)]
enum Name {
    Free,
    Taken,
}

/// Makes the ReplicaSet of its present template.
async fn create(deployment: &mut Owner<'_>, sets: &Sets, size: i64) -> Result<Name, Error> {
    let (cache, wanted) = (&deployment.cluster.replica_sets, deployment.value[fingerprint::FIELD].text().to_owned());
    let hash = fingerprint::hash(&wanted, number(&deployment.value["status"]["collisionCount"]));
    let name = suffixed(deployment.value.name(), &hash, 253);
    let mut whole = deployment.confirm().await?;
    if cache.get(&deployment.key_of(&name)).is_some() {
        return Ok(Name::Taken);
    }
    let [mut selector, mut template] = ["selector", "template"].map(|field| whole.at("spec").remove(field));
    selector.at("matchLabels").put(fingerprint::HASH_LABEL, hash.as_str().into());
    template.at("metadata").at("labels").put(fingerprint::HASH_LABEL, hash.into());
    let mut set = sets.wanted(&deployment.value, None, size);
    let metadata = set.at("metadata");
    metadata.put("name", name.as_str().into());
    metadata.put("namespace", whole.namespace().into());
    metadata.put("labels", template["metadata"]["labels"].clone());
    metadata.put("ownerReferences", json!([deployment.reference()]));
    set.at("spec").put("selector", selector);
    set.at("spec").put("template", template);
    match deployment.make(cache, set).await.map(|made| made.value()) {
        Ok(made) => {
            deployment.brake.forget_refusals();
            tell_of_scaling(deployment, &name, 0, size);
            if made[fingerprint::FIELD] != *wanted {
                cache.amend(&made, sets::vouching_for(&made, &wanted)).await?;
            }
        }
        Err(error) => {
            let why = format!("Failed to create new replica set {name:?}: {error}");
            if deployment.brake.refused(&why, tokio::time::Instant::now()) {
                deployment.warn(status::CREATE_ERROR, &why);
            }
        }
    }
    Ok(Name::Free)
}

/// Gives each ReplicaSet its size, and what goes with that.
async fn update(deployment: &Owner<'_>, sets: &Sets, sizes: &[i64]) -> Result<(), Error> {
    // The newest first, so that events tell of growth before they tell of the shrinking that goes with it.
    for (set, size) in sets.all.iter().zip(sizes.iter().copied()).rev() {
        let patch = sets.wanted(&deployment.value, Some(set), size);
        if changes(&patch, &set.value) {
            deployment.cluster.replica_sets.merge(&set.value, "", patch).await?;
            tell_of_scaling(deployment, set.value.name(), set.size, size);
        }
    }
    Ok(())
}

fn tell_of_scaling(deployment: &Owner, name: &str, from: i64, to: i64) {
    if from != to {
        let way = if to > from { "up" } else { "down" };
        deployment.tell("ScalingReplicaSet", &format!("Scaled {way} replica set {name} from {from} to {to}"));
    }
}
