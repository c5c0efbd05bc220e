//! DaemonSets: one pod on each node that suits it. `steps` decides, and the scheduler binds.

mod steps;

use std::sync::Arc;

use async_trait::async_trait;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};

use self::steps::{Host, Roster};
use super::making::ended_unasked;
use super::owner::{Owner, Workload, sooner};
use super::pod::Pod;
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
        set.heed_failures(&pods, ended_unasked);
        let availability = history.availability(&value, &pods);
        // What comes due during the turn is too late for its step.
        let due = availability.next(&pods);
        let roster = Roster::of(&value, &hosts, &pods, availability, &is_latest);
        let acted = act(&mut set, &roster, &pods, history.latest()).await;

        let pods = Pod::all(set.dependents(cache));
        let availability = history.availability(&value, &pods);
        let status = Roster::of(&value, &hosts, &pods, availability, &is_latest).status();
        set.report_counts(status, &pods).await?;
        history.trim(&set, &pods, history.latest()).await?;
        acted.map(|()| set.next(sooner(due, availability.next(&pods))))
    }
}

async fn act(set: &mut Owner<'_>, roster: &Roster<'_>, pods: &[Pod], hash: &str) -> Result<(), Error> {
    let mut step = roster.step();
    set.clear_finished(&mut step, "FailedDaemonPod");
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
