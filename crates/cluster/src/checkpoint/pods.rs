//! The API's pods in the checkpoint. Each stays until both its object and all that the node had of it have gone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, Entry};
use crate::api::is_final;

const KIND: &str = "pod";

#[derive(Serialize, Deserialize)]
pub(crate) struct Saved<P, Status> {
    pub pod: P,
    /// Until the API has it. Nothing else is left of a deleted pod to tell how it ended.
    pub final_status: Option<Status>,
}

/// What an earlier process had of a pod.
pub(crate) type Inherited = Saved<Pod, Box<PodStatus>>;

pub(crate) struct KeptPods {
    checkpoint: Checkpoint,
    /// By uid.
    pods: Mutex<HashMap<String, Kept>>,
}

struct Kept {
    file: Entry,
    pod: Arc<Pod>,
    final_status: Option<Box<PodStatus>>,
    has_object: bool,
    is_on_node: bool,
}

pub(crate) fn mark_force_deleted(pod: &mut Pod) {
    pod.metadata.deletion_timestamp = Some(Time(Timestamp::now()));
    pod.metadata.deletion_grace_period_seconds = Some(0);
}

impl KeptPods {
    pub(crate) fn new(checkpoint: Checkpoint) -> Self {
        Self { checkpoint, pods: Mutex::default() }
    }

    /// By uid.
    pub(crate) fn inherited(&self) -> HashMap<String, Inherited> {
        let all = self.checkpoint.all::<Inherited>(KIND).into_iter();
        all.filter_map(|saved| Some((saved.pod.metadata.uid.clone()?, saved))).collect()
    }

    /// Removes the inherited pods that have not been added.
    pub(crate) fn discard_the_rest(&self) {
        self.checkpoint.discard_unclaimed(KIND);
    }

    /// Before the node is given the pod. Writing is left to [`update`](Self::update), so that no start waits for it.
    pub(crate) fn add(&self, uid: &str, pod: Arc<Pod>, final_status: Option<Box<PodStatus>>) {
        let file = self.checkpoint.entry(KIND, uid);
        self.lock().insert(uid.into(), Kept { file, pod, final_status, has_object: true, is_on_node: true });
    }

    pub(crate) fn update(&self, uid: &str, pod: Arc<Pod>) {
        self.change(uid, |kept| kept.pod = pod);
    }

    pub(crate) fn note_status(&self, uid: &str, status: &PodStatus) {
        if is_final(Some(status)) {
            self.change(uid, |kept| kept.final_status = Some(Box::new(status.clone())));
        }
    }

    /// If the node still has the pod, its successor will find it deleted by force.
    pub(crate) fn object_is_gone(&self, uid: &str) {
        self.change(uid, |kept| {
            kept.has_object = false;
            mark_force_deleted(Arc::make_mut(&mut kept.pod));
        });
    }

    pub(crate) fn has_left_the_node(&self, uid: &str) {
        self.change(uid, |kept| kept.is_on_node = false);
    }

    fn change(&self, uid: &str, change: impl FnOnce(&mut Kept)) {
        let mut pods = self.lock();
        let Some(kept) = pods.get_mut(uid) else { return };
        change(kept);
        if kept.has_object || kept.is_on_node {
            kept.final_status.take_if(|_| is_final(kept.pod.status.as_ref()));
            kept.file.write(&Saved { pod: &*kept.pod, final_status: kept.final_status.as_ref() });
        } else {
            pods.remove(uid);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Kept>> {
        self.pods.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_pod_that_is_deleted_by_force_is_kept_as_such_until_it_has_stopped() {
        minke_testbed::isolated(|| {
            let kept = KeptPods::new(Checkpoint::open("/var/lib/checkpoint".as_ref()));
            let _in_use = kept.checkpoint.in_use();
            kept.add("u", Arc::new(from_value(json!({"metadata": {"uid": "u"}})).unwrap()), None);
            kept.object_is_gone("u");
            let metadata = &kept.inherited()["u"].pod.metadata;
            assert_eq!(
                (metadata.deletion_timestamp.is_some(), metadata.deletion_grace_period_seconds),
                (true, Some(0))
            );
            kept.has_left_the_node("u");
            assert!(kept.inherited().is_empty());
        });
    }

    #[test]
    fn format_1_is_read_whole() {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"uid": "u"}});
        let sample = json!({"pod": pod, "final_status": {"phase": "Failed"}});
        assert_eq!(json!(from_value::<Inherited>(sample.clone()).unwrap()), sample);
    }
}
