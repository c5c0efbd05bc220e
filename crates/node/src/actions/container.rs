//! Creates, starts, stops and removes one run of a container.

use std::fs;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{ContainerUser, LinuxContainerUser};
use minke_cri::{ContainerState, ContainerStatus, ErrorKind, ImageSpec};
use minke_lifecycle::{Outcome, RunId};
use minke_volumes::remove_tree;

use super::false_starts::{has_lost_a_sub_path, is_start_error, was_rolled_back};
use super::outage::until_answered;
use super::sandbox::Sandbox;
use super::{Ends, Live, Report, failed, resize, strays};
use crate::calls::within;
use crate::context::PodContext;
use crate::requests::container::container_config;
use crate::requests::sandbox::as_of_now;
use crate::{devices, logs};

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
            failed(devices::with_plugins(context, name, error))
        }
    }
}

pub(super) async fn start(context: &PodContext, run: &RunId) -> Result<Outcome, String> {
    let log = logs::create(context, run)?;
    context.node.sink.log(&context.pod, &run.container, run.attempt, &log);

    match until_answered(|| start_once(context, run)).await.map_err(|error| error.message)? {
        Outcome::Failed(error) => Err(devices::with_plugins(context, &run.container, error)),
        outcome => Ok(outcome),
    }
}

/// `Unavailable` means that the container has not been seen to start or to fail. It is safe to call this again then,
/// since no runtime starts a container twice.
async fn start_once(context: &PodContext, run: &RunId) -> minke_cri::Result<Outcome> {
    let (node, runtime, id) = (&context.node, context.runtime(), run.id.clone());
    let began = Instant::now();
    let answer = node.change(async move { runtime.start_container(&id).await }).await;
    let has_hung = began.elapsed() >= node.config.call_limit;
    let status = || node.ask(node.runtime.container_status(&run.id));
    let Err(error) = answer else {
        return Ok(Outcome::Started { user: status().await.ok().as_ref().and_then(user_of) });
    };

    // This call's answer may have been lost, or an earlier call, even a dead node's, may have started it.
    let is_lost = error.kind == ErrorKind::Unavailable;
    let Ok(status) = until_answered(status).await else { return Ok(failed(error)) };
    let started = Outcome::Started { user: user_of(&status) };
    Ok(match status.state() {
        ContainerState::Created if !has_hung => return Err(error),
        ContainerState::Running => started,
        // Only an earlier call can have been rolled back: this one's caller is still here.
        _ if was_rolled_back(&status) && !has_hung && !status.message.starts_with(&error.message) => Outcome::Undone,
        _ if has_lost_a_sub_path(context, &status) => Outcome::Undone,
        _ if is_start_error(&status) && is_lost => Outcome::Failed(status.message),
        // containerd has no start time for a program that began and ended while it was down.
        ContainerState::Exited if !is_start_error(&status) && (is_lost || status.started_at > 0) => started,
        _ => failed(error),
    })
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
