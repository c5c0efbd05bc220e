//! Marking where one container stands, and putting it back there.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStatus, ResourceRequirements};
use serde::{Deserialize, Serialize};

use super::launch::{Launch, LaunchMarks};
use super::process::{Process, ProcessMarks};
use super::stop::Stop;
use super::{Container, Run, State};
use crate::agenda::Agenda;
use crate::marks::RunMarks;
use crate::{Exit, FoundRun, FoundState, Instant, Remains};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ContainerMarks {
    /// These two are for its next run. The spec's may be newer.
    image: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    resources: Option<ResourceRequirements>,
    cleared_the_way: bool,
    crashes: u32,
    /// How many runs have ended, which is the attempt of one that is being launched or runs.
    ended: u32,
    state: StateMarks,
    /// Its runtime id and its end, which no status shows while another run is awaited.
    before_last: Option<(String, Exit)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum StateMarks {
    Launching(Box<LaunchMarks>),
    Running(Box<ProcessMarks>),
    BackingOff { delay: Duration, until: Instant },
    Done,
}

impl ContainerMarks {
    /// Whether this run was known of, or being launched.
    pub(crate) fn allows_for(&self, run: &FoundRun) -> bool {
        if run.id.attempt < self.ended {
            return !matches!(run.state, FoundState::Running { .. });
        }
        run.id.attempt == self.ended && matches!(self.state, StateMarks::Launching(_) | StateMarks::Running(_))
    }
}

impl Container {
    pub(crate) fn marks(&self) -> ContainerMarks {
        let (ended, state) = match &self.state {
            State::Launching(launch) => (launch.attempt, StateMarks::Launching(Box::new(launch.marks(&self.spec)))),
            State::Running(process) => (process.run.id.attempt, StateMarks::Running(Box::new(process.marks()))),
            &State::BackingOff { delay, until } => (self.next_attempt(), StateMarks::BackingOff { delay, until }),
            State::Done => (self.next_attempt(), StateMarks::Done),
        };
        ContainerMarks {
            image: self.image_name.to_string(),
            resources: Some(self.spec.resources.as_ref().clone()),
            cleared_the_way: self.cleared_the_way,
            crashes: self.crashes,
            ended,
            state,
            before_last: self.before_last.as_ref().map(|ended| (ended.run.id.id.to_string(), ended.exit.clone())),
        }
    }

    pub(crate) fn run_marks(&self) -> Option<RunMarks> {
        let (run, crashes, stop) = match self.process() {
            Some(process) => (&process.run, self.crashes, process.stop.as_ref().map(Stop::marks)),
            None => (&self.last.as_ref()?.run, self.crashes.saturating_sub(1), None),
        };
        Some(RunMarks { attempt: run.id.attempt, crashes, stop })
    }

    /// A start or an exit that the marks do not have counts from now.
    pub(crate) fn recall(
        &mut self,
        marks: &ContainerMarks,
        remains: &Remains,
        shown: Option<&ContainerStatus>,
        agenda: &mut Agenda,
    ) {
        self.image_name = marks.image.as_str().into();
        self.spec.resources = marks.resources.clone().map_or(self.spec.resources.clone(), Arc::new);
        (self.cleared_the_way, self.crashes) = (marks.cleared_the_way, marks.crashes);
        let mut history = self.history(remains, shown, agenda.now.wall);
        let current = history.remove(&marks.ended);
        if let Some(((id, exit), attempt)) = marks.before_last.clone().zip(marks.ended.checked_sub(2)) {
            let run = history.remove(&attempt).map_or_else(|| self.lost_run(attempt, &id), |(run, _)| run);
            history.insert(attempt, (run, FoundState::Exited(exit)));
        }
        self.remember_all(history, agenda.now.wall);
        match (&marks.state, current) {
            (StateMarks::Launching(launch), found) => self.recall_launch(marks.ended, launch, found, agenda),
            (StateMarks::Running(process), Some((run, state))) => {
                let stop = remains.marks.runs.get(&*self.spec.name).and_then(|marks| marks.stop.as_ref());
                let stop = stop.map(|stop| Stop::resume(stop, &self.spec, agenda));
                self.retire_oldest();
                self.state = State::Running(Box::new(Process::recall(run, process, stop, &self.spec, agenda)));
                if let FoundState::Exited(exit) = state {
                    self.exited(exit, agenda);
                }
            }
            (StateMarks::Running(_), None) => self.relaunch(),
            (&StateMarks::BackingOff { delay, until }, _) => self.state = State::BackingOff { delay, until },
            (StateMarks::Done, _) => self.state = State::Done,
        }
    }

    fn recall_launch(
        &mut self,
        attempt: u32,
        marks: &LaunchMarks,
        found: Option<(Run, FoundState)>,
        agenda: &mut Agenda,
    ) {
        let started_at = if let Some((_, FoundState::Running { since })) = found { Some(since) } else { None };
        let mut launch = Launch::new(self.image_name.clone(), attempt);
        let launched = launch.recall(marks.clone(), found);
        self.state = State::Launching(Box::new(launch));
        self.launched(launched, agenda);
        if let (State::Running(process), Some(started_at)) = (&mut self.state, started_at) {
            process.started_at = started_at;
        }
    }
}
