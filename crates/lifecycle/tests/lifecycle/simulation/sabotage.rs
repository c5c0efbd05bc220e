//! Bugs planted between the lifecycle and the world, to show that the oracle would notice them.

use std::time::Duration;

use minke_lifecycle::{Action, Ending, Input, Instant, Plan, Remains, RunId, Ticket};
use serde_json::{Value, json};

use super::world::Outage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bug {
    SecondDeleteIsIgnored,
    SidecarsStopWithTheApps,
    FailedInitPassesForFinished,
    RestartRenewsTheDeadline,
    RestartRepeatsAFinishedHook,
    RestartDropsAHookInFlight,
    RestartForgetsAKill,
    RestartForgetsReadiness,
    RestartForgetsFailedProbes,
    RestartEndsABackOff,
    RestartMountsAgain,
    RestartMissesAResize,
    RestartTrustsTheWallClock,
    RebootGoesUnnoticed,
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

    /// Tampers with what a node that starts reads: its marks, and the runtime's lists.
    pub(super) fn restart(&self, outage: Outage, marks: &mut Value, remains: &mut Remains) {
        let never = json!(Instant(Duration::from_secs(1_000_000)));
        match self.bug {
            Some(Bug::RestartRenewsTheDeadline) => overwrite(marks, "deadline", &never),
            Some(Bug::RestartRepeatsAFinishedHook) => overwrite(marks, "is_in_pre_stop", &json!(true)),
            Some(Bug::RestartDropsAHookInFlight) => overwrite(marks, "is_in_pre_stop", &json!(false)),
            Some(Bug::RestartForgetsAKill) => overwrite(marks, "earliest_kill", &Value::Null),
            Some(Bug::RestartForgetsReadiness) => overwrite(marks, "readiness", &json!({})),
            Some(Bug::RestartForgetsFailedProbes) => overwrite(marks, "wavering", &Value::Null),
            Some(Bug::RestartEndsABackOff) => overwrite(marks, "until", &json!(Instant::default())),
            Some(Bug::RestartMissesAResize) => overwrite(marks, "resources", &Value::Null),
            Some(Bug::RestartMountsAgain) => overwrite(marks, "volumes", &json!("Mounting")),
            Some(Bug::RestartTrustsTheWallClock) => overwrite(marks, "age", &Value::Null),
            Some(Bug::RebootGoesUnnoticed) if outage != Outage::Crash => {
                remains.sandboxes.iter_mut().for_each(|sandbox| sandbox.is_ready = true);
            }
            _ => {}
        }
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

/// Replaces every field of this name that has a value, at any depth.
fn overwrite(within: &mut Value, name: &str, with: &Value) {
    for (key, field) in within.as_object_mut().into_iter().flatten() {
        if key == name && !field.is_null() {
            *field = with.clone();
        } else {
            overwrite(field, name, with);
        }
    }
}
