//! What goes on while the node is down, and what it finds when it is back.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use minke_lifecycle::{Action, Ending, Exit, FoundState, Input, Instant, Outcome, Remains, Ticket};

use super::{Happening, World};
use crate::simulation::clock::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outage {
    /// Of the node's process alone.
    Crash,
    /// Some runtimes still list what they had, all of it dead, and some list nothing.
    Reboot { runtime_forgets: bool },
}

pub(crate) struct Aftermath {
    pub(crate) outage: Outage,
    pub(crate) now: Instant,
    /// As the API has it.
    pub(crate) pod: Arc<Pod>,
    /// The runtime's part.
    pub(crate) remains: Remains,
    /// The news that these two amount to, for the judges. The node is not given it.
    pub(crate) missed: Vec<Input>,
    /// The calls that were in flight, and of which the runtime shows no result.
    pub(crate) dropped: Vec<(Ticket, Action)>,
}

impl World {
    /// The node stops, just after a decision. Each call in flight goes through or does not, and no answer is heard.
    pub(crate) fn suffer(&mut self, outage: Outage) -> Aftermath {
        let odds = self.chance.pick(&[0, 50, 100]);
        for (key, happening) in mem::take(&mut self.future) {
            match happening {
                Happening::Effect(..) if self.chance.percent(odds) => self.happen(happening),
                Happening::Effect(..) => {}
                _ => drop(self.future.insert(key, happening)),
            }
        }
        if let Outage::Reboot { runtime_forgets } = outage {
            self.reboot(runtime_forgets);
        }
        let is_long = self.chance.percent(3);
        let back = self.now + self.chance.millis(if is_long { &[15_000, 700_000] } else { &[0, 0, 1, 300, 3000] });
        while let Some(entry) = self.future.first_entry().filter(|entry| entry.key().0 <= back) {
            self.now = entry.key().0;
            let happening = entry.remove();
            self.happen(happening);
        }
        self.now = back;
        self.news.clear();
        self.cancelled.clear();
        self.future.retain(|_, happening| !matches!(happening, Happening::Arrival(Input::Finished(..))));
        self.aftermath(outage)
    }

    fn reboot(&mut self, runtime_forgets: bool) {
        self.sandboxes.values_mut().for_each(|sandbox| sandbox.is_ready = false);
        for id in self.containers.keys().cloned().collect::<Vec<_>>() {
            self.end_run(&id, 255);
        }
        if runtime_forgets {
            self.sandboxes.clear();
            self.containers.clear();
        }
        self.future.retain(|_, happening| !matches!(happening, Happening::Arrival(_)));
        self.clock.booted = self.now;
    }

    fn aftermath(&mut self, outage: Outage) -> Aftermath {
        let is_crash = outage == Outage::Crash;
        let lost = if is_crash && self.chance.percent(15) { self.collect_garbage() } else { Vec::new() };
        let (mut missed, mut dropped) = (Vec::new(), Vec::new());
        for (ticket, action) in mem::take(&mut self.unanswered) {
            match self.evidence_of(&action) {
                Some(outcome) => missed.push(Input::Finished(ticket, outcome)),
                None => dropped.push((ticket, action)),
            }
        }
        let (pod, delete) = self.as_the_api_has_it();
        let of_api = delete.map(Input::End).into_iter().chain([Input::Updated(pod.clone())]);
        let of_runtime = self.ends().into_iter().chain(lost);
        // Nobody can tell whether an exit or an edit came first. After a reboot, all is done by the newest spec.
        missed.extend::<Vec<_>>(if is_crash {
            of_runtime.chain(of_api).collect()
        } else {
            of_api.chain(of_runtime).collect()
        });

        let sandboxes = self.sandboxes.values().cloned().collect();
        let runs = self.containers.values().map(|container| container.found.clone()).collect();
        Aftermath {
            outage,
            now: self.now,
            pod,
            remains: Remains { sandboxes, runs, ..Remains::default() },
            missed,
            dropped,
        }
    }

    /// Somebody removes the containers that have exited, of those that the node has seen start.
    fn collect_garbage(&mut self) -> Vec<Input> {
        let gone = self.containers.extract_if(.., |id, container| {
            matches!(container.found.state, FoundState::Exited(_)) && self.seen_to_start.contains(id)
        });
        let exit = Exit::lost(self.clock.wall(self.now));
        gone.map(|(id, _)| Input::Exited { id, exit: exit.clone() }).collect()
    }

    fn evidence_of(&self, action: &Action) -> Option<Outcome> {
        match action {
            Action::StartSandbox { attempt } => {
                let made = self.sandboxes.values().find(|sandbox| sandbox.attempt == *attempt)?;
                Some(Outcome::SandboxStarted { id: made.id.clone(), ips: made.ips.clone() })
            }
            Action::CreateContainer { container, attempt, .. } => {
                Some(Outcome::Created { id: self.run_named(container, *attempt)?.id.id.clone() })
            }
            Action::StartContainer(run) => {
                let has_run = !matches!(self.containers.get(&run.id)?.found.state, FoundState::Created);
                has_run.then_some(Outcome::Started { user: None })
            }
            Action::RemoveContainer(run) => (!self.containers.contains_key(&run.id)).then_some(Outcome::Done),
            Action::RemoveSandbox { id } => (!self.sandboxes.contains_key(id)).then_some(Outcome::Done),
            _ => None,
        }
    }

    fn as_the_api_has_it(&self) -> (Arc<Pod>, Option<Ending>) {
        let mut pod = self.pod.clone();
        let Some((deadline, grace)) = self.deletion else { return (pod, None) };
        let meta = &mut Arc::make_mut(&mut pod).metadata;
        meta.deletion_timestamp = Some(Time(Clock::true_time(Instant(Duration::from_secs(deadline.0.as_secs())))));
        meta.deletion_grace_period_seconds = Some(grace.as_secs() as i64);
        (pod, Some(Ending::Delete { grace: Some(grace) }))
    }
}
