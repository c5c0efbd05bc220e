//! A safety net: removes what is left of pods that the node no longer knows. A known pod tidies up after itself.

mod logs;
mod plan;

use std::sync::Arc;

use minke_cri::{ContainerFilter, Error, ErrorKind, PodSandboxFilter, Result};
use minke_usage::PodViewExt;
use tokio::task::spawn_blocking;

use self::plan::{Owners, Plan};
use crate::context::{Context, call, remove};

pub(crate) async fn collect(context: Arc<Context>) {
    context.until_all_pods_are_known().await;
    loop {
        if let Err(error) = sweep(&context, false).await {
            context.warn("ContainerGCFailed", error.to_string());
        }
        tokio::time::sleep(context.config.leftovers_period).await;
    }
}

/// For a full disk: also removes the containers of known pods that have finished.
pub(crate) async fn reclaim(context: &Context) {
    if let Err(error) = sweep(context, true).await {
        tracing::warn!("reclaiming dead containers: {error}");
    }
}

/// One failure holds back no other removal, and the first is returned.
async fn sweep(context: &Context, takes_finished: bool) -> Result<()> {
    let (runtime, parent) = (&context.usage.runtime, context.config.pod_log_dir.clone());
    // The pods are listed last: whatever a new pod makes meanwhile is then either unseen, or has a known owner.
    let directories = spawn_blocking(move || logs::directories(&parent)).await.unwrap_or_default();
    let sandboxes = call("list sandboxes", runtime.list_pod_sandboxes(&PodSandboxFilter::default())).await?;
    let containers = call("list containers", runtime.list_containers(&ContainerFilter::default())).await?;
    let are_complete = *context.all_pods_are_known.borrow();
    let pods = context.usage.pods.list();
    let known = pods.iter().map(|pod| (pod.uid().to_owned(), takes_finished && pod.has_finished())).collect();
    let Plan { containers, sandboxes, kept } = plan::plan(&containers, &sandboxes, &Owners { known, are_complete });

    // The logs before the slow part, while the list of pods is fresh: a static pod can come back with its old uid.
    let mut outcome = Ok(());
    if are_complete {
        let links = context.config.log_link_dir.clone();
        let swept = spawn_blocking(move || logs::sweep(&directories, &links, &kept)).await;
        let swept = swept.unwrap_or_else(|error| Err(error.into()));
        outcome = swept.map_err(|error| Error::new(ErrorKind::Failed, error.to_string()));
    }
    for id in containers {
        let (runtime, what) = (runtime.clone(), format!("container {id}"));
        outcome = outcome.and(remove(&what, async move { runtime.remove_container(&id).await }).await);
    }
    for id in sandboxes {
        let (runtime, what) = (runtime.clone(), format!("sandbox {id}"));
        // A sandbox that died by itself still has its address.
        let removal = async move {
            runtime.stop_pod_sandbox(&id).await?;
            runtime.remove_pod_sandbox(&id).await
        };
        outcome = outcome.and(remove(&what, removal).await);
    }
    outcome
}
