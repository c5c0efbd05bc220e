//! What should be running, and finding out that it no longer is.

use std::sync::Arc;

use futures_util::future::join_all;
use jiff::Timestamp;
use minke_cri::{ContainerEventResponse, ContainerState, ContainerStatus, ErrorKind, PodSandboxState};
use minke_lifecycle::{Action, Exit, FoundState, Input, Remains, RunId};

use super::false_starts::may_have_run;
use super::sandbox::Sandbox;
use crate::context::{NodeContext, PodContext};
use crate::pod::PodExt;
use crate::termination_message;

#[derive(Clone, Default)]
pub(crate) struct Live {
    /// From its start until its stop is asked for.
    pub sandbox: Option<Arc<Sandbox>>,
    /// From when their start is asked for until their end is seen.
    runs: Vec<RunId>,
}

/// Containers and sandboxes that were seen to have ended, perhaps not for the first time.
#[derive(Default)]
pub(crate) struct Ends {
    containers: Vec<(Arc<str>, Exit)>,
    sandbox: Option<Arc<str>>,
}

impl Live {
    pub(crate) fn resume(sandbox: Option<Arc<Sandbox>>, remains: &Remains) -> Self {
        let running = remains.runs.iter().filter(|run| matches!(run.state, FoundState::Running { .. }));
        Self { sandbox, runs: running.map(|run| run.id.clone()).collect() }
    }

    pub(crate) fn pod_ips(&self) -> &[String] {
        self.sandbox.as_ref().map_or(&[], |sandbox| &sandbox.ips)
    }

    pub(crate) fn has_runs(&self) -> bool {
        !self.runs.is_empty()
    }

    pub(crate) fn run_of(&self, container: &str) -> Option<&RunId> {
        self.runs.iter().find(|run| *run.container == *container)
    }

    pub(crate) fn note(&mut self, action: &Action) {
        match action {
            Action::StartContainer(run) => self.runs.push(run.clone()),
            Action::RemoveContainer(run) => self.runs.retain(|live| live != run),
            Action::StopSandbox { .. } => self.sandbox = None,
            _ => {}
        }
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.runs.iter().any(|run| *run.id == *id) || self.sandbox.as_ref().is_some_and(|sandbox| *sandbox.id == *id)
    }

    /// Exits come before the sandbox's death, so that they keep their own codes.
    pub(crate) fn take_ended(&mut self, context: &PodContext, ends: Ends) -> Vec<Input> {
        let exits = ends.containers.into_iter().filter_map(|(id, exit)| {
            let run = self.runs.extract_if(.., |run| run.id == id).next()?;
            context.timeline.exited(&run, &exit);
            Some(Input::Exited { id, exit: with_last_words(context, &run, exit) })
        });
        exits.chain(ends.sandbox.map(|id| Input::SandboxDied { id })).collect()
    }
}

impl Ends {
    pub(crate) fn in_event(event: ContainerEventResponse) -> Self {
        let dead = event.pod_sandbox_status.filter(|sandbox| sandbox.state() != PodSandboxState::Ready);
        let containers = event
            .containers_statuses
            .into_iter()
            .filter_map(|status| Some((status.id.as_str().into(), exit_of(status)?)));
        Self { containers: containers.collect(), sandbox: dead.map(|sandbox| sandbox.id.into()) }
    }

    /// A runtime that does not answer tells nothing.
    pub(super) async fn of_runs(node: &NodeContext, runs: &[RunId]) -> Self {
        let exits =
            join_all(runs.iter().map(async |run| match node.ask(node.runtime.container_status(&run.id)).await {
                Ok(status) => Some((run.id.clone(), exit_of(status)?)),
                Err(error) => {
                    (error.kind == ErrorKind::NotFound).then(|| (run.id.clone(), Exit::lost(Timestamp::now())))
                }
            }));
        Self { containers: exits.await.into_iter().flatten().collect(), sandbox: None }
    }
}

pub(crate) async fn recheck(node: Arc<NodeContext>, live: Live) -> Ends {
    let mut dead = None;
    if let Some(sandbox) = live.sandbox {
        let is_dead = match node.ask(node.runtime.pod_sandbox_status(&sandbox.id)).await {
            Ok(status) => status.state() != PodSandboxState::Ready,
            Err(error) => error.kind == ErrorKind::NotFound,
        };
        dead = is_dead.then(|| sandbox.id.clone());
    }
    Ends { sandbox: dead, ..Ends::of_runs(&node, &live.runs).await }
}

pub(super) fn time(nanos: i64) -> Option<Timestamp> {
    Timestamp::from_nanosecond(nanos.into()).ok().filter(|_| nanos > 0)
}

pub(super) fn exit_of(status: ContainerStatus) -> Option<Exit> {
    let started_at = if may_have_run(&status) { status.finished_at } else { status.started_at };
    (status.state() == ContainerState::Exited).then(|| Exit {
        code: status.exit_code,
        reason: status.reason,
        message: status.message,
        started_at: time(started_at),
        finished_at: time(status.finished_at).unwrap_or_else(Timestamp::now),
    })
}

pub(super) fn with_last_words(context: &PodContext, run: &RunId, mut exit: Exit) -> Exit {
    let policy = context.pod.container(&run.container).ok().and_then(|spec| spec.termination_message_policy.clone());
    let log = (policy.as_deref() == Some("FallbackToLogsOnError") && exit.code != 0)
        .then(|| context.paths.log(&run.container, run.attempt));
    let file = context.paths.termination_log(&run.container, run.attempt);
    let words = termination_message::read(&file, log.as_deref(), context.pod.containers().count());
    if !words.is_empty() {
        exit.message = if exit.message.is_empty() { words } else { format!("{}: {words}", exit.message) };
    }
    exit
}
