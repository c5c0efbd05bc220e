//! Working out where one container stands from its runs and its last status, when no marks say so.

use k8s_openapi::api::core::v1::ContainerStatus;
use k8s_openapi::jiff::SignedDuration;

use super::history::{is_end_of, runtime_id};
use super::launch::Launch;
use super::process::Process;
use super::spec::Role;
use super::stop::Stop;
use super::{Container, Ended, Run, Sequel, State};
use crate::agenda::Agenda;
use crate::{Exit, FoundState, Remains};

impl Container {
    /// `had_its_turn` says that a later container has been made in the newest sandbox. Returns whether this one has.
    pub(crate) fn infer(
        &mut self,
        remains: &Remains,
        shown: Option<&ContainerStatus>,
        had_its_turn: bool,
        agenda: &mut Agenda,
    ) -> bool {
        let mut history = self.history(remains, shown, agenda.now.wall);
        let newest = history.pop_last();
        self.remember_all(history, agenda.now.wall);
        let is_here = newest.as_ref().is_some_and(|(_, (run, state))| is_in_newest_sandbox(run, state, shown, remains));
        self.cleared_the_way = had_its_turn;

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
                self.retire_oldest();
                let shown = shown.filter(|shown| runtime_id(&shown.container_id) == Some(&run.id.id));
                let mut process = Process::infer(run, since, shown, &self.spec, agenda);
                stop.into_iter().for_each(|stop| process.set_stop(Stop::resume(stop, &self.spec, agenda)));
                self.state = State::Running(Box::new(process));
            }
            Some((run, FoundState::Exited(mut exit))) => {
                if self.spec.role == Role::Init && had_its_turn && exit.code != 0 {
                    // Its end was lost, but nothing would have come after a failure.
                    exit = Exit { code: 0, reason: String::new(), message: String::new(), ..exit };
                }
                let is_shown_done = shown.is_some_and(|shown| is_end_of(&run, &shown.state));
                let is_shown_to_restart = shown.is_some_and(|shown| is_end_of(&run, &shown.last_state));
                let is_for_an_older_sandbox = self.spec.role.precedes_apps() && !is_here && !had_its_turn;
                if let Some(stop) = stop {
                    // What follows an exit depends on why the run was being stopped.
                    let mut process = Process::new(run.clone(), &self.spec, agenda);
                    process.set_stop(Stop::resume(stop, &self.spec, agenda));
                    self.state = State::Running(Box::new(process));
                }
                let ended = Ended { run, exit };
                let sequel = match self.sequel(&ended, agenda.now) {
                    // A new image revives nothing.
                    Sequel::FreshStart if is_shown_done && !self.spec.restart.follows(ended.exit.code != 0) => {
                        Sequel::None
                    }
                    // It was stopped for a reason that only the marks had, such as a failed probe.
                    Sequel::None if is_shown_to_restart => Sequel::Restart,
                    sequel => sequel,
                };
                // No back-off outlasts its sandbox.
                let has_sandbox = remains.newest_sandbox().is_some_and(|sandbox| sandbox.is_ready);
                let sequel =
                    if matches!(sequel, Sequel::Restart) && !has_sandbox { Sequel::FreshStart } else { sequel };
                self.go_on_after(ended, sequel, is_for_an_older_sandbox && has_sandbox, agenda);
            }
        }
        is_here
    }

    fn go_on_after(&mut self, ended: Ended, sequel: Sequel, must_run_again: bool, agenda: &Agenda) {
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
}

fn is_in_newest_sandbox(run: &Run, state: &FoundState, shown: Option<&ContainerStatus>, remains: &Remains) -> bool {
    let Some(sandbox) = remains.newest_sandbox() else { return false };
    match state {
        // The runtime has lost it. A wrong yes would skip init containers, so the times are not trusted alone: a new
        // sandbox puts every run that is to be repeated in `lastState`. A status has whole seconds.
        FoundState::Exited(exit) if run.sandbox.is_empty() => {
            sandbox.is_ready
                && !shown.is_some_and(|shown| is_end_of(run, &shown.last_state))
                && sandbox.created_at.as_second() <= exit.started_at.unwrap_or(exit.finished_at).as_second()
        }
        _ => run.sandbox == sandbox.id,
    }
}
