//! The set of pods, and the way in to each one's owner.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use minke_cgroups::Hierarchies;
use minke_cri::Runtime;
use tokio_util::sync::CancellationToken;

use crate::admission::Ledger;
use crate::context::{NodeContext, PodContext};
use crate::owner::{Address, Owner};
use crate::pod::PodExt;
use crate::{Config, Objects, Sink, runtime_watch};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cgroups(#[from] minke_cgroups::Error),
    /// A name that validation would have refused.
    #[error("{0:?} cannot be part of a file name")]
    BadName(String),
}

/// Dropping it ends its tasks, and leaves its pods as they are.
pub struct Node {
    context: Arc<NodeContext>,
    shutdown: CancellationToken,
}

#[derive(Default)]
pub(crate) struct Registry(Mutex<Pods>);

#[derive(Default)]
pub(crate) struct Pods {
    /// By uid.
    pub owners: HashMap<String, Address>,
    pub ledger: Ledger,
}

impl Registry {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Pods> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Node {
    /// Call it, and [`update`](Self::update), within a tokio runtime. Nothing is created until there is a pod.
    pub fn start(
        config: Config,
        runtime: Arc<dyn Runtime>,
        objects: Arc<dyn Objects>,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, Error> {
        let hierarchies = config.cgroup_root.as_ref().map(|_| Hierarchies::discover()).transpose()?;
        let cgroup_version = hierarchies.as_ref().map(Hierarchies::version);
        let cgroup_root =
            hierarchies.zip(config.cgroup_root.as_ref()).map(|(all, path)| all.cgroup(path)).transpose()?;
        let pods = Registry::default();
        let context = Arc::new(NodeContext { config, runtime, objects, sink, cgroup_root, cgroup_version, pods });
        let shutdown = CancellationToken::new();
        tokio::spawn(shutdown.clone().run_until_cancelled_owned(runtime_watch::run(context.clone())));
        Ok(Self { context, shutdown })
    }

    /// Adds a pod, or takes a newer version of the one with its uid. It must be defaulted and valid.
    ///
    /// Pods are admitted in the order of these calls; one that is rejected gets a Failed status. A version with a
    /// `deletionTimestamp` is a [`delete`](Self::delete) with its `deletionGracePeriodSeconds`.
    pub fn update(&self, pod: impl Into<Arc<Pod>>) -> Result<(), Error> {
        let pod = pod.into();
        let mut pods = self.context.pods.lock();
        if let Some(address) = pods.owners.get(pod.uid()) {
            address.update(pod);
            return Ok(());
        }
        let context = PodContext::new(self.context.clone(), pod.clone())?;
        let admission = pods.ledger.admit(&self.context.config, &pod);
        let (owner, address) = Owner::new(context);
        pods.owners.insert(pod.uid().into(), address);
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(owner.run(admission)));
        Ok(())
    }

    /// Stops a pod within `grace`, or its own grace period, then removes all that is left of it.
    ///
    /// A later call can only shorten the time. A finished pod needs this too. It does nothing to a pod that is gone.
    pub fn delete(&self, uid: &str, grace: Option<Duration>) {
        if let Some(address) = self.context.pods.lock().owners.get(uid) {
            address.delete(grace);
        }
    }

    /// A force delete. Containers still get a moment for their preStop hooks and their stop signal.
    pub fn remove(&self, uid: &str) {
        self.delete(uid, Some(Duration::ZERO));
    }

    /// Waits until the node has no such pod: no container, sandbox, mount, cgroup or file of it.
    pub async fn gone(&self, uid: &str) {
        let closed = self.context.pods.lock().owners.get(uid).map(Address::closed);
        if let Some(closed) = closed {
            closed.await;
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.shutdown.cancel();
    }
}
