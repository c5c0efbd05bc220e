//! Where the parts of a pod read the time and write down what they want.

use std::time::Duration;

use crate::{Action, Event, Instant, Now, Settings};

#[derive(Debug)]
pub(crate) struct Agenda {
    pub(crate) now: Now,
    pub(crate) settings: Settings,
    /// Written afresh at every decision: work stays in flight only for as long as it is asked for.
    pub(crate) wanted: Vec<Action>,
    pub(crate) events: Vec<Event>,
    /// The earliest moment that anything waits for.
    pub(crate) deadline: Option<Instant>,
}

impl Agenda {
    pub(crate) fn new(settings: Settings, now: Now) -> Self {
        Self { now, settings, wanted: Vec::new(), events: Vec::new(), deadline: None }
    }

    pub(crate) fn want(&mut self, action: Action) {
        self.wanted.push(action);
    }

    pub(crate) fn record(&mut self, event: Event) {
        self.events.push(event);
    }

    /// Whether `moment` has come. If it has not, there will be another decision when it does.
    pub(crate) fn reached(&mut self, moment: Instant) -> bool {
        let reached = moment <= self.now.boot;
        if !reached && self.deadline.is_none_or(|deadline| moment < deadline) {
            self.deadline = Some(moment);
        }
        reached
    }

    pub(crate) fn after(&self, wait: Duration) -> Instant {
        self.now.boot + wait
    }

    /// The end of a grace period that begins now.
    pub(crate) fn after_grace(&self, grace: Duration) -> Instant {
        self.after(grace.max(self.settings.min_grace))
    }
}
