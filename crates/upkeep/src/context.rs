//! What the tasks share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use minke_cri::{Error, ErrorKind};
use minke_node::Pressure;
use minke_usage::Usage;
use tokio::sync::{OnceCell, watch};

use crate::Config;
use crate::evictions::Evictions;
use crate::images::Ledger;
use crate::pressure::Lookout;

pub(crate) const POD_UID_LABEL: &str = "io.kubernetes.pod.uid";
const RUNTIME_TIMEOUT: Duration = Duration::from_secs(120);

/// An event about the node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub reason: &'static str,
    pub message: String,
}

type OnEvent = Box<dyn Fn(Warning) + Send + Sync>;

pub(crate) struct Context {
    pub config: Config,
    pub usage: Arc<Usage>,
    pub pressure: watch::Sender<Pressure>,
    pub all_pods_are_known: watch::Sender<bool>,
    /// Locked throughout a collection.
    pub images: tokio::sync::Mutex<Ledger>,
    pub evictions: Evictions,
    pub lookout: Lookout,
    runtime_paths: OnceCell<RuntimePaths>,
    on_event: OnEvent,
}

#[derive(Clone)]
pub(crate) struct RuntimePaths {
    pub images: PathBuf,
    pub containers: PathBuf,
}

impl Context {
    pub(crate) fn new(config: Config, usage: Arc<Usage>, on_event: OnEvent) -> Self {
        let (pressure, all_pods_are_known, images, runtime_paths) = Default::default();
        let (evictions, lookout) = (Evictions::new(usage.clone()), Lookout::post());
        Self { config, usage, pressure, all_pods_are_known, images, evictions, lookout, runtime_paths, on_event }
    }

    pub(crate) fn warn(&self, reason: &'static str, message: String) {
        (self.on_event)(Warning { reason, message });
    }

    /// The pods hear of a change before the Node's conditions do.
    pub(crate) fn change_pressure(&self, change: impl FnOnce(Pressure) -> Pressure) {
        self.pressure.send_if_modified(|pressure| {
            let before = std::mem::replace(pressure, change(*pressure));
            let is_news = *pressure != before;
            if is_news {
                self.usage.pods.set_pressure(*pressure);
            }
            is_news
        });
    }

    pub(crate) async fn until_all_pods_are_known(&self) {
        // The sender is in `self`, so it cannot have been dropped.
        let _ = self.all_pods_are_known.subscribe().wait_for(|known| *known).await;
    }

    /// The runtime is asked only until it has answered, since it measures all its images each time.
    pub(crate) async fn runtime_paths(&self) -> Option<RuntimePaths> {
        let ask = || async {
            let disks = self.usage.runtime_disks().await.ok_or(())?;
            Ok::<_, ()>(RuntimePaths { images: disks.images.path, containers: disks.containers.path })
        };
        self.runtime_paths.get_or_try_init(ask).await.ok().cloned()
    }
}

/// A call to the runtime, with a time limit, and with `step` in its error.
pub(crate) async fn call<T>(step: &str, call: impl Future<Output = minke_cri::Result<T>>) -> minke_cri::Result<T> {
    let late = |_| Err(Error::new(ErrorKind::Unavailable, format!("no answer in {RUNTIME_TIMEOUT:?}")));
    let answer = tokio::time::timeout(RUNTIME_TIMEOUT, call).await.unwrap_or_else(late);
    answer.map_err(|error| Error::new(error.kind, format!("cannot {step}: {error}")))
}

/// The same for a removal, which must not be dropped halfway, and so runs as a task of its own.
pub(crate) async fn remove(
    what: &str,
    removal: impl Future<Output = minke_cri::Result<()>> + Send + 'static,
) -> minke_cri::Result<()> {
    let task = tokio::spawn(removal);
    let outcome = async { task.await.unwrap_or_else(|error| Err(Error::new(ErrorKind::Failed, error.to_string()))) };
    call(&format!("remove {what}"), outcome).await
}
