//! A history written out for people: `<` is news, `>` an action, `=` a new status and `!` an outage.

use std::collections::HashMap;
use std::fmt;

use k8s_openapi::api::core::v1::PodStatus;
use minke_lifecycle::{Input, Instant, Plan, Ticket};

use super::clock::Clock;
use super::node::Disk;
use super::world::Aftermath;
use crate::notation::{self, label};

#[derive(Default)]
pub(super) struct Trace {
    heading: String,
    /// `None` when nobody is going to read it.
    lines: Option<Vec<String>>,
    labels: HashMap<Ticket, String>,
    status: String,
}

impl Trace {
    pub(super) fn on() -> Self {
        Self { lines: Some(Vec::new()), ..Self::default() }
    }

    pub(super) fn off() -> Self {
        Self::default()
    }

    pub(super) fn begin(&mut self, pod: &str, disk: Disk, Clock { step: (moment, by), .. }: Clock) {
        if self.lines.is_some() {
            let pod = pod.replace("; ", "\n  ");
            self.heading =
                format!("{pod}\nThe disk is {disk:?}. The wall clock is stepped by {by:#} at {:?}.", moment.0);
        }
    }

    /// No wall time is in them.
    pub(super) fn steps(&self) -> &[String] {
        self.lines.as_deref().unwrap_or_default()
    }

    pub(super) fn outage(&mut self, Aftermath { outage, now, missed, .. }: &Aftermath) {
        self.write(*now, '!', &format!("{outage:?}, after which the runtime and the API show:"));
        missed.iter().for_each(|input| self.input(*now, input));
    }

    pub(super) fn input(&mut self, now: Instant, input: &Input) {
        if self.lines.is_none() {
            return;
        }
        let text = match input {
            Input::Finished(ticket, outcome) => format!("{}: {outcome:?}", self.labels[ticket]),
            Input::Exited { id, exit } => format!("{id} exited {}", exit.code),
            Input::Updated(pod) => {
                let mut pod = pod.as_ref().clone();
                let images = notation::containers_mut(&mut pod).map(|each| each.image.take().unwrap());
                format!("updated, with images {:?}", images.collect::<Vec<_>>())
            }
            other => format!("{other:?}"),
        };
        self.write(now, '<', &text);
    }

    pub(super) fn decision(&mut self, now: Instant, plan: &Plan, status: &PodStatus) {
        if self.lines.is_none() {
            return;
        }
        for ticket in &plan.cancel {
            self.write(now, '>', &format!("cancel {}", self.labels[ticket]));
        }
        for (ticket, action) in &plan.start {
            self.labels.insert(*ticket, label(action));
            self.write(now, '>', &label(action));
        }
        let containers = notation::statuses(status).map(|each| format!(", {} {}", each.name, notation::summary(each)));
        let text = status.phase.clone().into_iter().chain(containers).collect::<String>();
        if text != self.status {
            self.write(now, '=', &text);
            self.status = text;
        }
    }

    fn write(&mut self, now: Instant, mark: char, text: &str) {
        self.lines.iter_mut().for_each(|lines| lines.push(format!("{:8.3} {mark} {text}", now.0.as_secs_f64())));
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        [&self.heading].into_iter().chain(self.steps()).try_for_each(|line| writeln!(f, "{line}"))
    }
}
