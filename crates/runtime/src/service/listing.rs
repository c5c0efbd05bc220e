//! The rows of a listing, and the filters that choose them.

use std::collections::BTreeMap;

use minke_cri as cri;

use crate::container::Container;
use crate::sandbox::Sandbox;

pub(super) fn sandbox_row(sandbox: &Sandbox, filter: &cri::PodSandboxFilter) -> Option<cri::PodSandbox> {
    let (config, state) = (&sandbox.config, sandbox.state().into());
    let wanted = is_wanted(&filter.id, &sandbox.id)
        && filter.state.as_ref().is_none_or(|wanted| wanted.state == state)
        && has_labels(&filter.label_selector, &config.labels);
    wanted.then(|| cri::PodSandbox {
        id: sandbox.id.clone(),
        metadata: config.metadata.clone(),
        state,
        created_at: sandbox.created_at,
        labels: config.labels.clone(),
        annotations: config.annotations.clone(),
        runtime_handler: sandbox.handler_name().to_owned(),
    })
}

pub(super) fn container_row(container: &Container, filter: &cri::ContainerFilter) -> Option<cri::Container> {
    container.peek(|status| {
        let wanted = is_wanted(&filter.id, &status.id)
            && is_wanted(&filter.pod_sandbox_id, &container.sandbox.id)
            && filter.state.as_ref().is_none_or(|wanted| wanted.state == status.state)
            && has_labels(&filter.label_selector, &status.labels);
        wanted.then(|| cri::Container {
            id: status.id.clone(),
            pod_sandbox_id: container.sandbox.id.clone(),
            metadata: status.metadata.clone(),
            image: status.image.clone(),
            image_ref: status.image_ref.clone(),
            state: status.state,
            created_at: status.created_at,
            labels: status.labels.clone(),
            annotations: status.annotations.clone(),
            image_id: status.image_id.clone(),
        })
    })
}

/// A filter gives an id, the start of one, or nothing.
pub(super) fn is_wanted(filter: &str, id: &str) -> bool {
    id.starts_with(filter)
}

pub(super) fn has_labels(selector: &BTreeMap<String, String>, labels: &BTreeMap<String, String>) -> bool {
    selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}
