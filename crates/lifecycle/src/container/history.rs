//! One container's runs before the node started: those that the runtime has, and those that only its last status tells of.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, ContainerStatus};
use k8s_openapi::jiff::Timestamp;

use super::{Container, Ended, Run};
use crate::{Exit, FoundRun, FoundState, Image, Remains, RunId};

/// By restart count.
pub(super) type History = BTreeMap<u32, (Run, FoundState)>;

impl Container {
    /// A run that the runtime has lost has ended, and is in no sandbox.
    pub(super) fn history(&mut self, remains: &Remains, shown: Option<&ContainerStatus>, now: Timestamp) -> History {
        let mut history = shown.map(|shown| self.told_by(shown, remains, now)).unwrap_or_default();
        for found in remains.runs.iter().filter(|found| found.id.container == self.spec.name) {
            // An end that has been shown stands, though the runtime may have another account, as of a failed start.
            let state = match (&found.state, shown.and_then(|shown| end_of(&found.id.id, shown))) {
                (FoundState::Created | FoundState::Exited(_), Some(end)) => FoundState::Exited(exit_of(end, now)),
                (state, _) => state.clone(),
            };
            if let Some((other, _)) = history.insert(found.id.attempt, (self.run_of(found, shown), state)) {
                self.obsolete.push(other);
            }
        }
        history
    }

    /// Takes in runs that have all ended.
    pub(super) fn remember_all(&mut self, history: History, now: Timestamp) {
        for (run, state) in history.into_values() {
            let exit = if let FoundState::Exited(exit) = state { exit } else { Exit::lost(now) };
            self.remember(Ended { run, exit });
        }
    }

    pub(super) fn remember(&mut self, ended: Ended) {
        self.retire_oldest();
        self.before_last = self.last.replace(ended);
    }

    /// A run of which nothing is known but this.
    pub(super) fn lost_run(&self, attempt: u32, id: &str) -> Run {
        Run {
            id: RunId { container: self.spec.name.clone(), attempt, id: id.into() },
            sandbox: "".into(),
            image_name: self.image_name.clone(),
            image: Image { id: "".into(), reference: "".into(), size: 0 },
            user: None,
            resources: self.spec.resources.clone(),
        }
    }

    fn run_of(&self, found: &FoundRun, shown: Option<&ContainerStatus>) -> Run {
        let FoundRun { id, sandbox, image_name, mut image, user, .. } = found.clone();
        let shown = shown.filter(|shown| runtime_id(&shown.container_id) == Some(&id.id));
        if let Some(shown) = shown.filter(|shown| !shown.image_id.is_empty()) {
            image.reference = shown.image_id.as_str().into();
        }
        let resources = shown.and_then(|shown| shown.resources.clone()).map_or(self.spec.resources.clone(), Arc::new);
        Run { id, sandbox, image_name, image, user: shown.map_or(user, |shown| shown.user.clone()), resources }
    }

    fn told_by(&self, shown: &ContainerStatus, remains: &Remains, now: Timestamp) -> History {
        // One that has an id and no end ran, even if it was shown waiting for its postStart hook.
        let live = runtime_id(&shown.container_id).filter(|id| end_of(id, shown).is_none()).map(|id| {
            let running = shown.state.as_ref().and_then(|state| state.running.as_ref());
            let started_at = running.and_then(|running| running.started_at.as_ref()).map(|time| time.0);
            (id, Exit { started_at, ..Exit::lost(now) })
        });
        let ended = ends(shown).filter_map(|end| Some((runtime_id(&end.container_id)?, exit_of(end, now))));
        let attempts = (0..=u32::try_from(shown.restart_count).unwrap_or(0)).rev();
        let told = attempts.zip(live.into_iter().chain(ended));
        let lost = told.filter(|(_, (id, _))| remains.runs.iter().all(|run| *run.id.id != **id));
        lost.map(|(attempt, (id, exit))| {
            let lost = self.lost_run(attempt, id);
            let run = Run {
                image_name: shown.image.as_str().into(),
                image: Image { reference: shown.image_id.as_str().into(), ..lost.image },
                user: shown.user.clone(),
                resources: shown.resources.clone().map_or(lost.resources, Arc::new),
                ..lost
            };
            (attempt, (run, FoundState::Exited(exit)))
        })
        .collect()
    }
}

/// The newer first.
fn ends(shown: &ContainerStatus) -> impl Iterator<Item = &ContainerStateTerminated> {
    [&shown.state, &shown.last_state].into_iter().flatten().filter_map(|state| state.terminated.as_ref())
}

fn end_of<'a>(id: &str, shown: &'a ContainerStatus) -> Option<&'a ContainerStateTerminated> {
    ends(shown).find(|end| runtime_id(&end.container_id) == Some(id))
}

/// Whether this part of a status is the end of that run.
pub(super) fn is_end_of(run: &Run, state: &Option<ContainerState>) -> bool {
    let end = state.as_ref().and_then(|state| state.terminated.as_ref());
    end.is_some_and(|end| runtime_id(&end.container_id) == Some(&run.id.id))
}

fn exit_of(end: &ContainerStateTerminated, now: Timestamp) -> Exit {
    Exit {
        code: end.exit_code,
        reason: end.reason.clone().unwrap_or_default(),
        message: end.message.clone().unwrap_or_default(),
        started_at: end.started_at.as_ref().map(|time| time.0),
        finished_at: end.finished_at.as_ref().map_or(now, |time| time.0),
    }
}

pub(super) fn runtime_id(in_status: &Option<String>) -> Option<&str> {
    Some(in_status.as_ref()?.split_once("://")?.1)
}
