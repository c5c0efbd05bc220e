//! The way in: a source of pods tells the node of them here.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use k8s_openapi::api::core::v1::Pod;
use minke_cri::Runtime;
use minke_csi::Drivers;
use minke_lifecycle::Ending;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::actions::{pull_queue, start_queue};
use crate::admission::Rejection;
use crate::context::{NodeContext, PodContext};
use crate::explanation::{Explanation, KnownPod};
use crate::layout::PodPaths;
use crate::owner::{self, Address, Arrival};
use crate::pod::{PodExt, is_finished};
use crate::roster::{Roster, as_last_seen};
use crate::timeline::{self, Removed};
use crate::volumes::external::{self, InUse, Storage, VolumeUsage};
use crate::{
    Config, Eviction, HugePages, Objects, Placement, PodView, Pods, Pressure, Sink, cgroups, devices, is_static,
    orphans, record, runtime_watch,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cgroups(#[from] minke_systemd::Error),
    /// A name that validation would have refused.
    #[error("{0:?} cannot be part of a file name")]
    BadName(String),
    #[error(
        "{path} has format {format}, and this minke reads {}: remove its pod with the minke that made it",
        crate::record::FORMAT
    )]
    NewerRecord { path: std::path::PathBuf, format: u32 },
}

/// Dropping it ends its tasks, and leaves its pods as they are.
pub struct Node {
    pub(crate) context: Arc<NodeContext>,
    shutdown: CancellationToken,
}

impl Node {
    /// Call it, and [`update`](Self::update), within a tokio runtime.
    pub fn start(
        config: Config,
        runtime: Arc<dyn Runtime>,
        objects: Arc<dyn Objects>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, Error> {
        crate::formats::refuse_newer_records(&config.root_dir)?;
        let cgroups = cgroups::Tree::open(&config)?;
        let roster = Mutex::new(Roster::new(&config, cgroups.clone()));
        let (pulls, sandbox_starts) = (pull_queue(&config), start_queue());
        let (removed, storage) = (Removed::default(), Arc::new(Storage::recover(&config.root_dir)));
        let context = Arc::new(NodeContext {
            config,
            runtime,
            objects,
            sink,
            cgroups,
            storage,
            pulls,
            sandbox_starts,
            roster,
            removed,
            departures: Default::default(),
        });
        let shutdown = CancellationToken::new();
        tokio::spawn(shutdown.clone().run_until_cancelled_owned(runtime_watch::run(context.clone())));
        Ok(Self { context, shutdown })
    }

    /// Finds the pods that an earlier process left in the runtime, so that each is taken up where it was when a source
    /// names it. A node whose runtime outlives it calls this once, before any [`update`](Self::update).
    pub async fn survey(&self) -> minke_cri::Result<()> {
        let found = orphans::survey(&self.context).await?;
        devices::recover(&self.context, &found);
        self.context.roster().unclaimed = found;
        Ok(())
    }

    /// Whether the survey found this pod, and no source has named it since.
    pub fn has_found(&self, uid: &str) -> bool {
        self.context.roster().unclaimed.contains_key(uid)
    }

    /// Begins to remove those of the survey's pods that no source has named, and that `is_orphan` says none will.
    ///
    /// Returns what is known of each.
    pub fn disown(&self, is_orphan: impl Fn(&Pod) -> bool) -> Vec<Arc<Pod>> {
        let unclaimed =
            Vec::from_iter(self.context.roster().unclaimed.iter().map(|(uid, it)| orphans::outline(uid, it)));
        let outlines: Vec<_> = unclaimed.into_iter().filter(is_orphan).map(Arc::new).collect();
        for pod in &outlines {
            tracing::info!("removing pod {}, which no longer exists", pod.described());
            if let Err(error) = self.add(pod.clone(), Arrival { is_orphan: true, ..Arrival::default() }) {
                tracing::warn!("cannot remove that pod: {error}");
            }
        }
        outlines
    }

    /// Once every source has been read: removes all that is left of pods that none has named.
    pub async fn remove_orphans(&self) {
        let outlines = self.disown(|_| true);
        self.context.roster().reconsider();
        devices::release_unknown(&self.context);
        let pods = join_all(outlines.iter().map(|pod| self.gone(pod.uid())));
        tokio::join!(pods, orphans::remove_traces(&self.context));
    }

    /// Adds a pod, or takes a newer version of the one with its uid. It must be defaulted and valid.
    ///
    /// Pods are admitted in the order of these calls; one that is rejected gets a Failed status. A version with a
    /// `deletionTimestamp` is a [`delete`](Self::delete) with its `deletionGracePeriodSeconds`.
    pub fn update(&self, pod: impl Into<Arc<Pod>>) -> Result<(), Error> {
        let new = self.context.roster().update(pod.into());
        new.map_or(Ok(()), |pod| self.add(pod, Arrival::default()))
    }

    /// Takes a newer version of a pod, unless that pod is gone.
    pub fn refresh(&self, pod: Arc<Pod>) {
        self.context.roster().update(pod);
    }

    /// Adds a pod only to reject it, for a fault that its source has found.
    pub fn refuse(&self, pod: Arc<Pod>, reason: &str, detail: String) -> Result<(), Error> {
        self.add(pod, Arrival { rejection: Some(Rejection { reason: reason.into(), detail }), ..Arrival::default() })
    }

    fn add(&self, pod: Arc<Pod>, mut arrival: Arrival) -> Result<(), Error> {
        let mut roster = self.context.roster();
        if roster.address(pod.uid()).is_some() {
            return Ok(());
        }
        // Only a node sets the start time.
        let has_started = pod.status.as_ref().is_some_and(|status| status.start_time.is_some());
        let has_traces = roster.unclaimed.contains_key(pod.uid()) || self.context.storage.ledger.has_user(pod.uid());
        let has_run_here = has_started || has_traces || self.has_record(&pod);
        let allocated = if has_run_here { self.as_last_granted(&pod) } else { pod.clone() };
        let context = PodContext::new(self.context.clone(), allocated.clone())?;
        let (inbox, address, published) = owner::open(&context);
        roster.add(pod, allocated.clone(), address);
        if has_run_here || is_finished(&allocated) {
            arrival.remains = Some(roster.unclaimed.remove(allocated.uid()).unwrap_or_default());
        }
        if arrival.rejection.is_none() || has_run_here {
            match roster.admit(&self.context.config, &allocated, has_run_here) {
                Ok(warnings) => arrival.warnings = warnings,
                Err(rejection) => _ = arrival.rejection.get_or_insert(rejection),
            }
        }
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(owner::run(context, inbox, published, arrival)));
        Ok(())
    }

