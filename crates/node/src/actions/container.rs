//! Creates, starts, stops and removes one run of a container.

use std::fs;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerUser, LinuxContainerUser};
use minke_cri::{ContainerStatus, ErrorKind, ImageSpec};
use minke_lifecycle::{Outcome, RunId};
use minke_volumes::remove_tree;

use super::sandbox::Sandbox;
use super::{Ends, Live, Report, failed, resize, strays};
use crate::calls::within;
use crate::context::PodContext;
use crate::logs;
use crate::requests::container::container_config;
use crate::requests::sandbox::as_of_now;

/// CRI has no call that only signals. So the runtime's own timer is set to outlast any deadline of ours, while still
/// fitting the 32 bits that some runtimes keep it in.
const NEVER: Duration = Duration::from_secs(i32::MAX as u64);

pub(super) async fn create(
    context: &PodContext,
    sandbox: Arc<Sandbox>,
    live: &Live,
    name: &str,
    attempt: u32,
    image: ImageSpec,
) -> Outcome {
    let config = match container_config(context, name, attempt, image, live).await {
        Ok(config) => config,
        Err(error) => return Outcome::ConfigError(error),
    };
    if let Err(error) = resize::make_room(context).await {
        return failed(error);
    }
    let logs = context.paths.logs.join(name);
    if let Err(error) = fs::create_dir_all(&logs) {
        return failed(format_args!("cannot create {}: {error}", logs.display()));
    }
    let (runtime, undoer, sandbox_id) = (context.runtime(), context.runtime(), sandbox.id.clone());
    let of_sandbox = as_of_now(sandbox.config.clone(), &context.pod);
    let call = async move { runtime.create_container(&sandbox_id, &config, &of_sandbox).await };
    match context.node.make(call, |id| async move { undoer.remove_container(&id).await }).await {
        Ok(id) => Outcome::Created { id: id.into() },
        Err(error) => {
            strays::remove_container(context, &sandbox.id, name, attempt).await;
            failed(error)
        }
    }
}

pub(super) async fn start(context: &PodContext, run: &RunId) -> Result<Outcome, String> {
    let log = logs::create(context, run)?;
    context.node.sink.log(&context.pod, &run.container, run.attempt, &log);

    let (runtime, id) = (context.runtime(), run.id.clone());
    let started = context.node.change(async move { runtime.start_container(&id).await }).await;
    let status = context.node.ask(context.node.runtime.container_status(&run.id)).await.ok();
    // A call whose answer was lost may have started it all the same.
    let has_run = |status: &ContainerStatus| status.started_at > 0 && status.reason != "StartError";
    match started {
        Err(error) if !status.as_ref().is_some_and(has_run) => Err(error.message),
        _ => Ok(Outcome::Started { user: status.as_ref().and_then(user_of) }),
    }
}

pub(super) fn user_of(status: &ContainerStatus) -> Option<ContainerUser> {
    let user = status.user.as_ref()?.linux.clone()?;
    let supplemental_groups = Some(user.supplemental_groups).filter(|groups| !groups.is_empty());
    Some(ContainerUser { linux: Some(LinuxContainerUser { uid: user.uid, gid: user.gid, supplemental_groups }) })
}

pub(super) async fn signal(context: &PodContext, run: RunId) -> Report {
    stop(context, run, NEVER).await
}

pub(super) async fn kill(context: &PodContext, run: RunId) -> Report {
    stop(context, run, Duration::ZERO).await
}

async fn stop(context: &PodContext, run: RunId, timeout: Duration) -> Report {
    let runtime = &*context.node.runtime;
    match within(timeout + context.node.config.call_limit, runtime.stop_container(&run.id, timeout)).await {
        Err(error) if error.kind != ErrorKind::NotFound => failed(error).into(),
        // No event comes for a container that had already gone.
        _ => Report { ends: Ends::of_runs(&context.node, &[run]).await, ..Outcome::Done.into() },
    }
}

pub(super) async fn remove(context: &PodContext, run: RunId) -> io::Result<()> {
    let (runtime, id, own) = (context.runtime(), run.id.clone(), context.clone());
    context.node.change(async move { runtime.remove_container(&id).await }).await.map_err(io::Error::other)?;
    let last_words = context.paths.termination_log(&run.container, run.attempt);
    context.blocking(move || logs::remove_run(&own, &run).and_then(|()| remove_tree(&last_words))).await
}
