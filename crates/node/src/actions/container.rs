//! Creates, starts, stops and removes one run of a container.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerUser, LinuxContainerUser};
use minke_cri::{ErrorKind, ImageSpec};
use minke_lifecycle::{Outcome, RunId};
use minke_volumes::remove_tree;

use super::sandbox::Sandbox;
use super::{Ends, Report, failed};
use crate::calls::{CALL_LIMIT, ask, change, make, within};
use crate::context::PodContext;
use crate::requests::container::container_config;

/// CRI has no call that only signals. So the runtime's own timer is set to outlast any deadline of ours, while still
/// fitting the 32 bits that some runtimes keep it in.
const NEVER: Duration = Duration::from_secs(i32::MAX as u64);

pub(super) async fn create(
    context: &PodContext,
    sandbox: Arc<Sandbox>,
    name: &str,
    attempt: u32,
    image_name: &str,
    image_id: &str,
) -> Outcome {
    let image = ImageSpec { image: image_id.into(), user_specified_image: image_name.into() };
    let config = match container_config(context, name, attempt, image, &sandbox.ips).await {
        Ok(config) => config,
        Err(error) => return Outcome::ConfigError(error),
    };
    let logs = context.paths.logs.join(name);
    if let Err(error) = fs::create_dir_all(&logs) {
        return failed(format_args!("cannot create {}: {error}", logs.display()));
    }
    let (runtime, undoer) = (context.runtime(), context.runtime());
    let created =
        make(async move { runtime.create_container(&sandbox.id, &config, &sandbox.config).await }, |id| async move {
            undoer.remove_container(&id).await
        });
    created.await.map_or_else(failed, |id| Outcome::Created { id: id.into() })
}

pub(super) async fn start(context: &PodContext, run: &RunId) -> Result<Outcome, String> {
    let log = context.paths.log(&run.container, run.attempt);
    let opened = OpenOptions::new().append(true).create(true).mode(0o640).open(&log);
    drop(opened.map_err(|error| format!("cannot create {}: {error}", log.display()))?);
    context.node.sink.log(&context.pod, &run.container, run.attempt, &log);

    let (runtime, id) = (context.runtime(), run.id.clone());
    change(async move { runtime.start_container(&id).await }).await.map_err(|error| error.to_string())?;
    let status = ask(context.node.runtime.container_status(&run.id)).await;
    let user = status.ok().and_then(|status| status.user?.linux).map(|user| {
        let supplemental_groups = Some(user.supplemental_groups).filter(|groups| !groups.is_empty());
        ContainerUser { linux: Some(LinuxContainerUser { uid: user.uid, gid: user.gid, supplemental_groups }) }
    });
    Ok(Outcome::Started { user })
}

pub(super) async fn signal(context: &PodContext, run: RunId) -> Report {
    stop(context, run, NEVER).await
}

pub(super) async fn kill(context: &PodContext, run: RunId) -> Report {
    stop(context, run, Duration::ZERO).await
}

async fn stop(context: &PodContext, run: RunId, timeout: Duration) -> Report {
    let runtime = &*context.node.runtime;
    match within(timeout + CALL_LIMIT, runtime.stop_container(&run.id, timeout)).await {
        Err(error) if error.kind != ErrorKind::NotFound => failed(error).into(),
        // No event comes for a container that had already gone.
        _ => Report { ends: Ends::of_runs(runtime, &[run]).await, ..Outcome::Done.into() },
    }
}

pub(super) async fn remove(context: &PodContext, RunId { container, attempt, id }: RunId) -> io::Result<()> {
    let runtime = context.runtime();
    change(async move { runtime.remove_container(&id).await }).await.map_err(io::Error::other)?;
    let files = [context.paths.log(&container, attempt), context.paths.termination_log(&container, attempt)];
    context.blocking(move || files.iter().try_for_each(|file| remove_tree(file))).await
}
