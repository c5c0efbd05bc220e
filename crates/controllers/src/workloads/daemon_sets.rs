//! DaemonSets: one pod on each node that suits it. `steps` decides, and the scheduler binds.

mod steps;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};

use self::steps::{Host, Roster};
use super::owner::{Owner, Workload};
use super::pod::{Availability, Pod};
use super::revisions::{self, History, Mark};
use crate::framework::{Cluster, Controller, Key, Next, Outcome};

/// The API counts the changes of the template in this annotation.
const GENERATION: &str = "deprecated.daemonset.template.generation";

struct DaemonSets(Arc<Workload>);

pub(super) async fn run(workload: Arc<Workload>) {
    let Cluster { daemon_sets, pods, revisions, nodes, .. } = &*workload.cluster;
    workload.observe(&[pods, revisions]);
    nodes.on_change(&workload, |this, _| this.owners.all().iter().for_each(|set| this.queue.add(&set.key)));
    workload.queue.work(&DaemonSets(workload.clone()), &[daemon_sets, pods, revisions, nodes]).await;
}

#[async_trait]
impl Controller for DaemonSets {
    async fn sync(&self, key: &Key) -> Outcome {
        let Some(mut set) = self.0.owner(key) else { return Ok(Next::Rest) };
        let Cluster { pods: cache, nodes, .. } = &*self.0.cluster;
        let pods = Pod::all(set.claim(cache, &|_| true, None).await?);
        let Some(history) = History::update(&mut set, Mark::Hash).await? else { return set.stall().await };
        let (value, is_latest) = (set.value.clone(), |pod: &Pod| history.is_latest(pod));
        let hosts = Host::all(&value, nodes.all().iter().map(|node| node.value()));
        set.heed_failures(&pods, |pod| !pod.is_deleting());
        let roster = Roster::of(&value, &hosts, &pods, Availability::of(&value, Timestamp::now()), &is_latest);
        let acted = act(&mut set, &roster, &pods, history.latest()).await;

        let (pods, availability) = (Pod::all(set.dependents(cache)), Availability::of(&value, Timestamp::now()));
        let status = Roster::of(&value, &hosts, &pods, availability, &is_latest).status();
        set.report_counts(status, &pods).await?;
        history.trim(&set, &pods, history.latest()).await?;
        acted.map(|()| set.next(availability.next(&pods)))
    }
}

async fn act(set: &mut Owner<'_>, roster: &Roster<'_>, pods: &[Pod], hash: &str) -> Result<(), Error> {
    let mut step = roster.step();
    if !set.is_waiting() {
        for pod in step.finished.iter().filter(|pod| !pod.was_shut_down()) {
            set.warn(
                "FailedDaemonPod",
                &format!("The pod {} on {} has ended, and will be replaced", pod.name(), pod.node),
            );
        }
        step.delete.append(&mut step.finished);
    }
    let allowed = set.allowed(step.create.len(), pods);
    if allowed > 0 {
        let whole = set.confirm().await?;
        let mut pod = set.pod_from(&whole["spec"]["template"]);
        let labels = pod.at("metadata").at("labels");
        labels.put(revisions::LABEL, hash.into());
        labels.put("pod-template-generation", whole["metadata"]["annotations"][GENERATION].clone());
        let tolerations = steps::tolerations(&pod["spec"]);
        pod.at("spec").put("tolerations", tolerations);
        set.create_pods(allowed, &|index| pinned(pod.clone(), step.create[index])).await;
    }
    set.delete_pods(&step.delete).await
}

/// The node has been found to meet the affinity that this replaces.
fn pinned(mut pod: Value, node: &str) -> Value {
    let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    let affinity = pod.at("spec").at("affinity").at("nodeAffinity");
    affinity.put("requiredDuringSchedulingIgnoredDuringExecution", json!({"nodeSelectorTerms": [term]}));
    pod
}
