//! Which pods have which volume, and what they share of it.
//!
//! A pod joins a volume before anything is done to it, and leaves once all that was done for that pod is undone. The
//! volume stays, and so is reported as in use, until it is unstaged too.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use minke_csi::{Publication, Stage, VolumeId};
use minke_volumes::is_mount;
use tokio::sync::{OwnedMutexGuard, watch};
use tokio_util::sync::CancellationToken;

use super::{local, lock};
use crate::layout::{PLUGINS, PODS, entries};

#[derive(Default)]
pub(crate) struct Ledger {
    /// By the name that a Node's status would have.
    volumes: Mutex<BTreeMap<String, Entry>>,
    in_use: watch::Sender<Vec<InUse>>,
}

#[derive(Default)]
struct Entry {
    /// Pods' uids.
    users: HashSet<String>,
    /// Those of them that only may have it, since a record of theirs is damaged.
    guessed: HashSet<String>,
    state: Arc<tokio::sync::Mutex<State>>,
    report: Option<InUse>,
    /// Ends the tries to unstage it, when others take their place.
    retirement: CancellationToken,
}

/// Whoever holds it may work on the volume.
pub(super) type Turn = OwnedMutexGuard<State>;

#[derive(Default)]
pub(super) struct State {
    /// All that may have been done, and so must be undone.
    pub stages: Vec<Staged>,
    /// If it is known to be staged: whether that made a mount.
    pub staged_as_mount: Option<bool>,
    /// What this node has grown it to, or first saw.
    pub bytes: Option<i64>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Staged {
    Csi(VolumeId, Stage),
    /// Where a `local` device's filesystem is mounted.
    Device(PathBuf),
}

/// One of the ledger's volumes.
#[derive(Clone)]
pub(super) struct Shared {
    pub name: String,
    state: Arc<tokio::sync::Mutex<State>>,
}

/// A volume that must stay attached to the node.
#[derive(Clone, Debug)]
pub struct InUse {
    pub name: String,
    /// If not, it was found mounted, and may be of a driver that attaches nothing.
    pub is_certain: bool,
    is_cleared: watch::Sender<bool>,
}

impl InUse {
    /// Call it only while the Node's stored status has the volume in use. It is not staged before it is attached too.
    pub fn is_reported(&self, is_attached: bool) {
        self.is_cleared.send_if_modified(|was| std::mem::replace(was, is_attached) != is_attached);
    }
}

impl Ledger {
    pub(super) fn recover(root: &Path) -> Self {
        let ledger = Self::default();
        if !root.join(PLUGINS).join("kubernetes.io").exists() {
            return ledger;
        }
        let mut volumes = lock(&ledger.volumes);
        let Survey { found, unsure } = survey(root);
        for (name, (mut users, state)) in found {
            // A mount without a record may be of any volume that seems to have no pod.
            let guessed = if users.is_empty() { unsure.clone() } else { HashSet::new() };
            users.extend(guessed.iter().cloned());
            let report = Some(InUse { name: name.clone(), is_certain: false, is_cleared: watch::Sender::new(false) });
            volumes.insert(name, Entry { users, guessed, state: Arc::new(state.into()), report, ..Entry::default() });
        }
        ledger.publish(&volumes);
        drop(volumes);
        ledger
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Vec<InUse>> {
        self.in_use.subscribe()
    }

    pub(crate) fn has_user(&self, uid: &str) -> bool {
        lock(&self.volumes).values().any(|entry| entry.users.contains(uid))
    }

    pub(super) fn join(&self, uid: &str, name: String) -> Shared {
        lock(&self.volumes).entry(name.clone()).or_default().admit(uid, name)
    }

    /// The same, unless another pod has the volume.
    pub(super) fn join_alone(&self, uid: &str, name: String) -> Option<Shared> {
        let mut volumes = lock(&self.volumes);
        let entry = volumes.entry(name.clone()).or_default();
        (entry.users.is_empty() || entry.users.contains(uid)).then(|| entry.admit(uid, name))
    }

    /// Has the volume reported as in use. The result tells whether that is done, and the volume attached.
    pub(super) fn report(&self, volume: &Shared) -> watch::Receiver<bool> {
        let (mut volumes, name) = (lock(&self.volumes), volume.name.clone());
        let report = volumes.entry(name.clone()).or_default().report.get_or_insert_with(|| InUse {
            name,
            is_certain: false,
            is_cleared: watch::Sender::new(false),
        });
        let cleared = report.is_cleared.subscribe();
        if !std::mem::replace(&mut report.is_certain, true) {
            self.publish(&volumes);
        }
        cleared
    }

    pub(super) fn joined_by(&self, uid: &str) -> Vec<Shared> {
        let volumes = lock(&self.volumes);
        volumes
            .iter()
            .filter(|(_, entry)| entry.users.contains(uid))
            .map(|(name, it)| it.shared(name.clone()))
            .collect()
    }

    /// Returns the volumes that this leaves to no pod, each with what ends the tries to unstage it.
    pub(super) fn leave(&self, uid: &str) -> Vec<(Shared, CancellationToken)> {
        self.retire_if(|entry| entry.users.remove(uid) && entry.users.is_empty())
    }

    /// The same for those that a pod was only guessed to have. Call it once the pod has joined all that it has.
    pub(super) fn leave_guessed(&self, uid: &str) -> Vec<(Shared, CancellationToken)> {
        self.retire_if(|entry| entry.guessed.remove(uid) && entry.users.remove(uid) && entry.users.is_empty())
    }

    /// The same for those that no pod has.
    pub(super) fn unused(&self) -> Vec<(Shared, CancellationToken)> {
        self.retire_if(|entry| entry.users.is_empty())
    }

    fn retire_if(&self, is_unused: impl Fn(&mut Entry) -> bool) -> Vec<(Shared, CancellationToken)> {
        let mut retired = Vec::new();
        for (name, entry) in lock(&self.volumes).iter_mut() {
            if is_unused(entry) {
                std::mem::take(&mut entry.retirement).cancel();
                retired.push((entry.shared(name.clone()), entry.retirement.clone()));
            }
        }
        retired
    }

    pub(super) fn is_unused(&self, volume: &Shared) -> bool {
        lock(&self.volumes).get(&volume.name).is_some_and(|entry| entry.is_unused(volume))
    }

    /// For one that is unstaged. It stays if a pod has joined it meanwhile.
    pub(super) fn forget(&self, volume: &Shared, _: Turn) {
        let mut volumes = lock(&self.volumes);
        if volumes.get(&volume.name).is_some_and(|entry| entry.is_unused(volume))
            && volumes.remove(&volume.name).is_some_and(|entry| entry.report.is_some())
        {
            self.publish(&volumes);
        }
    }

    fn publish(&self, volumes: &BTreeMap<String, Entry>) {
        self.in_use.send_replace(volumes.values().filter_map(|entry| entry.report.clone()).collect());
    }
}

/// What the disk tells.
struct Survey {
    /// Each volume with its pods.
    found: BTreeMap<String, (HashSet<String>, State)>,
    /// The pods that have a mount whose record is damaged.
    unsure: HashSet<String>,
}

fn survey(root: &Path) -> Survey {
    let (mut volumes, mut unsure) = (BTreeMap::<_, (HashSet<String>, State)>::new(), HashSet::<String>::new());
    let of_drivers = Stage::all(root).into_iter().map(|(id, stage)| (id.unique_name(), Staged::Csi(id, stage)));
    for (name, stage) in of_drivers.chain(local::staged(root).map(|(name, path)| (name, Staged::Device(path)))) {
        volumes.entry(name).or_default().1.note(stage);
    }
    for pod in entries(&root.join(PODS)) {
        let Some(uid) = pod.file_name().and_then(|uid| uid.to_str()) else { continue };
        for name in local::mounted_in(&pod) {
            volumes.entry(name).or_default().0.insert(uid.into());
        }
        for publication in Publication::all_of(root, uid) {
            let Ok(Some(id)) = publication.volume() else {
                unsure.extend(is_mount(&publication.target()).then(|| uid.into()));
                continue;
            };
            let ((users, state), stage) = (volumes.entry(id.unique_name()).or_default(), publication.stage(&id));
            users.insert(uid.into());
            if is_mount(&stage.path) {
                state.note(Staged::Csi(id, stage));
            }
        }
    }
    Survey { found: volumes, unsure }
}

impl Entry {
    fn admit(&mut self, uid: &str, name: String) -> Shared {
        self.users.insert(uid.into());
        self.guessed.remove(uid);
        self.shared(name)
    }

    fn shared(&self, name: String) -> Shared {
        Shared { name, state: self.state.clone() }
    }

    fn is_unused(&self, volume: &Shared) -> bool {
        self.users.is_empty() && Arc::ptr_eq(&self.state, &volume.state)
    }
}

impl State {
    /// Returns whether it is new.
    pub(super) fn note(&mut self, stage: Staged) -> bool {
        let is_new = !self.stages.contains(&stage);
        self.stages.extend(is_new.then_some(stage));
        is_new
    }
}

impl Shared {
    pub(super) async fn turn(&self) -> Turn {
        self.state.clone().lock_owned().await
    }

    /// Work that has begun goes on, and keeps the turn, though nobody waits for it. So no undoing overtakes it.
    pub(super) async fn in_turn<T: Send + 'static, Work: Future<Output = Result<T, String>> + Send + 'static>(
        &self,
        work: impl FnOnce(Turn) -> Work,
    ) -> Result<T, String> {
        let turn = self.turn().await;
        tokio::spawn(Box::pin(work(turn))).await.map_err(|error| error.to_string())?
    }
}
