//! The pod's sandbox, and those that went before it.

use std::mem;
use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::agenda::Agenda;
use crate::{Action, Event, FoundSandbox, Instant, Outcome, Reason, Remains, Wait};

#[derive(Debug, Default)]
pub(crate) struct Sandbox {
    state: State,
    /// How many the pod has had.
    count: u32,
    /// Failed starts and early deaths, in a row.
    failures: u32,
    /// The latest addresses, which a finished pod goes on showing.
    pub(crate) ips: Vec<IpAddr>,
    /// Stopped sandboxes. Each stays for as long as a run in it is kept.
    pub(super) retired: Vec<Arc<str>>,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Absent,
    BackingOff {
        until: Instant,
        error: Option<String>,
    },
    /// A death can be reported before the start is.
    Starting {
        deaths: Vec<Arc<str>>,
    },
    Ready {
        id: Arc<str>,
        since: Instant,
    },
    Dead {
        id: Arc<str>,
    },
    Stopping {
        id: Arc<str>,
    },
    Stopped,
}

/// What the containers need of the sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// One that works, new if need be.
    Any,
    /// The same, but none may be started now.
    Later,
    /// This one for as long as it lasts, and no other.
    Current,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SandboxMarks {
    count: u32,
    failures: u32,
    state: StateMarks,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum StateMarks {
    Awaited,
    BackingOff { until: Instant, error: Option<String> },
    Ready { since: Instant },
    Going,
    Stopped,
}

impl SandboxMarks {
    /// Whether the runtime's newest sandbox is one that was known of, or being started.
    pub(crate) fn allows_for(&self, remains: &Remains) -> bool {
        let Some(newest) = remains.newest_sandbox() else { return true };
        self.attempt() == Some(newest.attempt) || newest.attempt < self.count && !newest.is_ready
    }

    /// Of the one sandbox that may not have been stopped.
    fn attempt(&self) -> Option<u32> {
        match self.state {
            StateMarks::Awaited | StateMarks::BackingOff { .. } => Some(self.count),
            StateMarks::Ready { .. } | StateMarks::Going => self.count.checked_sub(1),
            StateMarks::Stopped => None,
        }
    }
}

impl Sandbox {
    pub(crate) fn marks(&self) -> SandboxMarks {
        let state = match &self.state {
            State::Absent | State::Starting { .. } => StateMarks::Awaited,
            State::BackingOff { until, error } => StateMarks::BackingOff { until: *until, error: error.clone() },
            State::Ready { since, .. } => StateMarks::Ready { since: *since },
            State::Dead { .. } | State::Stopping { .. } => StateMarks::Going,
            State::Stopped => StateMarks::Stopped,
        };
        SandboxMarks { count: self.count, failures: self.failures, state }
    }

    pub(super) fn recall(marks: &SandboxMarks, remains: &Remains, last_ips: Vec<IpAddr>, agenda: &Agenda) -> Self {
        let current = remains.newest_sandbox().filter(|newest| marks.attempt() == Some(newest.attempt));
        let state = match (marks.state.clone(), current.map(|found| found.id.clone())) {
            (StateMarks::Awaited, None) => State::Absent,
            (StateMarks::BackingOff { until, error }, None) => State::BackingOff { until, error },
            (_, None) => State::Stopped,
            (StateMarks::Ready { since }, Some(id)) => State::Ready { id, since },
            (StateMarks::Going, Some(id)) => State::Dead { id },
            (_, Some(id)) => State::Ready { id, since: agenda.now.boot },
        };
        let found = Self::found(remains, current, state, last_ips);
        let mut sandbox = Self { count: found.count.max(marks.count), failures: marks.failures, ..found };
        if let Some(dead) = current.filter(|found| !found.is_ready) {
            sandbox.died(dead.id.clone(), agenda);
        }
        sandbox
    }

    /// `had_one` says that containers have run, though the runtime may have forgotten where.
    pub(super) fn infer(remains: &Remains, had_one: bool, last_ips: Vec<IpAddr>, agenda: &Agenda) -> Self {
        let state = match remains.newest_sandbox() {
            None if had_one => State::Stopped,
            None => State::Absent,
            Some(FoundSandbox { id, is_ready: false, .. }) => State::Dead { id: id.clone() },
            Some(FoundSandbox { id, created_at, .. }) => {
                State::Ready { id: id.clone(), since: agenda.now.boot_time_of(*created_at) }
            }
        };
        Self::found(remains, remains.newest_sandbox(), state, last_ips)
    }

    /// All that the runtime has but `current` are retired.
    fn found(remains: &Remains, current: Option<&FoundSandbox>, state: State, last_ips: Vec<IpAddr>) -> Self {
        let ids = remains.sandboxes.iter().map(|each| each.id.clone());
        Self {
            state,
            count: current.map_or(0, |current| current.attempt.saturating_add(1)),
            failures: 0,
            ips: current.map(|current| current.ips.clone()).filter(|ips| !ips.is_empty()).unwrap_or(last_ips),
            retired: ids.filter(|id| current.is_none_or(|current| current.id != *id)).collect(),
        }
    }

    /// While `busy`, a create or a start is in flight, which the stop of a dead sandbox must not overtake.
    pub(super) fn advance(&mut self, need: Need, busy: bool, agenda: &mut Agenda) {
        self.state = match (mem::take(&mut self.state), need) {
            (State::Absent, Need::Any) => State::Starting { deaths: Vec::new() },
            (State::BackingOff { until, .. }, Need::Any) if agenda.reached(until) => {
                State::Starting { deaths: Vec::new() }
            }
            (State::Absent | State::BackingOff { .. }, Need::Current | Need::None) => State::Stopped,
            (State::Ready { id, .. }, Need::None) => State::Stopping { id },
            (State::Dead { id }, _) if !busy => State::Stopping { id },
            (state, _) => state,
        };
        match &self.state {
            State::Starting { .. } => agenda.want(Action::StartSandbox { attempt: self.count }),
            State::Stopping { id } => agenda.want(Action::StopSandbox { id: id.clone() }),
            _ => {}
        }
    }

    /// A pod that `has_finished` meanwhile does not show the address, which is about to be another pod's.
    pub(super) fn start_finished(&mut self, outcome: Outcome, has_finished: bool, agenda: &mut Agenda) {
        let State::Starting { deaths } = &mut self.state else { return };
        let deaths = mem::take(deaths);
        if let Outcome::SandboxStarted { id, ips } = outcome {
            self.count = self.count.saturating_add(1);
            if !has_finished {
                self.ips = ips;
            }
            self.state = State::Ready { id, since: agenda.now.boot };
            deaths.into_iter().for_each(|id| self.died(id, agenda));
        } else {
            let error = outcome.into_error();
            agenda.record(Event::warning("FailedCreatePodSandBox", format!("Failed to create pod sandbox: {error}")));
            self.failures = self.failures.saturating_add(1);
            self.back_off(Some(error), agenda);
        }
    }

    pub(super) fn died(&mut self, dead: Arc<str>, agenda: &Agenda) {
        match &mut self.state {
            State::Starting { deaths } if !deaths.contains(&dead) => deaths.push(dead),
            State::Ready { id, since } if *id == dead => {
                if agenda.now.boot.since(*since) >= agenda.settings.stable_after {
                    self.failures = 0;
                }
                self.state = State::Dead { id: dead };
            }
            _ => {}
        }
    }

    pub(super) fn stopped(&mut self, id: &Arc<str>) {
        self.retired.push(id.clone());
        self.state = State::Stopped;
    }

    /// Makes way for a successor to the stopped sandbox: at once, unless they keep failing.
    pub(super) fn renew(&mut self, agenda: &mut Agenda) {
        agenda.record(Event::normal("SandboxChanged", "Pod sandbox changed, it will be killed and re-created."));
        self.back_off(None, agenda);
        self.failures = self.failures.saturating_add(1);
    }

    fn back_off(&mut self, error: Option<String>, agenda: &Agenda) {
        let until = agenda.after(agenda.settings.call_backoff.after(self.failures));
        self.state = State::BackingOff { until, error };
    }

    /// The id of a sandbox that works.
    pub(crate) fn ready(&self) -> Option<&Arc<str>> {
        if let State::Ready { id, .. } = &self.state { Some(id) } else { None }
    }

    pub(super) fn is_going(&self) -> bool {
        matches!(self.state, State::Dead { .. } | State::Stopping { .. })
    }

    pub(super) fn is_stopped(&self) -> bool {
        matches!(self.state, State::Stopped)
    }

    pub(super) fn wait(&self) -> Option<Wait> {
        match &self.state {
            State::Ready { .. } => None,
            State::BackingOff { until, error } => Some(Reason::Sandbox(error.clone()).until(*until)),
            _ => Some(Reason::Sandbox(None).into()),
        }
    }
}
