//! Taking news to the part of the pod that it concerns.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;

use super::{Lifecycle, Stage, Volumes};
use crate::container::{Container, spec};
use crate::{Action, Event, Exit, Input, Now, Outcome, RunId, Ticket};

impl Lifecycle {
    /// Takes in one piece of news. Any number may be observed before the next [`decide`](Self::decide).
    pub fn observe(&mut self, input: Input, now: Now) {
        self.agenda.now = now;
        match input {
            Input::Updated(pod) => self.update(pod),
            Input::ResizePending(pending) => self.set_pending_resize(pending),
            Input::Hold(reason) => self.hold = reason,
            Input::End(ending) => self.end(ending),
            Input::Finished(ticket, outcome) => self.finished(ticket, outcome),
            Input::Exited { id, exit } => {
                let has_exited = |container: &&mut Container| container.live_run().is_some_and(|run| run.id.id == id);
                if let Some(container) = self.containers.iter_mut().find(has_exited) {
                    container.exited(exit, &mut self.agenda);
                }
            }
            Input::SandboxDied { id } => self.sandbox.died(id, &self.agenda),
            Input::ReferencesChanged => {
                self.work.retry_now();
                self.containers.iter_mut().for_each(Container::retry_now);
            }
        }
    }

    pub(super) fn update(&mut self, pod: Arc<Pod>) {
        self.pod = pod.clone();
        self.end_if_finished(pod.status.as_ref());
        self.end_if_marked_deleted();
        if self.stage == Stage::Active {
            for (container, (_, newest)) in self.containers.iter_mut().zip(spec::containers(&self.pod)) {
                container.set_image(spec::image_of(&newest));
            }
            self.take_allocation();
        }
        self.add_new_containers();
    }

    fn finished(&mut self, ticket: Ticket, outcome: Outcome) {
        let Some(action) = self.work.in_flight(ticket).cloned() else { return };
        match &action {
            // Their results steer what comes next.
            Action::StartSandbox { .. } => {
                self.work.forget(ticket);
                self.sandbox.start_finished(outcome, self.stage.is_final(), &mut self.agenda);
            }
            Action::FindImage { container, .. }
            | Action::PullImage { container, .. }
            | Action::CreateContainer { container, .. }
            | Action::StartContainer(RunId { container, .. })
            | Action::RunHook { run: RunId { container, .. }, .. }
            | Action::Probe { run: RunId { container, .. }, .. } => {
                self.work.forget(ticket);
                let Some(container) = named(&mut self.containers, container) else { return };
                container.finished(&action, outcome, &mut self.agenda);
                if self.work.is_outdated(ticket) {
                    container.retry_now();
                }
            }
            // The rest are chores, which are repeated until they succeed.
            chore if matches!(outcome, Outcome::Done) => {
                self.work.settle(ticket, Ok(()), &self.agenda);
                self.chore_done(chore);
            }
            chore => {
                let error = outcome.into_error();
                self.agenda.record(chore_failed(chore, &error));
                self.work.settle(ticket, Err(error), &self.agenda);
            }
        }
    }

    fn chore_done(&mut self, chore: &Action) {
        match chore {
            Action::MountVolumes => self.volumes = Volumes::Mounted,
            Action::ReleaseVolumes => self.volumes = Volumes::Unmounted,
            Action::ResizePod { count } => self.pod_resized(*count),
            Action::Kill(run) | Action::ResizeContainer { run, .. } | Action::RemoveContainer(run) => {
                if let Some(container) = named(&mut self.containers, &run.container) {
                    container.finished(chore, Outcome::Done, &mut self.agenda);
                }
            }
            Action::StopSandbox { id } => {
                self.sandbox.stopped(id);
                for container in self.containers.iter_mut().filter(|container| container.live_run().is_some()) {
                    container.exited(Exit::lost(self.agenda.now.wall), &mut self.agenda);
                }
            }
            Action::RemoveSandbox { id } => self.sandbox.retired.retain(|retired| retired != id),
            Action::RemoveFiles => self.stage = Stage::Gone,
            _ => {}
        }
    }
}

fn named<'a>(containers: &'a mut [Container], name: &str) -> Option<&'a mut Container> {
    containers.iter_mut().find(|container| *container.spec.name == *name)
}

fn chore_failed(chore: &Action, error: &str) -> Event {
    match chore {
        Action::MountVolumes => Event::warning("FailedMount", error),
        Action::Signal(run) | Action::Kill(run) => {
            Event::warning("FailedKillPod", format!("error killing container: {error}")).about(&run.container)
        }
        Action::ResizeContainer { .. } | Action::ResizePod { .. } => {
            Event::warning("ResizeError", format!("Pod resize error: {error}"))
        }
        Action::StopSandbox { .. } => Event::warning("FailedKillPod", format!("error killing pod: {error}")),
        _ => Event::warning("FailedSync", format!("error cleaning up: {error}")),
    }
}
