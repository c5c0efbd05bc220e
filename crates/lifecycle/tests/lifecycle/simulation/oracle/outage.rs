//! What an outage does to the facts. A crash changes none: it only cuts off the work in flight.

use minke_lifecycle::{Action, FoundState, HookKind, Input, Outcome};

use super::Oracle;
use crate::notation::stored;
use crate::simulation::world::{Aftermath, Outage};

impl Oracle {
    /// Nothing is due of a node that is down, so time passes unchecked.
    pub(crate) fn restarted(&mut self, aftermath: &Aftermath) {
        let Aftermath { outage, now, remains, missed, .. } = aftermath;
        if *outage == Outage::Crash {
            self.note_what_a_crash_met(aftermath);
        }
        self.now = *now;
        self.status = self.status.as_ref().map(stored);
        self.forget_dropped_calls(aftermath);
        if let Outage::Reboot { runtime_forgets } = *outage {
            self.note_reboot(aftermath, runtime_forgets);
        }
        missed.iter().for_each(|input| self.told(input));
        for member in &mut self.members {
            let is_due_later = |[soonest, latest]: [_; 2]| [soonest, self.now.max(latest)];
            member.restart_due = member.restart_due.map(is_due_later).filter(|_| *outage == Outage::Crash);
            for run in &mut member.ended {
                run.removed = remains.runs.iter().all(|found| found.id != run.id);
            }
        }
    }

    fn forget_dropped_calls(&mut self, Aftermath { dropped, .. }: &Aftermath) {
        for (ticket, action) in dropped {
            self.in_flight.remove(ticket);
            match action {
                Action::StartContainer(id) => {
                    let index = self.index(&id.container);
                    let member = &mut self.members[index];
                    member.created = member.live.take().map(|run| run.image).zip(self.sandbox.clone());
                }
                Action::RunHook { run, kind: HookKind::PreStop, .. } => {
                    let index = self.index(&run.container);
                    self.members[index].live.iter_mut().for_each(|run| run.pre_stop_asked = false);
                }
                _ => {}
            }
        }
    }

    /// Of a pod's endings only a delete and a final phase outlast the machine: the rest were the node's own.
    fn note_reboot(&mut self, Aftermath { remains, .. }: &Aftermath, runtime_forgets: bool) {
        self.saw("a reboot", true);
        (self.mounted, self.has_just_rebooted) = (false, true);
        self.finished.clear();
        if !self.is_final() {
            (self.ending, self.doomed) = (None, false);
        }
        for member in &mut self.members {
            // A start that failed is on record nowhere, unless the program ran all the same.
            member.live.take_if(|run| {
                let mut found = remains.runs.iter().filter(|found| found.id == run.id);
                matches!(run.start, Some((_, false))) && found.all(|found| matches!(found.state, FoundState::Created))
            });
        }
        if runtime_forgets {
            self.note_sandbox_stopped();
        }
    }

    fn note_what_a_crash_met(&mut self, Aftermath { now, missed, dropped, .. }: &Aftermath) {
        let runs = || self.members.iter().filter_map(|member| member.live.as_ref());
        let was_missed = |is_it: &dyn Fn(&Input) -> bool| missed.iter().any(is_it);
        let is_backing_off = self.members.iter().any(|each| each.restart_due.is_some_and(|[due, _]| due > *now));
        let met = [
            ("a crash with a hook in flight", dropped.iter().any(|(_, it)| matches!(it, Action::RunHook { .. }))),
            ("a crash during a resize", dropped.iter().any(|(_, it)| matches!(it, Action::ResizeContainer { .. }))),
            ("a crash after a preStop hook", runs().any(|run| run.pre_stop_returned)),
            ("a crash between a signal and its kill", runs().any(|run| run.signalled.is_some() && !run.killed)),
            ("a crash during a back-off", is_backing_off),
            ("a crash between failures of a probe", runs().any(|run| run.strikes.0 > 0 && run.condemned.is_none())),
            ("a crash of a finished pod's node", self.is_final()),
            ("a crash after a step of the clock", self.clock.wall(*now) != self.clock.wall(Default::default()) + now.0),
            ("a start that went unheard", was_missed(&|it| matches!(it, Input::Finished(_, Outcome::Started { .. })))),
            ("a delete while the node was down", !self.deleted && was_missed(&|it| matches!(it, Input::End(_)))),
            (
                "an exit while the node was down",
                was_missed(&|it| matches!(it, Input::Exited { id, .. } if runs().any(|run| run.id.id == *id))),
            ),
        ];
        met.into_iter().for_each(|(situation, indeed)| self.saw(situation, indeed));
    }
}
