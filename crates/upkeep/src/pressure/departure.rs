//! Tells when an evicted pod has given back what it had.

use std::fs;
use std::path::Path;
use std::time::Duration;

use minke_cri::ContainerFilter;
use minke_node::PodView;
use minke_usage::PodViewExt;
use tokio::time::{sleep, timeout};

use crate::context::{Context, POD_UID_LABEL};

const POLL: Duration = Duration::from_millis(100);
/// A runtime that is slower than this is asked again, so that it holds up no other response.
const LISTING_TIMEOUT: Duration = Duration::from_secs(2);

/// Until the pod has left, or is taken to be stuck.
pub(super) async fn wait_for(context: &Context, pod: &PodView) {
    let Some(mut view) = context.usage.pods.watch(pod.uid()) else { return };
    let left = async {
        while view.wait_for(has_stopped).await.is_ok() && has_remains(context, pod).await {
            sleep(POLL).await;
        }
    };
    if timeout(context.evictions.patience(pod), left).await.is_err() {
        tracing::warn!("{}/{} is still there long after its eviction", pod.namespace(), pod.name());
    }
}

/// Whether any evicted pod has neither left, nor is taken to be stuck.
pub(super) async fn is_under_way(context: &Context) -> bool {
    for pod in context.usage.pods.list() {
        if !context.evictions.patience(&pod).is_zero() && (!has_stopped(&pod) || has_remains(context, &pod).await) {
            return true;
        }
    }
    false
}

fn has_stopped(pod: &PodView) -> bool {
    pod.has_finished() && pod.sandbox_id.is_none()
}

async fn has_remains(context: &Context, pod: &PodView) -> bool {
    let has_files = |directory: &Path| fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some());
    if has_files(&pod.directory.join("volumes")) || has_files(&pod.log_directory) {
        return true;
    }
    let own =
        ContainerFilter { label_selector: [(POD_UID_LABEL.into(), pod.uid().into())].into(), ..Default::default() };
    let listing = timeout(LISTING_TIMEOUT, context.usage.runtime.list_containers(&own)).await;
    !matches!(listing, Ok(Ok(left)) if left.is_empty())
}
