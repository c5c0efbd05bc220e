//! What must not be done, or not yet: the rules that each action is held against.

use minke_lifecycle::{Action, HookKind, ProbeKind, RunId, Ticket};

use super::member::{Role, Run};
use super::{Objection, Oracle, SIGNAL_TO_KILL};
use crate::notation::label;

impl Oracle {
    pub(super) fn check_cancel(&mut self, ticket: Ticket) -> Result<(), Objection> {
        let (action, _) = self.in_flight.remove(&ticket).ok_or("work that is not in flight was cancelled")?;
        match action {
            Action::PullImage { .. } => self.saw("a cancelled pull", true),
            Action::RunHook { .. } => self.saw("a cancelled hook", true),
            Action::MountVolumes => self.saw("a cancelled mount", true),
            Action::FindImage { .. } | Action::Probe { .. } | Action::Signal(_) | Action::Kill(_) => {}
            Action::ResizeContainer { .. } | Action::ResizePod { .. } => {}
            _ => return Err(format!("`{}` was cancelled, but must be let finish", label(&action))),
        }
        Ok(())
    }

    pub(super) fn check_action(&mut self, action: &Action) -> Result<(), Objection> {
        ensure!(self.in_flight.values().all(|(other, _)| other != action), "`{}` is in flight twice", label(action));
        // A pod that is being removed has no record, so these two, which are harmless to repeat, may be.
        let is_unrecorded =
            self.deleted && self.is_final() && matches!(action, Action::StopSandbox { .. } | Action::ReleaseVolumes);
        ensure!(
            is_unrecorded || !self.finished.contains(action),
            "`{}` had finished, and was done again",
            label(action)
        );
        let nothing_runs = self.members.iter().all(|member| member.live.is_none());
        match action {
            Action::MountVolumes | Action::StartSandbox { .. } => {
                ensure!(self.ending.is_none(), "`{}` came after the pod's end", label(action));
                ensure!(*action == Action::MountVolumes || self.sandbox.is_none(), "the pod has two sandboxes");
            }
            Action::FindImage { container, .. } | Action::PullImage { container, .. } => {
                let member = &self.members[self.index(container)];
                let is_early = member.restart_due.is_some_and(|[soonest, _]| self.now < soonest);
                ensure!(!is_early, "{container} was restarted before its back-off had passed");
                self.saw("a restart after a back-off", member.restart_due.is_some() && member.crashes[0] > 1);
            }
            Action::CreateContainer { container, .. } => self.check_may_run(container)?,
            Action::StartContainer(id) => self.check_start(id)?,
            Action::RunHook { run, kind, .. } => self.check_hook(run, *kind)?,
            Action::Probe { run, kind, .. } => self.check_probe(run, *kind)?,
            Action::ResizeContainer { run, .. } => {
                ensure!(self.live_run(run)?.signalled.is_none(), "{} was resized while it was being stopped", run.id);
                ensure!(self.ending.is_none(), "{} was resized in a pod that is ending", run.id);
            }
            Action::ResizePod { .. } => {
                let is_resizing = |(other, _): &(Action, _)| matches!(other, Action::ResizeContainer { .. });
                ensure!(!self.in_flight.values().any(is_resizing), "the pod was resized before its containers");
            }
            Action::Signal(id) => self.check_signal(id)?,
            Action::Kill(id) => self.check_kill(id)?,
            Action::RemoveContainer(id) => {
                let member = &self.members[self.index(&id.container)];
                let runs = || member.ended.iter().chain(&member.live);
                ensure!(
                    runs().rev().take(2).all(|run| run.id != *id),
                    "{} was removed while its log was wanted",
                    id.id
                );
                let has_run = runs().any(|run| run.id == *id);
                self.saw(if has_run { "an old run removed" } else { "a created container discarded" }, true);
            }
            Action::StopSandbox { .. } => {
                ensure!(!self.has_sandbox() || self.ending.is_some() && nothing_runs, "a sandbox in use was stopped");
            }
            Action::RemoveSandbox { id } => {
                ensure!(self.sandbox.as_ref() != Some(id), "a sandbox was removed before it was stopped");
            }
            Action::ReleaseVolumes => {
                ensure!(self.ending.is_some() && nothing_runs, "volumes in use were released");
            }
            Action::RemoveFiles => {
                ensure!(self.deleted && self.in_flight.is_empty(), "the pod's files were removed too soon");
            }
        }
        Ok(())
    }

    fn check_may_run(&self, name: &str) -> Result<(), Objection> {
        let index = self.index(name);
        let member = &self.members[index];
        ensure!(self.mounted && self.has_sandbox(), "{name} was launched without its volumes or its sandbox");
        ensure!(member.live.is_none(), "{name} was launched while it was running");
        let ahead_have_passed = self.members[..index].iter().all(|earlier| earlier.passed);
        ensure!(ahead_have_passed, "{name} was launched before the containers ahead of it had finished or started");
        let is_needed = !self.has_turn(index) && !self.deadline_has_come();
        ensure!(self.ending.is_none() || is_needed, "{name} was launched in a pod that is ending");
        let Some(last) = member.ended.last() else { return Ok(()) };
        let may_restart = match member.role {
            Role::Init => !member.passed && self.policy != "Never",
            _ => !self.may_rest(member) || last.outdated || last.unhealthy && self.policy != "Never",
        };
        ensure!(may_restart, "{name} was run again though it was done");
        Ok(())
    }

