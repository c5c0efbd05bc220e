//! Rebuilding one container's history from the runtime's runs, and from its last status where the runtime has lost one.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ContainerState, ContainerStatus};
use k8s_openapi::jiff::SignedDuration;

use super::launch::Launch;
use super::process::Process;
use super::spec::Role;
use super::stop::Stop;
use super::{Container, Ended, Run, Sequel, State};
use crate::agenda::Agenda;
use crate::marks::RunMarks;
use crate::{Exit, FoundRun, FoundState, Image, Remains, RunId};

impl Container {
    /// `had_its_turn` says that a later container has been made in the newest sandbox. Returns whether this one has.
    pub(crate) fn resume(
        &mut self,
        remains: &Remains,
        shown: Option<&ContainerStatus>,
        had_its_turn: bool,
        agenda: &mut Agenda,
    ) -> bool {
        let mut history = shown.map(|shown| self.told_by(shown, remains, agenda)).unwrap_or_default();
        for found in remains.runs.iter().filter(|found| found.id.container == self.spec.name) {
            let entry = (self.run_of(found, shown), found.state.clone());
            if let Some((other, _)) = history.insert(found.id.attempt, entry) {
                self.obsolete.push(other);
            }
        }
        let newest_sandbox = remains.newest_sandbox().map(|sandbox| &sandbox.id);
        let is_here = history.last_key_value().is_some_and(|(_, (run, _))| Some(&run.sandbox) == newest_sandbox);
        self.cleared_the_way = had_its_turn;

        let newest = history.pop_last();
        for (run, state) in history.into_values() {
            let exit = if let FoundState::Exited(exit) = state { exit } else { Exit::lost(agenda.now.wall) };
            self.remember(Ended { run, exit });
        }
        let marks = remains
            .marks
            .runs
            .get(&*self.spec.name)
            .filter(|marks| newest.as_ref().is_some_and(|it| it.0 >= marks.attempt));
        let attempt = newest.as_ref().map_or(0, |(attempt, _)| *attempt);
        // Without marks, every restart is taken to have been in a row.
        self.crashes = marks.map_or(attempt, |marks| marks.crashes.saturating_add(attempt - marks.attempt));
        let stop = marks.filter(|marks| marks.attempt == attempt).and_then(|marks| marks.stop.as_ref());
        match newest.map(|(_, newest)| newest) {
            None if had_its_turn && self.spec.role == Role::Init => self.state = State::Done,
            None => {}
            Some((run, FoundState::Created)) => {
                self.state = State::Launching(Box::new(Launch::of_created(self.image_name.clone(), run)));
            }
            Some((run, FoundState::Running { since })) => {
                self.obsolete.extend(self.before_last.take().map(|ended| ended.run));
                let shown = shown.filter(|shown| runtime_id(&shown.container_id) == Some(&run.id.id));
                let mut process = Process::resume(run, since, shown, &self.spec, agenda);
                stop.into_iter().for_each(|stop| process.set_stop(Stop::resume(stop, &self.spec, agenda)));
                self.state = State::Running(Box::new(process));
            }
            Some((run, FoundState::Exited(mut exit))) => {
                if self.spec.role == Role::Init && had_its_turn && exit.code != 0 {
                    // Its end was lost, but nothing would have come after a failure.
                    exit = Exit { code: 0, reason: String::new(), message: String::new(), ..exit };
                }
                let final_state = shown.and_then(|shown| shown.state.as_ref()?.terminated.as_ref());
                let is_shown_done = final_state.is_some_and(|end| runtime_id(&end.container_id) == Some(&run.id.id));
                let is_for_an_older_sandbox = self.spec.role.precedes_apps() && !is_here && !had_its_turn;
                if let Some(stop) = stop {
                    // What follows an exit depends on why the run was being stopped.
                    let mut process = Process::new(run.clone(), &self.spec, agenda);
                    process.set_stop(Stop::resume(stop, &self.spec, agenda));
                    self.state = State::Running(Box::new(process));
                }
                let ended = Ended { run, exit };
                let sequel = match self.sequel(&ended) {
                    // A new image revives nothing.
                    Sequel::FreshStart if is_shown_done && !self.spec.restart.follows(ended.exit.code != 0) => {
                        Sequel::None
                    }
                    sequel => sequel,
                };
                self.resume_after(ended, sequel, is_for_an_older_sandbox && newest_sandbox.is_some(), agenda);
            }
        }
        is_here
    }

