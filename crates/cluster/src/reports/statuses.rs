//! Writes each pod's newest status to its object, and removes that object once nothing is left of the pod.
//!
//! Each pod has a writer of its own, so none waits behind another, and what is overtaken is never sent.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_node::is_static;
use serde_json::{Map, Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::lingering::Lingering;
use super::status_patch::own_part;
use crate::api::{self, Backoff, Client, Echo, Error, Fingerprint, is_final, is_older, meta};

/// A pod is often through its first steps in less time than it takes to write one of them. So a status that only
/// shows progress waits to be overtaken: among the [`Lingering`], and then while pods wait for the server, but no
/// longer than this in all.
const LONGEST_LINGER: Duration = Duration::from_secs(5);

/// Told how long a new pod took to be Running.
pub(crate) type OnStarted = Box<dyn Fn(Duration) + Send + Sync>;

/// By the pod's uid on the node, which for a static pod is not its mirror's.
type Slots = Arc<Mutex<HashMap<String, watch::Sender<Slot>>>>;

pub(crate) struct Statuses {
    client: Option<Client>,
    slots: Slots,
    lingering: Lingering,
    on_started: OnStarted,
}

#[derive(Clone, Default)]
struct Slot {
    wanted: Option<Wanted>,
    object: Option<Object>,
    /// Since when it has been here, until it is first Running.
    starting_since: Option<Instant>,
    end: Option<End>,
}

#[derive(Clone)]
struct Wanted {
    /// Made when it is first needed, since most statuses are overtaken before that.
    patch: Arc<LazyLock<Patch, Box<dyn FnOnce() -> Patch + Send>>>,
    is_mere_progress: bool,
    is_final: bool,
}

struct Patch {
    text: Arc<str>,
    fingerprint: Fingerprint,
}

impl Wanted {
    fn new(pod: &Pod, status: PodStatus) -> Self {
        let (is_mere_progress, is_final) = (is_mere_progress(pod, &status), is_final(Some(&status)));
        let encode = move || {
            let text = own_part(&status).to_string();
            Patch { fingerprint: Fingerprint::of_json(&text), text: text.into() }
        };
        Self { patch: Arc::new(LazyLock::new(Box::new(encode))), is_mere_progress, is_final }
    }

    fn is_new_progress(&self) -> bool {
        self.is_mere_progress && LazyLock::get(&self.patch).is_none()
    }

    /// Over a final phase it leaves the verdict as it is, and tells only how the containers ended.
    fn patch_for(&self, stored: &Object) -> Arc<str> {
        let has_verdict = stored.is_final && !stored.is_mirror;
        let fields = has_verdict.then(|| serde_json::from_str::<Map<String, Value>>(&self.patch.text).ok()).flatten();
        let Some(mut fields) = fields else { return self.patch.text.clone() };
        fields.retain(|name, _| !matches!(name.as_str(), "phase" | "reason" | "message"));
        Value::from(fields).to_string().into()
    }
}

#[derive(Clone)]
struct Object {
    path: Arc<str>,
    uid: Arc<str>,
    version: String,
    fingerprint: Fingerprint,
    /// A final phase is never written over with another, whoever wrote it.
    is_final: bool,
    /// Except a mirror's, since a static pod can run again.
    is_mirror: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    RemoveObject,
    LeaveMirror,
}

impl Statuses {
    pub(super) fn new(client: Option<Client>, lingering: Lingering, on_started: OnStarted) -> Self {
        Self { client, slots: Slots::default(), lingering, on_started }
    }

    /// Before the node is given the pod.
    pub(crate) fn track(&self, uid: &str, is_new: bool) {
        let Some(client) = self.client.clone() else { return };
        let slot = watch::Sender::new(Slot { starting_since: is_new.then(Instant::now), ..Slot::default() });
        let (slots, lingering, uid) = (self.slots.clone(), self.lingering.clone(), uid.to_owned());
        lock(&slots).insert(uid.clone(), slot.clone());
        tokio::spawn(async move {
            Writer { client, slot: &slot, lingering, echo: Echo::default() }.run().await;
            let mut slots = lock(&slots);
            if slots.get(&uid).is_some_and(|current| current.same_channel(&slot)) {
                slots.remove(&uid);
            }
        });
    }

    /// The pod's object, or its mirror, as the server has it.
    pub(crate) fn observe(&self, uid: &str, stored: &Pod) {
        let [namespace, name, object_uid, version] = [
            &stored.metadata.namespace,
            &stored.metadata.name,
            &stored.metadata.uid,
            &stored.metadata.resource_version,
        ]
        .map(|field| field.as_deref().unwrap_or_default());
        let object = Object {
            path: api::object(namespace, "pods", name).into(),
            uid: object_uid.into(),
            version: version.into(),
            fingerprint: fingerprint(stored.status.as_ref()),
            is_final: is_final(stored.status.as_ref()),
            is_mirror: uid != object_uid,
        };
        self.change(uid, |slot| slot.see(object));
    }

    /// The next version that is observed counts even if it is an older one, as after a restore from a backup.
    pub(crate) fn forget_version(&self, uid: &str) {
        self.change(uid, |slot| slot.object.iter_mut().for_each(|object| object.version.clear()));
    }

    pub(crate) fn object_is_gone(&self, uid: &str, object_uid: &str) {
        self.change(uid, |slot| drop(slot.object.take_if(|object| *object.uid == *object_uid)));
    }

    pub(super) fn set(&self, pod: &Pod, status: &PodStatus) {
        let wanted = Wanted::new(pod, status.clone());
        self.change(pod.metadata.uid.as_deref().unwrap_or_default(), |slot| {
            slot.wanted = Some(wanted);
            let has_started = matches!(status.phase.as_deref(), Some("Running" | "Succeeded"));
            slot.starting_since
                .take_if(|_| has_started)
                .into_iter()
                .for_each(|since| (self.on_started)(since.elapsed()));
        });
    }

    pub(super) fn finish(&self, pod: &Pod) {
        let end = if is_static(pod) { End::LeaveMirror } else { End::RemoveObject };
        self.change(pod.metadata.uid.as_deref().unwrap_or_default(), |slot| slot.end = Some(end));
    }

    /// Waits until the server has a final status for each of these pods, and has removed those that are gone.
    pub(crate) async fn finals_are_stored(&self, uids: &[String]) {
        let is_awaited = |uid: &String, slot: &watch::Sender<Slot>| uids.contains(uid) || slot.borrow().end.is_some();
        let awaited: Vec<_> = lock(&self.slots)
            .iter()
            .filter(|(uid, slot)| is_awaited(uid, slot))
            .map(|(_, slot)| slot.subscribe())
            .collect();
        for mut slot in awaited {
            // The channel closes when the writer has nothing left to do.
            let _ = slot.wait_for(|slot| slot.end.is_none() && slot.object.as_ref().is_none_or(|it| it.is_final)).await;
        }
    }

    fn change(&self, uid: &str, change: impl FnOnce(&mut Slot)) {
        if let Some(slot) = lock(&self.slots).get(uid) {
            slot.send_modify(change);
        }
    }
}

fn lock(slots: &Slots) -> MutexGuard<'_, HashMap<String, watch::Sender<Slot>>> {
    slots.lock().unwrap_or_else(PoisonError::into_inner)
}

