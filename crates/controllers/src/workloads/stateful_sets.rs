//! StatefulSets: pods with lasting names and claims, which come, go and change in order.
//!
//! | Module | Has |
//! |---|---|
//! | `steps` | which pods to make or delete next, and the status |
//! | `claims` | each pod's claims, and who owns them |

mod claims;
mod steps;

use std::sync::Arc;

use async_trait::async_trait;
use minke_client::Error;
use minke_model::Json;
use serde_json::{Value, json};

use self::steps::{Roster, ordinal_in};
use super::making::ended_unasked;
use super::owner::{Owner, Workload, sooner};
use super::pod::Pod;
use super::revisions::{self, History, Mark};
use crate::framework::{Cluster, Controller, Key, Next, Object, Outcome};

const NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
const INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";

struct StatefulSets(Arc<Workload>);

pub(super) async fn run(workload: Arc<Workload>) {
    let Cluster { stateful_sets, pods, revisions, claims, .. } = &*workload.cluster;
    workload.observe(&[pods, revisions]);
    // The name of one of its pods may be held by a pod of an earlier set.
    pods.on_change(&workload, |this, change| {
        let stem = change.key().name().rsplit_once('-').filter(|_| change.new.is_none());
        if let Some(set) = stem.and_then(|(name, _)| this.owners.get(&Key::new(change.key().namespace(), name))) {
            this.queue.add(&set.key);
        }
    });
    claims.on_change(&workload, |this, change| {
        let stem = change.key().name().rsplit_once('-').unwrap_or_default().0;
        let names = stem.match_indices('-').map(|(at, _)| Key::new(change.key().namespace(), &stem[at + 1..]));
        names.filter(|key| this.owners.get(key).is_some()).for_each(|key| this.queue.add(&key));
    });
    workload.queue.work(&StatefulSets(workload.clone()), &[stateful_sets, pods, revisions, claims]).await;
}

#[async_trait]
impl Controller for StatefulSets {
    async fn sync(&self, key: &Key) -> Outcome {
        let Some(mut set) = self.0.owner(key) else { return Ok(Next::Rest) };
        let (cache, is_named_so) =
            (&self.0.cluster.pods, |pod: &Object| ordinal_in(key.name(), pod.key.name()).is_some());
        let pods = Pod::all(set.claim(cache, &is_named_so, None).await?);
        let Some(history) = History::update(&mut set, Mark::Name).await? else { return set.stall().await };
        let value = set.value.clone();
        let current = value["status"]["currentRevision"].text();
        let current = if history.has(current) { current } else { history.latest() };
        let is_latest = |pod: &Pod| history.is_latest(pod);
        set.heed_failures(&pods, ended_unasked);
        let availability = history.availability(&value, &pods);
        // What comes due during the turn is too late for its step.
        let due = availability.next(&pods);
        let roster = Roster::of(&value, &pods, availability, &is_latest);
        let acted =
            if set.object.is_deleting() { Ok(()) } else { act(&mut set, &roster, [current, history.latest()]).await };

        let pods = Pod::all(set.dependents(cache));
        let availability = history.availability(&value, &pods);
        let status = Roster::of(&value, &pods, availability, &is_latest).status([current, history.latest()]);
        set.report_counts(status, &pods).await?;
        history.trim(&set, &pods, current).await?;
        acted.map(|()| set.next(sooner(due, availability.next(&pods))))
    }
}

/// `revisions` are the one that it is moving from, and the latest.
async fn act(set: &mut Owner<'_>, roster: &Roster<'_>, revisions: [&str; 2]) -> Result<(), Error> {
    // A claim has its owner before its pod is deleted.
    claims::assign_owners(set, roster).await?;
    for (ordinal, pod) in &roster.pods {
        let labels = identity(pod.name(), *ordinal);
        if pod.is_active() && labels.entries().any(|(name, text)| pod.object.label(name) != text.as_str()) {
            set.cluster.pods.merge(&pod.object.value(), "", json!({"metadata": {"labels": labels}})).await?;
        }
    }
    let mut step = roster.step();
    set.clear_finished(&mut step, "RecreatingFailedPod");
    set.delete_pods(&step.delete).await?;

    let is_held = |ordinal: &i64| {
        let holder = set.cluster.pods.get(&set.key_of(&format!("{}-{ordinal}", set.value.name())));
        let claim = claims::going(set, *ordinal);
        if let Some(claim) = &claim {
            set.warn("FailedCreate", &format!("A pod must wait, since its claim {claim} is being deleted"));
        }
        claim.is_some() || holder.is_some_and(|pod| pod.is_deleting())
    };
    step.create.retain(|ordinal| !is_held(ordinal));
    let unclaimed = Vec::from_iter(roster.unbound().filter(|ordinal| claims::are_missing(set, *ordinal)));
    if !unclaimed.is_empty() {
        claims::create(set, &set.confirm().await?, &unclaimed).await?;
    }
    let allowed = set.allowed(step.create.len(), roster.all);
    if allowed > 0 { create(set, roster, &step.create[..allowed], revisions).await } else { Ok(()) }
}

async fn create(set: &mut Owner<'_>, roster: &Roster<'_>, ordinals: &[i64], revisions: [&str; 2]) -> Result<(), Error> {
    let (whole, [current, latest]) = (set.confirm().await?, revisions);
    if let Err(error) = claims::create(set, &whole, ordinals).await {
        set.note_refusal(&error.to_string());
        return Ok(());
    }
    let new = set.pod_from(&whole["spec"]["template"]);
    let needs_old = current != latest && ordinals.iter().any(|ordinal| roster.is_held_back(*ordinal));
    let old = if needs_old { Some(set.pod_from(&revisions::template_of(set, current).await?)) } else { None };
    let pod = |index: usize| match old.as_ref().filter(|_| roster.is_held_back(ordinals[index])) {
        Some(old) => member(old.clone(), &whole, ordinals[index], current),
        None => member(new.clone(), &whole, ordinals[index], latest),
    };
    set.create_pods(ordinals.len(), &pod).await;
    Ok(())
}

fn identity(name: &str, ordinal: i64) -> Value {
    json!({NAME_LABEL: name, INDEX_LABEL: ordinal.to_string()})
}

/// Gives a pod its name, its place in DNS and its claims.
fn member(mut pod: Value, set: &Value, ordinal: i64, revision: &str) -> Value {
    let name = format!("{}-{ordinal}", set.name());
    let labels = pod.at("metadata").at("labels");
    identity(&name, ordinal).entries().for_each(|(label, text)| labels.put(label, text.clone()));
    labels.put(revisions::LABEL, revision.into());
    pod.at("metadata").put("name", name.as_str().into());
    let spec = pod.at("spec");
    spec.put("hostname", name.into());
    spec.put("subdomain", set["spec"]["serviceName"].clone());
    let claims = claims::of(set, ordinal);
    let claimed =
        claims.iter().map(|(volume, claim)| json!({"name": volume, "persistentVolumeClaim": {"claimName": claim}}));
    let own = spec["volumes"].items().iter().filter(|volume| !claims.contains_key(volume["name"].text()));
    spec.put("volumes", claimed.chain(own.cloned()).collect());
    pod
}