    pub(crate) fn marks(&self) -> Option<RunMarks> {
        let (run, crashes, stop) = match self.process() {
            Some(process) => (&process.run, self.crashes, process.stop.as_ref().map(Stop::marks)),
            None => (&self.last.as_ref()?.run, self.crashes.saturating_sub(1), None),
        };
        Some(RunMarks { attempt: run.id.attempt, crashes, stop })
    }

    fn remember(&mut self, ended: Ended) {
        self.obsolete.extend(self.before_last.take().map(|oldest| oldest.run));
        self.before_last = self.last.replace(ended);
    }

    fn resume_after(&mut self, ended: Ended, sequel: Sequel, must_run_again: bool, agenda: &Agenda) {
        let exit = &ended.exit;
        let ran_for = exit.started_at.map_or(SignedDuration::ZERO, |start| exit.finished_at.duration_since(start));
        let crashes = if ran_for.unsigned_abs() >= agenda.settings.stable_after { 0 } else { self.crashes };
        let delay = agenda.settings.crash_backoff.after(crashes);
        let until = agenda.after(delay.saturating_sub(agenda.now.age_of(exit.finished_at)));
        self.cleared_the_way |= !must_run_again && self.is_cleared_by(exit);
        self.remember(ended);
        match sequel {
            _ if must_run_again => self.relaunch(),
            _ if self.spec.role == Role::Init && self.cleared_the_way => self.state = State::Done,
            Sequel::None => self.state = State::Done,
            Sequel::FreshStart => self.relaunch(),
            Sequel::Restart => {
                self.crashes = crashes.saturating_add(1);
                self.state = State::BackingOff { delay, until };
            }
        }
    }

    fn run_of(&self, found: &FoundRun, shown: Option<&ContainerStatus>) -> Run {
        let FoundRun { id, sandbox, image_name, mut image, user, .. } = found.clone();
        let shown = shown.filter(|shown| runtime_id(&shown.container_id) == Some(&id.id));
        if let Some(shown) = shown.filter(|shown| !shown.image_id.is_empty()) {
            image.reference = shown.image_id.as_str().into();
        }
        let resources = shown.and_then(|shown| shown.resources.clone()).map_or(self.spec.resources.clone(), Arc::new);
        Run { id, sandbox, image_name, image, user, resources }
    }

    /// The runs that only the status tells of, by restart count. All of them have ended.
    fn told_by(&self, shown: &ContainerStatus, remains: &Remains, agenda: &Agenda) -> BTreeMap<u32, (Run, FoundState)> {
        let mut ends = [&shown.state, &shown.last_state].into_iter().flatten().filter_map(|state| match state {
            ContainerState { running: Some(running), .. } => {
                let started_at = running.started_at.as_ref().map(|time| time.0);
                Some((runtime_id(&shown.container_id)?, Exit { started_at, ..Exit::lost(agenda.now.wall) }))
            }
            ContainerState { terminated: Some(end), .. } => {
                let exit = Exit {
                    code: end.exit_code,
                    reason: end.reason.clone().unwrap_or_default(),
                    message: end.message.clone().unwrap_or_default(),
                    started_at: end.started_at.as_ref().map(|time| time.0),
                    finished_at: end.finished_at.as_ref().map_or(agenda.now.wall, |time| time.0),
                };
                Some((runtime_id(&end.container_id)?, exit))
            }
            _ => None,
        });
        let attempts = (0..=u32::try_from(shown.restart_count).unwrap_or(0)).rev();
        let told = attempts.zip(&mut ends).filter(|(_, (id, _))| remains.runs.iter().all(|run| *run.id.id != **id));
        told.map(|(attempt, (id, exit))| {
            // A status has whole seconds.
            let began = exit.started_at.unwrap_or(exit.finished_at).as_second();
            let sandbox = remains.newest_sandbox().filter(|sandbox| sandbox.created_at.as_second() <= began);
            let run = Run {
                id: RunId { container: self.spec.name.clone(), attempt, id: id.into() },
                sandbox: sandbox.map_or("".into(), |sandbox| sandbox.id.clone()),
                image_name: self.image_name.clone(),
                image: Image { id: "".into(), reference: shown.image_id.as_str().into(), size: 0 },
                user: shown.user.clone(),
                resources: shown.resources.clone().map_or(self.spec.resources.clone(), Arc::new),
            };
            (attempt, (run, FoundState::Exited(exit)))
        })
        .collect()
    }
}

fn runtime_id(in_status: &Option<String>) -> Option<&str> {
    Some(in_status.as_ref()?.split_once("://")?.1)
}