fn fingerprint(status: Option<&PodStatus>) -> Fingerprint {
    Fingerprint::of(&status.map(own_part).unwrap_or_default())
}

/// Whether the pod is on its way up or down, and nothing has gone wrong that anyone would act on.
fn is_mere_progress(pod: &Pod, status: &PodStatus) -> bool {
    let mut containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let is_untroubled = containers.all(|container| {
        let waiting = container.state.as_ref().and_then(|state| state.waiting.as_ref());
        container.restart_count == 0 && waiting.is_none_or(|waiting| waiting.message.is_none())
    });
    let is_ready =
        |status: &PodStatus| status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True");
    // Whoever sends it traffic must hear at once that it is no longer ready, unless its deletion has told them.
    let was_serving = pod.status.as_ref().is_some_and(is_ready) && pod.metadata.deletion_timestamp.is_none();
    is_untroubled && !is_final(Some(status)) && !is_ready(status) && !was_serving
}

impl Slot {
    fn see(&mut self, object: Object) {
        if self.object.as_ref().is_none_or(|known| !is_older(&object.version, &known.version)) {
            self.object = Some(object);
        }
    }
}

struct Writer<'a> {
    client: Client,
    slot: &'a watch::Sender<Slot>,
    lingering: Lingering,
    echo: Echo,
}

