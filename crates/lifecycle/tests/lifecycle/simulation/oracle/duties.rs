//! What must be done without delay. It is checked whenever time moves on, when the last moment's chances are gone.

use minke_lifecycle::{Action, HookKind, Instant};

use super::member::{Member, Role};
use super::{Objection, Oracle, SIGNAL_TO_KILL};
use crate::notation::label;

impl Oracle {
    pub(super) fn check_duties(&self) -> Result<(), Objection> {
        self.check_nothing_useless_is_in_flight()?;
        for (index, member) in self.members.iter().enumerate() {
            let kept = member.ended.iter().filter(|run| !run.removed).count() + usize::from(member.running().is_some());
            ensure!(kept <= 2, "{} has {kept} runs in the runtime", member.spec.name);
            // Without a sandbox nothing can start, and what ran has been stopped with it.
            if self.has_sandbox() {
                self.check_launched(index)?;
                self.check_restarted(index)?;
                self.check_stopped(index)?;
            }
        }
        Ok(())
    }

    fn check_nothing_useless_is_in_flight(&self) -> Result<(), Objection> {
        for (action, _) in self.in_flight.values() {
            let is_useful = match action {
                Action::MountVolumes => self.ending.is_none(),
                Action::PullImage { container, image } => {
                    let index = self.index(container);
                    self.members[index].spec.image.as_deref() == Some(image)
                        && (self.ending.is_none() || !self.has_turn(index))
                }
                Action::RunHook { run, .. } | Action::Probe { run, .. } => self.live_run(run).is_ok(),
                _ => true,
            };
            ensure!(is_useful, "`{}` has lost its purpose but was not cancelled", label(action));
        }
        Ok(())
    }

    /// Once those ahead of it are up and well, a container that has yet to run is being worked on.
    fn check_launched(&self, index: usize) -> Result<(), Objection> {
        let member = &self.members[index];
        let is_up = |ahead: &Member| match ahead.role {
            Role::Init => ahead.passed,
            _ => {
                ahead.passed
                    && ahead.ended.is_empty()
                    && ahead.running().is_some_and(|(run, _)| run.condemned.is_none())
            }
        };
        let is_due = self.ending.is_none() && self.mounted && self.members[..index].iter().all(is_up);
        if is_due && member.live.is_none() && member.ended.is_empty() && !member.set_back {
            let name = &member.spec.name;
            let is_in_hand = self.in_flight.values().any(|(action, _)| label(action).contains(name));
            ensure!(is_in_hand, "{name} was not launched when its turn came");
        }
        Ok(())
    }

    fn check_restarted(&self, index: usize) -> Result<(), Objection> {
        let member = &self.members[index];
        let Some([_, due]) = member.restart_due.filter(|_| !self.may_rest(member)) else { return Ok(()) };
        let is_wanted = self.deadline().is_none_or(|deadline| !self.has_turn(index) && due < deadline);
        ensure!(!is_wanted || !self.is_past(due), "{} was not restarted in time", member.spec.name);
        Ok(())
    }

    fn check_stopped(&self, index: usize) -> Result<(), Objection> {
        let member = &self.members[index];
        let (Some((run, started)), name) = (member.running(), &member.spec.name) else { return Ok(()) };
        let has_hook = member.hook(HookKind::PreStop).is_some();
        let sleeps = member.sleep(HookKind::PreStop).is_some();
        let is_being_stopped = run.pre_stop_asked || run.signalled.is_some() || sleeps;
        let threshold = member.spec.liveness_probe.as_ref().and_then(|probe| probe.failure_threshold);
        let is_dead = threshold.is_some_and(|threshold| run.strikes.0 >= threshold);
        ensure!(!is_dead || is_being_stopped, "{name} was not stopped for failing its liveness probe");

        let Some((since, deadline)) = self.ending else {
            let is_outdated = member.role != Role::Init && member.spec.image.as_deref() != Some(&run.image);
            ensure!(!is_outdated || is_being_stopped, "{name} was not stopped for its new image");
            return Ok(());
        };
        ensure!(!has_hook || started >= since || is_being_stopped, "{name}'s preStop hook did not start at once");
        match run.signalled {
            None => {
                let is_free_to_go = self.has_turn(index) && (!has_hook || run.pre_stop_returned);
                ensure!(!is_free_to_go && !self.is_past(deadline), "{name} was not signalled in time");
            }
            Some(signalled) => {
                ensure!(
                    run.killed || !self.is_past(deadline.max(signalled + SIGNAL_TO_KILL)),
                    "{name} was not killed in time"
                );
            }
        }
        Ok(())
    }

    fn is_past(&self, moment: Instant) -> bool {
        moment < self.now
    }
}
