//! From the names in a path to a pod and its containers.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodStatus};
use minke_cri::{ContainerFilter, ContainerState, ContainerStateValue};
use minke_node::PodView;
use tokio::time::timeout;

use super::RUNTIME_LIMIT;
use crate::Backend;
use crate::reply::{Refusal, from_runtime};
use crate::route::PodName;

pub(super) const POD_UID_LABEL: &str = "io.kubernetes.pod.uid";
const ADOPTION_LIMIT: Duration = Duration::from_secs(2);

pub(super) async fn pod(backend: &Backend, wanted: PodName<'_>) -> Result<PodView, Refusal> {
    let mut are_known = backend.pods_are_known.clone();
    if !*are_known.borrow() && by_name(backend, wanted).is_none() {
        let _ = are_known.wait_for(|are_known| *are_known).await;
    }
    by_name(backend, wanted).ok_or_else(|| Refusal::not_found("pod does not exist"))
}

/// The node learns of an adopted pod's sandbox a moment after it does of the pod.
pub(super) async fn sandbox(backend: &Backend, view: PodView) -> Option<Arc<str>> {
    let is_settled =
        |view: &PodView| view.sandbox_id.is_some() || view.is_ending || view.status.phase.as_deref() != Some("Running");
    if is_settled(&view) {
        return view.sandbox_id;
    }
    let mut views = backend.pods.watch(view.pod.metadata.uid.as_deref()?)?;
    timeout(ADOPTION_LIMIT, views.wait_for(is_settled)).await.ok()?.ok()?.sandbox_id.clone()
}

/// A pod that was deleted by force may still be stopping when its namesake arrives. The name then means the new one.
fn by_name(backend: &Backend, wanted: PodName) -> Option<PodView> {
    let is_wanted = |view: &PodView| {
        let metadata = &view.pod.metadata;
        // The API knows a static pod by its mirror's UID.
        let has_uid = |uid| metadata.uid.as_deref() == Some(uid) || minke_node::is_static(&view.pod);
        (metadata.namespace.as_deref(), metadata.name.as_deref()) == (Some(wanted.namespace), Some(wanted.name))
            && wanted.uid.is_none_or(has_uid)
    };
    let namesakes = backend.pods.list().into_iter().filter(is_wanted);
    namesakes.max_by_key(|view| (!view.is_ending, view.pod.metadata.creation_timestamp.clone()))
}

/// Asks the runtime, since a container runs before its status says so, as during its postStart hook.
pub(super) async fn running_container(backend: &Backend, pod: &Pod, name: &str) -> Result<String, Refusal> {
    let labels =
        [(POD_UID_LABEL, pod.metadata.uid.as_deref().unwrap_or_default()), ("io.kubernetes.container.name", name)];
    let label_selector = labels.map(|(key, value)| (key.into(), value.into())).into();
    let filter = ContainerFilter { label_selector, ..running() };
    let found = from_runtime(RUNTIME_LIMIT, backend.runtime.list_containers(&filter)).await?;
    let newest = found.into_iter().max_by_key(|container| container.created_at);
    newest.map(|container| container.id).ok_or_else(|| Refusal::failed(format_args!("container not found ({name:?})")))
}

pub(super) fn running() -> ContainerFilter {
    let state = Some(ContainerStateValue { state: ContainerState::Running.into() });
    ContainerFilter { state, ..ContainerFilter::default() }
}

/// Whether a container of any kind asks for a terminal. `None` if the pod has none of that name.
pub(super) fn has_terminal(pod: &Pod, name: &str) -> Option<bool> {
    let spec = pod.spec.as_ref()?;
    let regular = spec.containers.iter().chain(spec.init_containers.iter().flatten()).map(|it| (&it.name, it.tty));
    let ephemeral = spec.ephemeral_containers.iter().flatten().map(|it| (&it.name, it.tty));
    regular.chain(ephemeral).find(|it| it.0 == name).map(|(_, tty)| tty == Some(true))
}

pub(super) fn container_status<'a>(status: &'a PodStatus, name: &str) -> Option<&'a ContainerStatus> {
    let kinds = [&status.container_statuses, &status.init_container_statuses, &status.ephemeral_container_statuses];
    kinds.into_iter().flatten().flatten().find(|container| container.name == name)
}
