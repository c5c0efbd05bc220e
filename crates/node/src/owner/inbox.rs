//! How news from outside reaches an owner. No sender ever waits, and nothing piles up behind an owner that is slow.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use minke_cri::ContainerEventResponse;
use minke_lifecycle::{Ending, PendingResize};
use tokio::sync::{Notify, mpsc, watch};

use crate::PodView;
use crate::pod::PodExt;
use crate::timeline::Timeline;

const MAX_QUEUED_EVENTS: usize = 32;
const DEFAULT_GRACE_SECONDS: i64 = 30;

/// Only the newest matters.
#[derive(Clone)]
pub(crate) struct Wish {
    pub pod: Arc<Pod>,
    /// The shortest grace period of any delete so far.
    pub delete_within: Option<Duration>,
    /// The latest eviction or preemption.
    pub imposed: Option<Arc<Ending>>,
    pub hold: Option<Hold>,
    pub pending_resize: Option<PendingResize>,
}

/// Why a pod may not have a sandbox now.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Hold {
    Network(String),
    Preemption,
}

pub(crate) struct Address {
    wish: watch::Sender<Wish>,
    events: mpsc::Sender<Box<ContainerEventResponse>>,
    recheck: Arc<Notify>,
    pub view: watch::Receiver<PodView>,
    pub timeline: Arc<Timeline>,
}

pub(crate) struct Inbox {
    pub wish: watch::Receiver<Wish>,
    pub events: mpsc::Receiver<Box<ContainerEventResponse>>,
    pub recheck: Arc<Notify>,
}

pub(super) fn open(pod: Arc<Pod>, view: watch::Receiver<PodView>, timeline: Arc<Timeline>) -> (Inbox, Address) {
    let first = Wish { pod, delete_within: None, imposed: None, hold: None, pending_resize: None };
    let (wish_sender, wish) = watch::channel(first);
    let (event_sender, events) = mpsc::channel(MAX_QUEUED_EVENTS);
    let recheck = Arc::new(Notify::new());
    (
        Inbox { wish, events, recheck: recheck.clone() },
        Address { wish: wish_sender, events: event_sender, recheck, view, timeline },
    )
}

impl Address {
    pub(crate) fn update(&self, pod: Arc<Pod>, pending_resize: Option<PendingResize>) {
        self.wish.send_modify(|wish| (wish.pod, wish.pending_resize) = (pod, pending_resize));
    }

    pub(crate) fn hold(&self, hold: Option<Hold>) {
        self.wish.send_if_modified(|wish| std::mem::replace(&mut wish.hold, hold) != wish.hold);
    }

    pub(crate) fn impose(&self, ending: Ending) {
        self.wish.send_modify(|wish| wish.imposed = Some(Arc::new(ending)));
    }

    pub(crate) fn delete(&self, grace: Option<Duration>) {
        self.wish.send_modify(|wish| {
            let own = wish.pod.spec().termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
            let grace = grace.unwrap_or(Duration::from_secs(own.try_into().unwrap_or(0)));
            wish.delete_within = Some(wish.delete_within.map_or(grace, |earlier| earlier.min(grace)));
        });
    }

    /// An event that does not fit is dropped, and the owner asks the runtime instead.
    pub(crate) fn tell(&self, event: ContainerEventResponse) {
        if self.events.try_send(Box::new(event)).is_err() {
            self.recheck();
        }
    }

    pub(crate) fn recheck(&self) {
        self.recheck.notify_one();
    }

    /// Resolves once the owner has ended.
    pub(crate) fn closed(&self) -> impl Future<Output = ()> + use<> {
        let events = self.events.clone();
        async move { events.closed().await }
    }
}