    fn check_start(&mut self, id: &RunId) -> Result<(), Objection> {
        let name = &id.container;
        self.check_may_run(name)?;
        let member = &self.members[self.index(name)];
        let (image, sandbox) = member.created.as_ref().ok_or_else(|| format!("{name} was started but not created"))?;
        ensure!(member.spec.image.as_deref() == Some(image), "{name} was started from the wrong image");
        ensure!(self.sandbox.as_ref() == Some(sandbox), "{name} was started in an old sandbox");
        ensure!(id.attempt as usize == member.ended.len(), "{name} was started with the wrong restart count");
        let is_rerun = member.role == Role::Init && member.last_code() == Some(0);
        self.saw("an init container run again in a new sandbox", is_rerun);
        self.saw("a sidecar restarted during termination", self.ending.is_some());
        Ok(())
    }

    fn check_hook(&self, id: &RunId, kind: HookKind) -> Result<(), Objection> {
        let (run, name) = (self.live_run(id)?, &id.container);
        if kind == HookKind::PostStart {
            ensure!(!run.post_start_returned && !run.pre_stop_asked, "{name}'s postStart hook ran out of place");
        } else {
            ensure!(self.ending.is_some() || run.condemned.is_some(), "{name}'s preStop hook ran for no reason");
            ensure!(!run.pre_stop_asked && run.signalled.is_none(), "{name}'s preStop hook ran out of place");
        }
        Ok(())
    }

    fn check_probe(&self, id: &RunId, kind: ProbeKind) -> Result<(), Objection> {
        let (run, name) = (self.live_run(id)?, &id.container);
        let member = &self.members[self.index(name)];
        let is_due =
            member.is_past_post_start(self.now) && member.has_started(self.now) != (kind == ProbeKind::Startup);
        ensure!(is_due, "{name}'s {kind} was probed on the wrong side of its start");
        let is_early = kind == ProbeKind::Liveness && run.strikes.0 > 0 && self.now < run.strikes.1;
        ensure!(!is_early, "{name}'s liveness was probed again within its period");
        let is_being_stopped = run.pre_stop_asked || run.signalled.is_some();
        ensure!(
            kind == ProbeKind::Readiness || !is_being_stopped,
            "{name}'s {kind} was probed while it was being stopped"
        );
        Ok(())
    }

    fn check_signal(&mut self, id: &RunId) -> Result<(), Objection> {
        let (run, name) = (self.live_run(id)?, &id.container);
        if run.signalled.is_some() {
            return Ok(());
        }
        let index = self.index(name);
        let member = &self.members[index];
        let hook_is_over = match (member.hook(HookKind::PreStop), member.sleep(HookKind::PreStop)) {
            (None, _) => true,
            (Some(_), None) => run.pre_stop_returned,
            (_, Some(sleep)) => {
                run.condemned.is_some() || self.ending.is_some_and(|(since, _)| since + sleep <= self.now)
            }
        };
        let out_of_time = self.deadline_has_come() || run.condemned.is_some_and(|(_, soonest)| soonest <= self.now);
        let in_turn = self.ending.is_some() && self.has_turn(index);
        let condemned = run.condemned.map(|(why, _)| why).filter(|_| member.role != Role::Init);
        ensure!(condemned.is_some() || self.ending.is_some(), "{name} was signalled for no reason");
        ensure!(condemned.is_some() || in_turn || out_of_time, "{name} was signalled before its turn");
        ensure!(hook_is_over || out_of_time, "{name} was signalled while its preStop hook had time left");

        self.saw("a sidecar signalled in its turn", member.role == Role::Sidecar && in_turn && !out_of_time);
        self.saw("a signal at the deadline, with a hook still running", !hook_is_over);
        self.situations.extend(condemned.filter(|_| self.ending.is_none()));
        Ok(())
    }

    fn check_kill(&mut self, id: &RunId) -> Result<(), Objection> {
        let (run, name) = (self.live_run(id)?, &id.container);
        if matches!(run.start, Some((_, false))) {
            return Ok(());
        }
        let warned = run.signalled.is_some_and(|signalled| signalled + SIGNAL_TO_KILL <= self.now);
        ensure!(warned, "{name} was killed less than two seconds after its signal");
        let deadline = self.deadline().into_iter().chain(run.condemned.map(|(_, soonest)| soonest)).min();
        ensure!(deadline.is_some_and(|deadline| deadline <= self.now), "{name} was killed before its deadline");
        self.saw("a kill put off by a late signal", !run.killed && self.deadline().is_some_and(|end| end < self.now));
        self.saw("a kill", true);
        Ok(())
    }

    /// The run, if its start has been answered and it has not ended.
    pub(super) fn live_run(&self, id: &RunId) -> Result<&Run, Objection> {
        let run = self.members[self.index(&id.container)].live.as_ref();
        run.filter(|run| run.id == *id && run.start.is_some())
            .ok_or_else(|| format!("there is work for {}, which is not running", id.id))
    }
}
