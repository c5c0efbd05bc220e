//! What a script's runtime has of the pod, for a node that starts anew.

use k8s_openapi::jiff::Timestamp;
use minke_lifecycle::{Action, FoundRun, FoundSandbox, FoundState, Input, Outcome, Remains, RunId};

use crate::notation;

#[derive(Default)]
pub(crate) struct Inventory(pub Remains);

impl Inventory {
    pub(crate) fn note(&mut self, action: &Action, outcome: &Outcome, now: Timestamp) {
        let Remains { sandboxes, runs, .. } = &mut self.0;
        match (action.clone(), outcome.clone()) {
            (Action::StartSandbox { attempt }, Outcome::SandboxStarted { id, ips }) => {
                sandboxes.push(FoundSandbox { id, attempt, created_at: now, is_ready: true, ips });
            }
            (Action::CreateContainer { container, attempt, sandbox, image_name, image }, Outcome::Created { id }) => {
                let id = RunId { container, attempt, id };
                runs.push(FoundRun { id, sandbox, image_name, image, user: None, state: FoundState::Created });
            }
            (Action::StartContainer(run), Outcome::Started { .. }) => {
                self.set_state(&run.id, FoundState::Running { since: now });
            }
            (Action::RemoveContainer(removed), Outcome::Done) => runs.retain(|run| run.id != removed),
            (Action::StopSandbox { .. }, Outcome::Done) => self.end_all(137, now),
            (Action::RemoveSandbox { id }, Outcome::Done) => {
                sandboxes.retain(|sandbox| sandbox.id != id);
                runs.retain(|run| run.sandbox != id);
            }
            _ => {}
        }
    }

    pub(crate) fn hear(&mut self, input: &Input) {
        match input {
            Input::Exited { id, exit } => self.set_state(id, FoundState::Exited(exit.clone())),
            Input::SandboxDied { id } => {
                self.0.sandboxes.iter_mut().filter(|each| each.id == *id).for_each(|dead| dead.is_ready = false);
            }
            _ => {}
        }
    }

    /// Whatever still runs exits with this code, and no sandbox works.
    pub(crate) fn end_all(&mut self, code: i32, now: Timestamp) {
        self.0.sandboxes.iter_mut().for_each(|sandbox| sandbox.is_ready = false);
        for run in &mut self.0.runs {
            if let FoundState::Running { since } = run.state {
                run.state = FoundState::Exited(notation::exit(code, since, now));
            }
        }
    }

    fn set_state(&mut self, id: &str, state: FoundState) {
        self.0.runs.iter_mut().filter(|run| *run.id.id == *id).for_each(|run| run.state = state.clone());
    }
}
