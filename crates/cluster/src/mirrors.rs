//! Keeps one mirror pod in the API for each static pod, and no other.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use minke_model::pod::MIRROR;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::api::{self, Client, Error, Name, meta};
use crate::membership::NodeObject;
use crate::reports::Reports;
use crate::static_pods::HASH_ANNOTATION;

/// Before a chore is done again, if the watch has not shown its effect by then. It doubles up to the second.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(16);

pub(crate) struct Mirrors {
    state: watch::Sender<State>,
    reports: Arc<Reports>,
}

#[derive(Default)]
struct State {
    originals: BTreeMap<Name, Arc<Pod>>,
    mirrors: BTreeMap<Name, Pod>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Chore {
    /// With the hash of the original.
    Create(Name, String),
    /// With the mirror's uid.
    Delete(Name, String),
}

pub(crate) fn name_of(pod: &Pod) -> Name {
    (pod.metadata.namespace.clone().unwrap_or_default(), pod.metadata.name.clone().unwrap_or_default())
}

fn uid_of(pod: &Pod) -> &str {
    pod.metadata.uid.as_deref().unwrap_or_default()
}

fn annotation<'a>(pod: &'a Pod, key: &str) -> &'a str {
    pod.metadata.annotations.as_ref().and_then(|all| all.get(key)).map_or("", String::as_str)
}

fn reflects(mirror: &Pod, original: &Pod) -> bool {
    annotation(mirror, MIRROR) == annotation(original, HASH_ANNOTATION) && mirror.metadata.deletion_timestamp.is_none()
}

impl Mirrors {
    pub(crate) fn new(reports: Arc<Reports>) -> Self {
        Self { state: watch::Sender::default(), reports }
    }

    pub(crate) fn add_original(&self, pod: Arc<Pod>) {
        self.change(name_of(&pod), |state, name| drop(state.originals.insert(name, pod)));
    }

    pub(crate) fn remove_original(&self, name: Name) {
        self.change(name, |state, name| drop(state.originals.remove(&name)));
    }

    pub(crate) fn listed(&self, mirrors: Vec<Pod>) {
        self.state.send_modify(|state| state.mirrors.clear());
        mirrors.into_iter().for_each(|mirror| self.put(mirror));
    }

    pub(crate) fn put(&self, mirror: Pod) {
        self.change(name_of(&mirror), |state, name| drop(state.mirrors.insert(name, mirror)));
    }

    pub(crate) fn deleted(&self, mirror: &Value) {
        self.change((meta(mirror, "namespace").into(), meta(mirror, "name").into()), |state, name| {
            state.mirrors.remove(&name);
            if let Some(original) = state.originals.get(&name) {
                self.reports.statuses.object_is_gone(uid_of(original), meta(mirror, "uid"));
            }
        });
    }

    /// A static pod's status goes to its mirror.
    fn change(&self, name: Name, change: impl FnOnce(&mut State, Name)) {
        self.state.send_modify(|state| {
            change(state, name.clone());
            if let Some((original, mirror)) = state.originals.get(&name).zip(state.mirrors.get(&name))
                && reflects(mirror, original)
            {
                self.reports.statuses.observe(uid_of(original), mirror);
            }
        });
    }

    /// Call it once both the files and the API have been read.
    pub(crate) async fn keep(&self, client: &Client, node: &NodeObject) {
        let mut news = self.state.subscribe();
        // When each may be done again, and the wait after that.
        let mut tried = HashMap::<Chore, (Instant, Duration)>::new();
        loop {
            let chores = news.borrow_and_update().chores();
            tried.retain(|chore, _| chores.contains(chore));
            for chore in chores {
                let (due, wait) = tried.get(&chore).copied().unwrap_or((Instant::now(), FIRST_RETRY));
                if due <= Instant::now() {
                    if let Err(error) = self.perform(client, node, &chore).await
                        // A conflict with its own last try means only that the watch is behind.
                        && (error.code() != Some(409) || wait * 2 == LONGEST_RETRY)
                        && wait < LONGEST_RETRY
                    {
                        let (Chore::Create((namespace, name), _) | Chore::Delete((namespace, name), _)) = &chore;
                        tracing::warn!("cannot keep the mirror of static pod {namespace}/{name}: {error}");
                    }
                    tried.insert(chore, (Instant::now() + wait, LONGEST_RETRY.min(wait * 2)));
                }
            }
            let next = tried.values().map(|(due, _)| *due).min();
            tokio::select! {
                _ = news.changed() => {}
                () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
            }
        }
    }

    async fn perform(&self, client: &Client, node: &NodeObject, chore: &Chore) -> Result<(), Error> {
        match chore {
            Chore::Delete((namespace, name), uid) => {
                client.remove_pod(&api::object(namespace, "pods", name), uid).await
            }
            Chore::Create(name, hash) => {
                let mut owner = node.reference().await;
                owner["controller"] = true.into();
                let Some(original) = self.state.borrow().originals.get(name).cloned() else { return Ok(()) };
                let mut annotations = original.metadata.annotations.clone().unwrap_or_default();
                annotations.insert(MIRROR.into(), hash.clone());
                let labels = &original.metadata.labels;
                let metadata =
                    json!({"name": name.1, "labels": labels, "annotations": annotations, "ownerReferences": [owner]});
                let mirror = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": original.spec});
                client.post(&api::collection(&name.0, "pods"), &mirror).await.map(drop)
            }
        }
    }
}

impl State {
    fn chores(&self) -> Vec<Chore> {
        let is_stale = |name, mirror| self.originals.get(name).is_none_or(|original| !reflects(mirror, original));
        let stale = self.mirrors.iter().filter(|(name, mirror)| is_stale(*name, mirror));
        let deletes = stale.map(|(name, mirror)| Chore::Delete(name.clone(), uid_of(mirror).into()));
        let missing = self.originals.iter().filter(|(name, _)| !self.mirrors.contains_key(name));
        deletes
            .chain(missing.map(|(name, pod)| Chore::Create(name.clone(), annotation(pod, HASH_ANNOTATION).into())))
            .collect()
    }
}
