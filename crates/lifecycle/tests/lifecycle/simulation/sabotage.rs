//! Bugs planted between the lifecycle and the world, to show that the oracle would notice them.

use minke_lifecycle::{Action, Ending, Input, Plan, RunId, Ticket};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bug {
    SecondDeleteIsIgnored,
    SidecarsStopWithTheApps,
    FailedInitPassesForFinished,
}

pub(super) struct Saboteur {
    bug: Option<Bug>,
    deleted: bool,
    latest_sidecar: Option<RunId>,
}

impl Saboteur {
    pub(super) fn new(bug: Option<Bug>) -> Self {
        Self { bug, deleted: false, latest_sidecar: None }
    }

    pub(super) fn input(&mut self, mut input: Input) -> Option<Input> {
        match (self.bug, &mut input) {
            (Some(Bug::SecondDeleteIsIgnored), Input::End(Ending::Delete { .. })) if self.deleted => return None,
            (_, Input::End(Ending::Delete { .. })) => self.deleted = true,
            (Some(Bug::FailedInitPassesForFinished), Input::Exited { id, exit }) if id.starts_with("init") => {
                exit.code = 0
            }
            _ => {}
        }
        Some(input)
    }

    pub(super) fn plan(&mut self, mut plan: Plan) -> Plan {
        if self.bug != Some(Bug::SidecarsStopWithTheApps) {
            return plan;
        }
        let mut early = None;
        for (_, action) in &plan.start {
            match action {
                Action::StartContainer(run) if run.container.starts_with("sidecar") => {
                    self.latest_sidecar = Some(run.clone())
                }
                Action::Signal(run) if self.deleted && run.container.starts_with("app") => {
                    early = self.latest_sidecar.take()
                }
                _ => {}
            }
        }
        plan.start.extend(early.map(|run| (Ticket::default(), Action::Signal(run))));
        plan
    }
}
