//! `/containerLogs`.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ContainerState, ContainerStatus};
use minke_cri::Stream;
use minke_logs::Query;
use minke_node::PodView;
use tokio::sync::Semaphore;

use super::lookup;
use crate::Backend;
use crate::reply::{self, Refusal, Reply, TEXT, from_runtime};
use crate::route::PodName;
use crate::target::Parameters;

pub(super) const MAX_READERS: usize = 1024;
const STATUS_LIMIT: Duration = Duration::from_secs(5);

pub(super) async fn read(
    backend: &Backend,
    pod: PodName<'_>,
    container: &str,
    parameters: &Parameters,
    readers: &Arc<Semaphore>,
) -> Result<Reply, Refusal> {
    let query = query(parameters, Timestamp::now())?;
    let unknown = |_| Refusal::not_found(format_args!("pod {:?} does not exist", pod.name));
    let view = lookup::pod(backend, pod).await.map_err(unknown)?;
    if lookup::has_terminal(&view.pod, container).is_none() {
        return Err(Refusal::not_found(format_args!("container {container:?} not found in pod {:?}", pod.name)));
    }
    let subject = format!("container {container:?} in pod {:?}", pod.name);
    let status = lookup::container_status(&view.status, container);
    let run = choose_run(status, parameters.is_on("previous"), &subject).map_err(Refusal::bad_request)?;

    let place = readers.clone().try_acquire_owned().map_err(|_| Refusal::too_many("logs are being read"))?;
    let path = match run.restart_count {
        Some(count) => view.log_directory.join(format!("{container}/{count}.log")),
        None => ask_for_path(backend, run.id).await?,
    };
    let exit = (parameters.is_on("follow") && run.is_running).then(|| exit(backend, &view, container, run.id));
    let text = backend.logs.read(&path, query, exit).await.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => gone(run.id),
        _ => Refusal::failed(format_args!("cannot read {}: {error}", path.display())),
    })?;
    let text = text.inspect_err(move |error| {
        let _held_while_reading = &place;
        tracing::warn!("cut off a client's reading of {}: {error}", path.display());
    });
    Ok(reply::streamed(TEXT, text))
}

fn query(parameters: &Parameters, now: Timestamp) -> Result<Query, Refusal> {
    let undecodable = || Refusal::bad_request(r#"{"message": "Unable to decode query."}"#);
    let invalid = || Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, r#"{"message": "Invalid request."}"#);
    let number = |text: Option<&str>, least: i64| match text.map(str::parse::<i64>) {
        Some(Err(_)) => Err(undecodable()),
        Some(Ok(number)) if number < least => Err(invalid()),
        Some(Ok(number)) => Ok(Some(number)),
        None => Ok(None),
    };
    let tail_lines = match parameters.first("tail") {
        Some("all") => None,
        None | Some("") => parameters.first("tailLines"),
        old_form => old_form,
    };
    let tail_lines = number(tail_lines, 0)?.map(i64::unsigned_abs);
    let limit_bytes = number(parameters.first("limitBytes"), 1)?.map(i64::unsigned_abs);
    let since_time = parameters.first("sinceTime").filter(|time| !time.is_empty()).map(str::parse);
    let since = match (since_time.transpose().map_err(|_| undecodable())?, number(parameters.first("sinceSeconds"), 1)?)
    {
        (Some(_), Some(_)) => return Err(invalid()),
        (None, Some(seconds)) => now.checked_sub(SignedDuration::from_secs(seconds)).ok(),
        (time, None) => time,
    };
    let stream = match (parameters.first("stream"), tail_lines) {
        (None | Some("All"), _) => None,
        (Some("Stdout"), None) => Some(Stream::Stdout),
        (Some("Stderr"), None) => Some(Stream::Stderr),
        _ => return Err(invalid()),
    };
    Ok(Query { tail_lines, since, stream, timestamps: parameters.is_on("timestamps"), limit_bytes })
}

struct Run<'a> {
    /// With the runtime's name in front.
    id: &'a str,
    /// A status tells it only of its latest run.
    restart_count: Option<i32>,
    is_running: bool,
}

fn choose_run<'a>(status: Option<&'a ContainerStatus>, previous: bool, subject: &str) -> Result<Run<'a>, String> {
    let status = status.ok_or_else(|| format!("{subject} is not available"))?;
    let ended_id = |state: &'a Option<ContainerState>| state.as_ref()?.terminated.as_ref()?.container_id.as_deref();
    let run = |id: &'a str, is_running| {
        let is_latest = status.container_id.as_deref() == Some(id);
        Run { id, restart_count: is_latest.then_some(status.restart_count), is_running }
    };
    let last = ended_id(&status.last_state).map(|id| run(id, false));
    if previous {
        return last.ok_or_else(|| format!("previous terminated {subject} not found"));
    }
    let state = status.state.clone().unwrap_or_default();
    if let (Some(_), Some(id)) = (&state.running, &status.container_id) {
        return Ok(run(id, true));
    }
    ended_id(&status.state).map(|id| run(id, false)).or(last).ok_or_else(|| {
        match state.waiting.and_then(|waiting| waiting.reason).as_deref() {
            Some("ErrImagePull") => format!("{subject} is waiting to start: image can't be pulled"),
            Some("ImagePullBackOff") => format!("{subject} is waiting to start: trying and failing to pull image"),
            Some(reason) => format!("{subject} is waiting to start: {reason}"),
            None if state.terminated.is_some() => format!("{subject} is terminated"),
            None => format!("{subject} is waiting to start - no logs yet"),
        }
    })
}

async fn ask_for_path(backend: &Backend, id: &str) -> Result<PathBuf, Refusal> {
    let status = backend.runtime.container_status(id.split_once("://").map_or(id, |(_, id)| id));
    let path = status.map(|status| match status {
        Err(error) if error.kind == minke_cri::ErrorKind::NotFound => Ok(None),
        status => status.map(|status| Some(status.log_path.into())),
    });
    from_runtime(STATUS_LIMIT, path).await?.ok_or_else(|| gone(id))
}

fn gone(id: &str) -> Refusal {
    Refusal::bad_request(format_args!("unable to retrieve container logs for {id}"))
}

/// Ready once the pod's status no longer shows that run as running, by when its log is complete.
fn exit(backend: &Backend, view: &PodView, container: &str, id: &str) -> BoxFuture<'static, ()> {
    let views = view.pod.metadata.uid.as_deref().and_then(|uid| backend.pods.watch(uid));
    let (container, id) = (container.to_owned(), Some(id.to_owned()));
    let runs = move |view: &PodView| {
        let status = lookup::container_status(&view.status, &container).filter(|status| status.container_id == id);
        status.and_then(|status| status.state.as_ref()).is_some_and(|state| state.running.is_some())
    };
    Box::pin(async move {
        if let Some(mut views) = views {
            // It fails when the pod is gone, which ends the run too.
            let _ = views.wait_for(|view| !runs(view)).await;
        }
    })
}