impl Writer<'_> {
    async fn run(mut self) {
        let (mut news, mut backoff, mut has_lingered) = (self.slot.subscribe(), Backoff::default(), false);
        let mut written_to = None;
        loop {
            let Slot { wanted, object, end, .. } = news.borrow_and_update().clone();
            let uid = object.as_ref().map(|object| object.uid.clone());
            if std::mem::replace(&mut written_to, uid) != written_to {
                self.echo = Echo::default();
            }
            let is_due = |wanted: &Wanted, stored: &Object| {
                // Whether that differs from what is stored is asked only once it has lingered.
                let will_linger = wanted.is_new_progress() && end.is_none() && !has_lingered;
                (wanted.is_final || !stored.is_final || stored.is_mirror)
                    && (will_linger || self.echo.must_write(wanted.patch.fingerprint, stored.fingerprint))
            };
            let unwritten = wanted.filter(|wanted| object.as_ref().is_some_and(|stored| is_due(wanted, stored)));
            let result = match (object, unwritten, end) {
                (Some(_), Some(Wanted { is_mere_progress: true, .. }), None) if !has_lingered => {
                    self.linger(&mut news).await;
                    has_lingered = true;
                    continue;
                }
                (Some(object), Some(wanted), _) => self.write(&object, &wanted, backoff.has_lasted()).await,
                (Some(object), None, Some(End::RemoveObject)) => {
                    match self.client.remove_pod(&object.path, &object.uid).await {
                        Ok(()) => return,
                        Err(error) => Err((object.path, error)),
                    }
                }
                (_, _, Some(_)) => return,
                (_, _, None) => {
                    has_lingered = false;
                    // This writer holds a sender, so the channel is open.
                    let _ = news.changed().await;
                    continue;
                }
            };
            match result {
                Ok(()) => (backoff, has_lingered) = (Backoff::default(), false),
                Err((path, error)) => {
                    if backoff.has_just_lasted() {
                        tracing::warn!("cannot update {path}, and will go on trying: {error}");
                    }
                    tokio::select! {
                        () = backoff.wait_after(&error) => {}
                        _ = news.changed(), if error.code() == Some(409) => {}
                    }
                }
            }
        }
    }

    async fn linger(&self, news: &mut watch::Receiver<Slot>) {
        let overtaken =
            news.wait_for(|slot| slot.end.is_some() || slot.wanted.as_ref().is_some_and(|it| !it.is_mere_progress));
        let rested = async {
            self.lingering.join().await;
            self.client.lull(Duration::ZERO).await;
        };
        tokio::select! {
            _ = overtaken => {}
            _ = timeout(LONGEST_LINGER, rested) => {}
        }
    }

    /// After an outage the watch may be far behind, so the write holds only for the version that has been seen.
    async fn write(&mut self, object: &Object, wanted: &Wanted, after_outage: bool) -> Result<(), (Arc<str>, Error)> {
        // With the uid, the server refuses to patch another pod of the same name.
        let mut metadata = json!({"uid": &*object.uid});
        if after_outage && !object.version.is_empty() {
            metadata["resourceVersion"] = object.version.as_str().into();
        }
        let patch = format!(r#"{{"metadata":{metadata},"status":{}}}"#, wanted.patch_for(object));
        match self.client.patch(&format!("{}/status", object.path), patch).await {
            Ok(mut stored) => {
                let status = stored.get_mut("status").and_then(|status| serde_json::from_value(status.take()).ok());
                let (fingerprint, version) = (fingerprint(status.as_ref()), meta(&stored, "resourceVersion").into());
                let is_final = is_final(status.as_ref());
                self.echo.note(wanted.patch.fingerprint, fingerprint);
                self.slot.send_modify(|slot| {
                    if slot.object.as_ref().is_some_and(|known| known.uid == object.uid) {
                        slot.see(Object { version, fingerprint, is_final, ..object.clone() });
                    }
                });
                Ok(())
            }
            // The object has gone, or will not take this status. Sending it again would change neither.
            Err(error) if matches!(error.code(), Some(400 | 404 | 413 | 422)) => {
                if error.code() != Some(404) && !error.to_string().contains("metadata.uid") {
                    tracing::warn!("the status of {} was refused: {error}", object.path);
                }
                self.echo.note(wanted.patch.fingerprint, object.fingerprint);
                Ok(())
            }
            Err(error) => Err((object.path.clone(), error)),
        }
    }
}
