//! Evicts pods, and remembers which are on their way out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use minke_node::{Eviction, PodView, is_critical};
use minke_usage::{Family, PodViewExt, Usage};

/// The grace period of a pod that must go at once.
pub(crate) const LEAST_GRACE: Duration = Duration::from_secs(1);
/// How long past its grace period an evicted pod is waited for, before it is taken to be stuck.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(30);
const EVICTIONS: Family = Family::counter("kubelet_evictions", "Pods evicted, by cause.");

pub(crate) struct Evictions {
    usage: Arc<Usage>,
    /// By uid, for as long as the pod is known.
    notices: Mutex<HashMap<String, Notice>>,
}

struct Notice {
    given: Instant,
    grace: Duration,
}

impl Notice {
    fn grace_left(&self) -> Duration {
        self.grace.saturating_sub(self.given.elapsed())
    }

    fn patience_left(&self) -> Duration {
        self.grace.saturating_add(CLEAN_UP_TIMEOUT).saturating_sub(self.given.elapsed())
    }
}

impl Evictions {
    pub(crate) fn new(usage: Arc<Usage>) -> Self {
        Self { usage, notices: Mutex::default() }
    }

    /// Pods that are being deleted or evicted are among them, unless stuck: eviction shortens their grace period.
    pub(crate) fn candidates(&self) -> Vec<PodView> {
        let mut notices = self.notices();
        let mut pods = self.usage.pods.list();
        notices.retain(|uid, _| pods.iter().any(|pod| pod.uid() == uid));
        let is_stuck = |pod: &PodView| notices.get(pod.uid()).is_some_and(|notice| notice.patience_left().is_zero());
        pods.retain(|pod| !pod.has_finished() && !is_critical(&pod.pod) && !is_stuck(pod));
        pods
    }

    /// For how much longer an evicted pod is worth waiting for. Any other is not.
    pub(crate) fn patience(&self, pod: &PodView) -> Duration {
        self.notices().get(pod.uid()).map(Notice::patience_left).unwrap_or_default()
    }

    /// A pod is evicted a second time only if that leaves it less time to stop.
    pub(crate) fn evict(&self, pod: &PodView, cause: &str, eviction: Eviction) {
        let own = pod.pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds);
        let own = Duration::from_secs(own.unwrap_or(0).max(0).unsigned_abs());
        let (grace, mut notices) = (own.min(eviction.max_grace.unwrap_or(own)), self.notices());
        match notices.get(pod.uid()) {
            Some(earlier) if earlier.grace_left() <= grace => return,
            Some(_) => {}
            None => self.usage.tallies.count(&EVICTIONS, &[("eviction_signal", cause)]),
        }
        notices.insert(pod.uid().to_owned(), Notice { given: Instant::now(), grace });
        tracing::warn!("evicting {}/{}: {}", pod.namespace(), pod.name(), eviction.message.trim_end());
        self.usage.pods.evict(pod.uid(), eviction);
    }

    fn notices(&self) -> MutexGuard<'_, HashMap<String, Notice>> {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
