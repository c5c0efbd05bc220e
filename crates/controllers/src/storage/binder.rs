//! Binds claims and volumes to each other, and keeps their phases.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use minke_model::Json;
use serde_json::{Value, json};

use super::claims::{self, Step, Stock};
use super::{Folders, SOURCE, claimant, local, read_claim, volumes};
use crate::framework::{Cache, Change, Cluster, Controller, Event, Key, Next, Outcome, Queue, lock};

struct Binder {
    cluster: Arc<Cluster>,
    folders: Option<Arc<dyn Folders>>,
    claims: Queue,
    volumes: Queue,
    index: Mutex<Index>,
    /// Held from the choice of a volume until it shows as taken, or claims that come together would all choose one.
    choosing: tokio::sync::Mutex<()>,
}

/// So that no change costs a look at every claim or volume.
#[derive(Default)]
struct Index {
    free: BTreeMap<Key, Value>,
    /// For each claim, the volumes that name it.
    reserved: BTreeMap<Key, BTreeSet<Key>>,
    /// The claims that are not bound, with the volume that each names, if any.
    unbound: BTreeMap<Key, String>,
    /// What each claim was last told of why it waits.
    told: BTreeMap<Key, String>,
}

struct Claims<'a>(&'a Binder);
struct Volumes<'a>(&'a Binder);

pub(super) async fn run(cluster: Arc<Cluster>, folders: Option<Arc<dyn Folders>>) {
    let (claims, volumes) = (Queue::new("bind the claim"), Queue::new("update the volume"));
    let (index, choosing) = Default::default();
    let this = Arc::new(Binder { cluster, folders, claims, volumes, index, choosing });
    let Cluster { claims, volumes, storage_classes, .. } = &*this.cluster;
    claims.on_change(&this, Binder::see_claim);
    volumes.on_change(&this, Binder::see_volume);
    storage_classes.on_change(&this, |this, _| lock(&this.index).unbound.keys().for_each(|key| this.claims.add(key)));
    let reads: [&Cache; 3] = [claims, volumes, storage_classes];
    let (of_claims, of_volumes) = (Claims(&this), Volumes(&this));
    tokio::join!(this.claims.work(&of_claims, &reads), this.volumes.work(&of_volumes, &reads));
}

impl Binder {
    fn see_claim(&self, change: Change) {
        let (key, mut index) = (change.key(), lock(&self.index));
        match change.new.map(|new| new.value()).filter(|claim| claim["status"]["phase"] != "Bound") {
            Some(claim) => drop(index.unbound.insert(key.clone(), claim["spec"]["volumeName"].text().into())),
            None => drop((index.unbound.remove(key), index.told.remove(key))),
        }
        self.claims.add(key);
        index.reserved.get(key).into_iter().flatten().for_each(|volume| self.volumes.add(volume));
    }

    fn see_volume(&self, change: Change) {
        let (key, mut index) = (change.key(), lock(&self.index));
        index.free.remove(key);
        if let Some(claim) = change.old.and_then(|old| claimant(&old.value())) {
            let volumes = index.reserved.entry(claim.clone()).or_default();
            volumes.remove(key);
            if volumes.is_empty() {
                index.reserved.remove(&claim);
            }
            self.claims.add(&claim);
        }
        if let Some(volume) = change.new.map(|new| new.value()) {
            match claimant(&volume) {
                Some(claim) => {
                    index.reserved.entry(claim.clone()).or_default().insert(key.clone());
                    self.claims.add(&claim);
                }
                None => drop(index.free.insert(key.clone(), volume)),
            }
            self.volumes.add(key);
        }
        let is_free = index.free.contains_key(key);
        let may_want_it = |(_, name): &(&Key, &String)| *name == key.name() || is_free && name.is_empty();
        index.unbound.iter().filter(may_want_it).for_each(|(claim, _)| self.claims.add(claim));
    }

    fn decide(&self, key: &Key, claim: &Value) -> Step {
        let (Cluster { volumes, storage_classes, .. }, index) = (&*self.cluster, lock(&self.index));
        let named = claim["spec"]["volumeName"].as_str().filter(|name| !name.is_empty());
        let known: Vec<Value> = match named {
            Some(name) => volumes.value(&Key::global(name)).into_iter().collect(),
            None => index.reserved.get(key).into_iter().flatten().filter_map(|key| volumes.value(key)).collect(),
        };
        let volumes = Vec::from_iter(known.iter().chain(index.free.values().take_while(|_| named.is_none())));
        let classes = Vec::from_iter(storage_classes.all().iter().map(|class| class.value()));
        claims::next_step(claim, &Stock { volumes: &volumes, classes: &classes, has_folders: self.folders.is_some() })
    }

    /// A claim is looked at whenever a volume comes or goes, and need not hear the same each time.
    fn tell(&self, claim: &Value, message: &str, event: Event) {
        if lock(&self.index).told.insert(Key::of(claim), message.into()).is_none_or(|last| last != message) {
            self.cluster.recorder.record(&self.cluster.claims.resource, claim, event);
        }
    }
}

#[async_trait]
impl Controller for Claims<'_> {
    async fn sync(&self, key: &Key) -> Outcome {
        let (this, Cluster { claims, volumes, .. }) = (self.0, &*self.0.cluster);
        let Some(claim) = claims.value(key) else {
            lock(&this.index).told.remove(key);
            return Ok(Next::Rest);
        };
        let mut step = this.decide(key, &claim);
        if matches!(step, Step::EditVolume(..)) {
            let _turn = this.choosing.lock().await;
            step = this.decide(key, &claim);
            if let Step::EditVolume(volume, patch) = &step {
                volumes.merge(volume, "", patch.clone()).await?;
            }
        }
        match step {
            Step::Rest | Step::EditVolume(..) => {}
            Step::Wait(reason, message) => this.tell(&claim, &message, Event::normal(SOURCE, reason, &message)),
            Step::Warn(reason, message) => this.tell(&claim, &message, Event::warning(SOURCE, reason, &message)),
            Step::Edit(patch) => claims.merge(&claim, "", patch).await?,
            Step::SetStatus(status) => claims.merge(&claim, "/status", json!({"status": status})).await?,
            Step::Lose(reason, message) => {
                let status = json!({"phase": "Lost", "accessModes": null, "capacity": null});
                claims.merge(&claim, "/status", json!({"status": status})).await?;
                this.tell(&claim, message, Event::warning(SOURCE, reason, message));
            }
            Step::Provision(class) => {
                if let Some(folders) = &this.folders {
                    return local::provision(&this.cluster, folders, &claim, &class).await;
                }
            }
        }
        Ok(Next::Rest)
    }
}

#[async_trait]
impl Controller for Volumes<'_> {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { claims, volumes, .. } = &*self.0.cluster;
        let Some(volume) = volumes.value(key) else { return Ok(Next::Rest) };
        let claim = claimant(&volume);
        let mut step =
            volumes::next_step(&volume, &claim.as_ref().and_then(|key| claims.value(key)).unwrap_or_default());
        // The cache may have yet to hear of a new claim.
        if let (volumes::Step::SetPhase(volumes::RELEASED), Some(claim)) = (&step, &claim) {
            step = volumes::next_step(&volume, &read_claim(claims, claim).await?);
        }
        match step {
            volumes::Step::Rest => {}
            volumes::Step::SetPhase(phase) => {
                volumes.merge(&volume, "/status", json!({"status": {"phase": phase, "message": null}})).await?;
            }
            volumes::Step::Edit(patch) => volumes.merge(&volume, "", patch).await?,
        }
        Ok(Next::Rest)
    }
}