    /// The record knows of a resize that was granted but never reported, as while the API was away.
    fn as_last_granted(&self, pod: &Arc<Pod>) -> Arc<Pod> {
        let reported = as_last_seen(pod);
        if Arc::ptr_eq(&reported, pod) {
            return reported;
        }
        let paths = PodPaths::new(&self.context.config, pod).ok();
        let Some(status) = paths.and_then(|paths| record::status_in_this_boot(&paths.record())) else {
            return reported;
        };
        let recorded = as_last_seen(&Arc::new(Pod { status: Some(status), ..Pod::clone(pod) }));
        Arc::new(Pod { spec: recorded.spec.clone(), ..Pod::clone(pod) })
    }

    /// After a reboot, that may be all that is left of a static pod.
    fn has_record(&self, pod: &Pod) -> bool {
        is_static(pod) && PodPaths::new(&self.context.config, pod).is_ok_and(|paths| paths.record().exists())
    }

    /// Stops a pod within `grace`, or its own grace period, then removes all that is left of it.
    ///
    /// A later call can only shorten the time. A finished pod needs this too. It does nothing to a pod that is gone.
    pub fn delete(&self, uid: &str, grace: Option<Duration>) {
        self.context.roster().delete(uid, grace);
    }

    /// A force delete. Containers still get a moment for their preStop hooks and their stop signal.
    pub fn remove(&self, uid: &str) {
        self.delete(uid, Some(Duration::ZERO));
    }

    /// Waits until the node has no such pod: no container, sandbox, mount, cgroup or file of it.
    pub async fn gone(&self, uid: &str) {
        let closed = self.context.roster().address(uid).map(Address::closed);
        if let Some(closed) = closed {
            closed.await;
        }
    }

    /// All that it can [`explain`](Self::explain): its pods, then the last that it removed. Of each, the newest first.
    pub fn known_pods(&self) -> Vec<KnownPod> {
        timeline::known_pods(&self.context)
    }

    /// It waits for nothing, so it also works on a pod whose runtime hangs.
    pub fn explain(&self, uid: &str) -> Option<Explanation> {
        timeline::explain(&self.context, uid)
    }

    /// Returns once any pod has gone since the last call. It serves one caller.
    pub async fn departure(&self) {
        self.context.departures.notified().await;
    }

    pub fn huge_pages(&self) -> &HugePages {
        &self.context.config.huge_pages
    }

    /// For the plugin registry to fill.
    pub fn csi_drivers(&self) -> Arc<Drivers> {
        self.context.storage.drivers.clone()
    }

    /// The volumes that must not be detached, by name. From the start it has those that an earlier process mounted.
    pub fn volumes_in_use(&self) -> watch::Receiver<Vec<InUse>> {
        self.context.storage.ledger.subscribe()
    }

    /// New pods are admitted by it. Those that run already are left alone.
    pub fn set_placement(&self, placement: Placement) {
        self.context.roster().set_placement(placement);
    }

    /// While the runtime cannot give pods a network, only those on the host's get a sandbox.
    pub fn set_network_trouble(&self, trouble: Option<String>) {
        self.context.roster().set_network_trouble(trouble);
    }
}

impl Pods for Node {
    fn list(&self) -> Vec<PodView> {
        self.context.roster().addresses().map(|address| address.view.borrow().clone()).collect()
    }

    fn watch(&self, uid: &str) -> Option<watch::Receiver<PodView>> {
        self.context.roster().address(uid).map(|address| address.view.clone())
    }

    fn evict(&self, uid: &str, Eviction { message, max_grace, node_pressure }: Eviction) {
        if let Some(address) = self.context.roster().address(uid) {
            address.impose(Ending::Evict { message, max_grace, node_pressure });
        }
    }

    fn set_pressure(&self, pressure: Pressure) {
        self.context.roster().pressure = pressure;
    }

    fn volume_usage(&self, max_age: Duration) -> BoxFuture<'_, Vec<VolumeUsage>> {
        Box::pin(external::measure(&self.context, self.list(), max_age))
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.shutdown.cancel();
    }
}
