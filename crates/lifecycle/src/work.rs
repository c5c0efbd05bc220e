//! The work in flight, kept equal to the work that is wanted.

use std::mem;

use crate::agenda::Agenda;
use crate::{Action, Instant, Plan, Ticket};

#[derive(Debug, Default)]
pub(crate) struct Work {
    jobs: Vec<Job>,
    last_ticket: Ticket,
    /// Work up to this ticket began before the pod's ConfigMaps or Secrets last changed.
    outdated_through: Ticket,
}

#[derive(Debug)]
struct Job {
    action: Action,
    progress: Progress,
    failures: u32,
}

#[derive(Debug)]
enum Progress {
    New,
    InFlight(Ticket),
    Failed {
        error: String,
        retry_at: Instant,
    },
    /// It has succeeded, and is not repeated however long it stays wanted.
    Spent,
}

impl Work {
    /// Cancels what is no longer on the agenda and starts what is new on it, leaving the agenda empty.
    pub(crate) fn plan(&mut self, agenda: &mut Agenda) -> Plan {
        let mut plan = Plan::default();
        for job in self.jobs.extract_if(.., |job| !agenda.wanted.contains(&job.action)) {
            if let Progress::InFlight(ticket) = job.progress {
                plan.cancel.push(ticket);
            }
        }
        for action in agenda.wanted.drain(..) {
            if self.job(&action).is_none() {
                self.jobs.push(Job { action, progress: Progress::New, failures: 0 });
            }
        }
        for job in &mut self.jobs {
            let due = match job.progress {
                Progress::New => true,
                Progress::Failed { retry_at, .. } => agenda.reached(retry_at),
                Progress::InFlight(_) | Progress::Spent => false,
            };
            if due {
                self.last_ticket.0 += 1;
                job.progress = Progress::InFlight(self.last_ticket);
                plan.start.push((self.last_ticket, job.action.clone()));
            }
        }
        Plan { events: mem::take(&mut agenda.events), deadline: agenda.deadline.take(), ..plan }
    }

    /// What `ticket` stands for, unless it has been answered or cancelled.
    pub(crate) fn in_flight(&self, ticket: Ticket) -> Option<&Action> {
        self.jobs.iter().find(|job| job.has(ticket)).map(|job| &job.action)
    }

    /// Closes a job. If its action is wanted again, that is new work.
    pub(crate) fn forget(&mut self, ticket: Ticket) {
        self.jobs.retain(|job| !job.has(ticket));
    }

    /// Closes a job that must succeed once. After an error it is tried again, if it is still wanted by then.
    pub(crate) fn settle(&mut self, ticket: Ticket, result: Result<(), String>, agenda: &Agenda) {
        let outdated = self.is_outdated(ticket);
        let Some(job) = self.jobs.iter_mut().find(|job| job.has(ticket)) else { return };
        job.progress = match result {
            Ok(()) => Progress::Spent,
            Err(_) if outdated => Progress::New,
            Err(error) => {
                job.failures = job.failures.saturating_add(1);
                Progress::Failed { error, retry_at: agenda.after(agenda.settings.call_backoff.after(job.failures)) }
            }
        };
    }

    /// Ends every back-off, also of work that is in flight and has yet to fail.
    pub(crate) fn retry_now(&mut self) {
        self.outdated_through = self.last_ticket;
        for job in &mut self.jobs {
            if let Progress::Failed { .. } = job.progress {
                job.progress = Progress::New;
            }
        }
    }

    pub(crate) fn is_outdated(&self, ticket: Ticket) -> bool {
        ticket <= self.outdated_through
    }

    /// Why `action` is backing off, and until when.
    pub(crate) fn failure(&self, action: &Action) -> Option<(&str, Instant)> {
        match &self.job(action)?.progress {
            Progress::Failed { error, retry_at } => Some((error, *retry_at)),
            _ => None,
        }
    }

    /// The error of a resize that is backing off, and still wanted.
    pub(crate) fn failed_resize(&self, agenda: &Agenda) -> Option<&str> {
        let is_resize = |action: &&Action| matches!(action, Action::ResizeContainer { .. } | Action::ResizePod { .. });
        agenda.wanted.iter().filter(is_resize).find_map(|action| Some(self.failure(action)?.0))
    }

    fn job(&self, action: &Action) -> Option<&Job> {
        self.jobs.iter().find(|job| job.action == *action)
    }
}

impl Job {
    fn has(&self, ticket: Ticket) -> bool {
        matches!(self.progress, Progress::InFlight(own) if own == ticket)
    }
}
