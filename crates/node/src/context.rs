//! What work on a pod needs at hand.

use std::io;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use minke_cgroups::{Cgroup, Limits};
use minke_cri::Runtime;
use minke_schema::QosClass;
use minke_throttle::Queue;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::environment::downward::Downward;
use crate::layout::PodPaths;
use crate::pod::PodExt;
use crate::resources::pod_cgroup_limits;
use crate::roster::Roster;
use crate::timeline::{Removed, Timeline};
use crate::volumes::external::{Held, Storage};
use crate::volumes::{Mounted, Tokens};
use crate::{Config, Error, Event, Objects, Severity, Sink, cgroups};

/// Enough for what is at hand, which a sidecar that restarts while its pod is ending still needs.
const PATIENCE_WHEN_ENDING: Duration = Duration::from_millis(100);

pub(crate) struct NodeContext {
    pub config: Config,
    pub runtime: Arc<dyn Runtime>,
    pub objects: Arc<dyn Objects>,
    pub sink: Arc<dyn Sink>,
    pub cgroups: cgroups::Tree,
    pub storage: Arc<Storage>,
    pub pulls: Queue,
    pub sandbox_starts: Queue,
    pub roster: std::sync::Mutex<Roster>,
    pub removed: Removed,
    pub departures: tokio::sync::Notify,
}

impl NodeContext {
    pub(crate) fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Each piece of work has its own copy, with the pod as it was when the work began.
#[derive(Clone)]
pub(crate) struct PodContext {
    pub node: Arc<NodeContext>,
    pub pod: Arc<Pod>,
    pub paths: Arc<PodPaths>,
    pub cgroup: Option<Cgroup>,
    /// Those of that cgroup. Whoever changes them, or a container's, holds the lock.
    pub limits: Arc<Mutex<Limits>>,
    pub mounted: Arc<Mutex<Mounted>>,
    pub tokens: Arc<Tokens>,
    pub external: Arc<Held>,
    /// Blocking work cannot be cancelled, so the pod's removal waits here for what was abandoned.
    pub blocking: TaskTracker,
    pub timeline: Arc<Timeline>,
    /// Cancelled once the pod is being stopped.
    pub ending: CancellationToken,
}

impl PodContext {
    pub(crate) fn new(node: Arc<NodeContext>, pod: Arc<Pod>) -> Result<Self, Error> {
        let paths = Arc::new(PodPaths::new(&node.config, &pod)?);
        let cgroup = node.cgroups.of_pod(pod.uid(), QosClass::of(pod.spec()))?;
        let limits = Arc::new(Mutex::new(pod_cgroup_limits(&node.config, &pod)));
        let (mounted, tokens, external, ending) = Default::default();
        let blocking = TaskTracker::new();
        // It still takes work, and a wait on it ends whenever it has none.
        blocking.close();
        let timeline = Arc::new(Timeline::new(&pod));
        Ok(Self { node, pod, paths, cgroup, limits, mounted, tokens, external, blocking, timeline, ending })
    }

    pub(crate) fn runtime(&self) -> Arc<dyn Runtime> {
        self.node.runtime.clone()
    }

    pub(crate) fn downward<'a>(&'a self, pod_ips: &'a [String]) -> Downward<'a> {
        Downward { config: &self.node.config, pod: &self.pod, pod_ips }
    }

    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.blocking.spawn_blocking(work).await?
    }

    /// For reading objects within a create or a sandbox's start, which the pod's end has to wait for.
    pub(crate) async fn unless_ending<T>(&self, read: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        self.unless_ending_with("the pod is being stopped, and the API has not answered", read).await
    }

    pub(crate) async fn unless_ending_with<T>(
        &self,
        error: &str,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T, String> {
        let too_late = async {
            self.ending.cancelled().await;
            tokio::time::sleep(PATIENCE_WHEN_ENDING).await;
        };
        tokio::select! {
            biased;
            result = work => result,
            () = too_late => Err(error.into()),
        }
    }

    pub(crate) fn warn(&self, container: Option<&str>, reason: &str, message: String) {
        self.tell(Severity::Warning, container, reason, message);
    }

    pub(crate) fn tell(&self, severity: Severity, container: Option<&str>, reason: &str, message: String) {
        let event = Event { severity, reason: reason.into(), message, container: container.map(Arc::from) };
        self.timeline.event(&event);
        self.node.sink.event(&self.pod, event);
    }
}
