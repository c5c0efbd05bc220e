//! Asks the runtime what it has of a pod that ran before the node started.

use std::sync::Arc;

use futures_util::future::try_join_all;
use jiff::Timestamp;
use minke_cri::{Container, ContainerState, ErrorKind, PodSandbox, PodSandboxState, Result};
use minke_lifecycle::{FoundRun, FoundSandbox, FoundState, Image, Remains, RunId};

use super::exits::{exit_of, time, with_last_words};
use super::false_starts::was_rolled_back;
use super::{Live, container, sandbox};
use crate::context::PodContext;
use crate::kubelet::files::link_termination_log;
use crate::pod::PodExt;
use crate::requests::{HASH_ANNOTATION, container_hash};

/// One pod's rows of the runtime's listings.
#[derive(Default)]
pub(crate) struct Listed {
    pub sandboxes: Vec<PodSandbox>,
    pub containers: Vec<Container>,
}

pub(crate) async fn gather(context: &PodContext, listed: &Listed) -> std::result::Result<(Remains, Live), String> {
    let sandboxes = try_join_all(listed.sandboxes.iter().map(|row| found_sandbox(context, row)));
    let runs = try_join_all(listed.containers.iter().map(|row| found_run(context, row)));
    let (sandboxes, runs) = tokio::try_join!(sandboxes, runs).map_err(|error| error.message)?;
    let remains = Remains {
        sandboxes: sandboxes.into_iter().flatten().collect(),
        runs: runs.into_iter().flatten().collect(),
        ..Remains::default()
    };
    let sandbox = match remains.newest_sandbox().filter(|found| found.is_ready) {
        Some(found) => {
            let is_in_use = remains.runs.iter().any(|run| run.sandbox == found.id);
            Some(Arc::new(sandbox::adopt(context, found, is_in_use).await?))
        }
        None => None,
    };
    let live = Live::resume(sandbox, &remains);
    Ok((remains, live))
}

/// What was removed after the listing is as good as never listed.
fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

async fn found_sandbox(context: &PodContext, row: &PodSandbox) -> Result<Option<FoundSandbox>> {
    let status = if_present(context.node.ask(context.node.runtime.pod_sandbox_status(&row.id)).await)?;
    Ok(status.map(|status| FoundSandbox {
        id: row.id.as_str().into(),
        attempt: row.metadata.as_ref().map_or(0, |metadata| metadata.attempt),
        created_at: time(row.created_at).unwrap_or_default(),
        is_ready: status.state() == PodSandboxState::Ready,
        ips: sandbox::addresses(status).iter().filter_map(|ip| ip.parse().ok()).collect(),
    }))
}

async fn found_run(context: &PodContext, row: &Container) -> Result<Option<FoundRun>> {
    let status = if_present(context.node.ask(context.node.runtime.container_status(&row.id)).await)?;
    let (Some(status), Some(metadata)) = (status, &row.metadata) else { return Ok(None) };
    let Ok(spec) = context.pod.container(&metadata.name) else { return Ok(None) };
    let id = RunId { container: metadata.name.as_str().into(), attempt: metadata.attempt, id: row.id.as_str().into() };
    link_termination_log(&context.paths, &spec.name, metadata.attempt, &status.mounts);
    let wanted = spec.image.as_deref().unwrap_or_default();
    let made_from = status.image.clone().unwrap_or_default();
    let image_name = match row.annotations.get(HASH_ANNOTATION) {
        Some(hash) if *hash == container_hash(&spec.name, wanted) => wanted,
        _ if made_from.user_specified_image.is_empty() => &made_from.image,
        _ => &made_from.user_specified_image,
    };
    // Its start is still due, and will find that it has to be made anew.
    let state = if was_rolled_back(&status) { ContainerState::Created } else { status.state() };
    Ok(Some(FoundRun {
        sandbox: row.pod_sandbox_id.as_str().into(),
        image_name: image_name.into(),
        image: Image { id: row.image_ref.as_str().into(), reference: status.image_ref.as_str().into(), size: 0 },
        user: container::user_of(&status),
        state: match (state, time(status.started_at), exit_of(status)) {
            (ContainerState::Created, ..) => FoundState::Created,
            (_, _, Some(exit)) => FoundState::Exited(with_last_words(context, &id, exit)),
            (_, since, None) => FoundState::Running { since: since.unwrap_or_else(Timestamp::now) },
        },
        id,
    }))
}
