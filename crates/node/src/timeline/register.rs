//! The pods that a node can explain: those that it has, those that only its runtime has, and the last that it removed.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::{Timeline, summary};
use crate::context::NodeContext;
use crate::explanation::{Explanation, KnownPod, Moment, PodSummary, Stage, VERSION};
use crate::pod::PodExt;
use crate::{PodView, orphans};

const MAX_REMOVED: usize = 32;

/// Newest first. Nothing else of these pods is kept.
#[derive(Default)]
pub(crate) struct Removed(Mutex<VecDeque<Explanation>>);

impl Removed {
    pub(crate) fn keep(&self, timeline: &Timeline, view: &PodView) {
        let last = timeline.explain(view);
        let mut all = self.all();
        // A static pod that comes back has its old uid.
        all.retain(|earlier| earlier.pod.uid != last.pod.uid);
        all.truncate(MAX_REMOVED - 1);
        all.push_front(last);
    }

    fn all(&self) -> MutexGuard<'_, VecDeque<Explanation>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Those that are left, then those that were removed; of each, the newest first.
pub(crate) fn known_pods(node: &NodeContext) -> Vec<KnownPod> {
    let known = |pod: &Pod| KnownPod {
        namespace: pod.namespace().into(),
        name: pod.name().into(),
        uid: pod.uid().into(),
        is_removed: false,
    };
    let roster = node.roster();
    let mut owned = Vec::from_iter(roster.addresses());
    owned.sort_by_cached_key(|address| Reverse(address.timeline.facts().origin.boot));
    let mut all = Vec::from_iter(owned.iter().map(|address| known(&address.view.borrow().pod)));
    all.extend(roster.unclaimed.iter().map(|(uid, listed)| known(&orphans::outline(uid, listed))));
    drop(roster);
    for Explanation { pod: PodSummary { namespace, name, uid, .. }, .. } in node.removed.all().iter() {
        if all.iter().all(|other| other.uid != *uid) {
            all.push(KnownPod { namespace: namespace.clone(), name: name.clone(), uid: uid.clone(), is_removed: true });
        }
    }
    all
}

pub(crate) fn explain(node: &NodeContext, uid: &str) -> Option<Explanation> {
    let now = Moment(Timestamp::now());
    let owned = node.roster().address(uid).map(|address| (address.timeline.clone(), address.view.borrow().clone()));
    let unclaimed = || node.roster().unclaimed.get(uid).map(|listed| of_unclaimed(&orphans::outline(uid, listed), now));
    let removed = || node.removed.all().iter().find(|it| it.pod.uid == uid).map(|it| Explanation { now, ..it.clone() });
    let mut found = owned.map(|(timeline, view)| timeline.explain(&view)).or_else(unclaimed).or_else(removed)?;
    let is_namesake = |it: &KnownPod| it.uid != uid && it.name == found.pod.name && it.namespace == found.pod.namespace;
    found.namesakes = known_pods(node).into_iter().filter(is_namesake).map(|it| it.uid).collect();
    Some(found)
}

fn of_unclaimed(pod: &Pod, now: Moment) -> Explanation {
    let message = "the runtime has it from before the node restarted, and the node is waiting for its spec from the API \
                   server or a manifest; until then its containers are left alone";
    Explanation {
        version: VERSION,
        now,
        pod: summary::outline(pod, Stage::Unclaimed, Some(summary::waiting("source", message))),
        containers: Vec::new(),
        timeline: Vec::new(),
        dropped: None,
        namesakes: Vec::new(),
    }
}
