//! Where a node reports.

use std::path::Path;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_lifecycle::{Event, Wait};

/// Calls about one pod come one at a time and in order, from the task that owns it, so none may block.
pub trait Sink: Send + Sync + 'static {
    /// The status has changed. A pod that is Succeeded or Failed keeps its logs until it is deleted.
    fn status(&self, pod: &Pod, status: &PodStatus);

    /// What a container waits for has changed, if only in its time. `None` follows when it waits for nothing.
    fn waiting(&self, pod: &Pod, container: &str, wait: Option<&Wait>);

    fn event(&self, pod: &Pod, event: Event);

    /// A run is about to start, and will append CRI records to the file at `path`, which exists.
    ///
    /// The file is complete once a status shows that run as ended. It is deleted with the pod or after two further
    /// runs, so a reader that must see all of it opens it during this call.
    fn log(&self, pod: &Pod, container: &str, restart_count: u32, path: &Path);

    /// Nothing is left of a deleted pod. This is the last call about it.
    fn gone(&self, pod: &Pod);
}
