//! Does what the lifecycle asks for. Nothing here keeps a deadline, or retries what the runtime has refused.

mod container;
mod exits;
mod false_starts;
mod handlers;
mod images;
mod outage;
mod remains;
mod resize;
mod sandbox;
mod strays;

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use minke_cri::ImageSpec;
use minke_lifecycle::{Action, Outcome, ProbeKind};

use crate::context::PodContext;
use crate::volumes;
pub(crate) use exits::{Ends, Live, recheck};
pub(crate) use images::pull_queue;
pub(crate) use remains::{Listed, gather};
use sandbox::Sandbox;
pub(crate) use sandbox::start_queue;

/// An action's outcome, and what else came to light.
pub(crate) struct Report {
    pub outcome: Outcome,
    pub ends: Ends,
    pub sandbox: Option<Arc<Sandbox>>,
    /// Of a probe: whose, which, and how long it took.
    pub probe: Option<(Arc<str>, ProbeKind, Duration)>,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, ends: Ends::default(), sandbox: None, probe: None }
    }
}

impl<E: Display> From<Result<(), E>> for Report {
    fn from(result: Result<(), E>) -> Self {
        result.map_or_else(failed, |()| Outcome::Done).into()
    }
}

fn failed(error: impl Display) -> Outcome {
    Outcome::Failed(error.to_string())
}

pub(crate) async fn perform(context: PodContext, live: Live, action: Action) -> Report {
    let context = &context;
    let pod_ips = live.pod_ips();
    match action {
        Action::MountVolumes => volumes::sync(context).await.into(),
        Action::ReleaseVolumes => volumes::release(context).await.into(),
        Action::StartSandbox { attempt } => {
            sandbox::start(context, attempt).await.unwrap_or_else(|error| failed(error).into())
        }
        Action::StopSandbox { id } => sandbox::stop(context, id, live).await,
        Action::RemoveSandbox { id } => sandbox::remove(context, id).await.into(),
        Action::RemoveFiles => sandbox::remove_surroundings(context).await.into(),
        Action::FindImage { image, .. } => images::find(context, &image).await.into(),
        Action::PullImage { container, image } => images::pull(context, &container, &image).await.into(),
        Action::CreateContainer { container, attempt, sandbox, image_name, image } => {
            let image = ImageSpec { image: image.id.to_string(), user_specified_image: image_name.to_string() };
            match live.sandbox.clone().filter(|current| current.id == sandbox) {
                Some(sandbox) => container::create(context, sandbox, &live, &container, attempt, image).await.into(),
                None => failed("the pod's sandbox has gone").into(),
            }
        }
        Action::StartContainer(run) => container::start(context, &run).await.unwrap_or_else(failed).into(),
        Action::ResizeContainer { run, .. } => resize::container(context, run).await.into(),
        Action::ResizePod { .. } => resize::pod(context).await.into(),
        Action::Signal(run) => container::signal(context, run).await,
        Action::Kill(run) => container::kill(context, run).await,
        Action::RemoveContainer(run) => container::remove(context, run).await.into(),
        Action::RunHook { run, handler, .. } => handlers::hook(context, &run, pod_ips, &handler).await.into(),
        Action::Probe { run, kind, probe, timeout } => {
            let began = Instant::now();
            let result = handlers::probe(context, &run, pod_ips, &probe, timeout).await;
            Report {
                probe: Some((run.container, kind, began.elapsed())),
                ..result.map_or_else(failed, Outcome::Probed).into()
            }
        }
    }
}
