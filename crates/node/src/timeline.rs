//! What has happened to one pod, and what it waits for. Its owner writes here, and anyone may read at any time.
//!
//! It is only in memory. `steps` says what each action is called, the `journal` folds and bounds the entries, `text`
//! keeps secrets out of them, `summary` makes an [`Explanation`](crate::explanation::Explanation), and the `register`
//! finds pods, also those that were removed.

mod journal;
mod register;
mod steps;
mod summary;
mod text;

use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_lifecycle::{Action, Exit, FoundState, Instant, Lifecycle, Now, Plan, Remains, RunId, Stage, Wait};

use crate::explanation::{Entry, Kind, Moment, Outcome};
use crate::owner::Job;
use crate::pod::PodExt;
use crate::{Event, clock};
use journal::Journal;
pub(crate) use register::{Removed, explain, known_pods};

/// Work is given room a little at a time: there are many pods, and most never need more.
const GROWTH: usize = 4;

pub(crate) struct Timeline(Mutex<Facts>);

struct Facts {
    /// Moments are counted from this on the boot clock, so setting the wall clock changes no order and no duration.
    origin: Now,
    journal: Journal,
    in_flight: Vec<(Job, Entry)>,
    /// In the lifecycle's order.
    containers: Vec<Standing>,
    /// `None` until the first decision.
    stage: Option<Stage>,
    is_deleted: bool,
}

#[derive(Default)]
struct Standing {
    wait: Option<Wait>,
    /// A back-off or a sleep hook that has begun. No action stands for those.
    pause: Option<Box<Entry>>,
}

impl Timeline {
    pub(crate) fn new(pod: &Pod) -> Self {
        Self(Mutex::new(Facts {
            origin: clock::now(),
            journal: Journal::for_containers(pod.containers().count()),
            in_flight: Vec::new(),
            containers: Vec::new(),
            stage: None,
            is_deleted: false,
        }))
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Something about the whole pod, that takes no time.
    pub(crate) fn note(&self, kind: Kind) {
        self.facts().add(|now| Entry::new(now, kind));
    }

    /// Fills in what the runtime knows of the time before this process of the node.
    pub(crate) fn recover(&self, remains: &Remains) {
        let mut facts = self.facts();
        for sandbox in &remains.sandboxes {
            let entry = Entry::new(facts.past(sandbox.created_at), Kind::StartSandbox);
            facts.journal.add(Entry { subject: steps::addresses(&sandbox.ips), ..entry });
        }
        for run in &remains.runs {
            let (started_at, exit) = match &run.state {
                FoundState::Created => continue,
                FoundState::Running { since } => (Some(*since), None),
                FoundState::Exited(exit) => (exit.started_at, Some(exit)),
            };
            let exit = exit.map(|exit| steps::of_exit(facts.past(exit.finished_at), &run.id, exit));
            // containerd stamps a start when its call returns, by when a short program has exited.
            let latest = exit.as_ref().map_or(facts.now(), |exit| exit.at);
            let start = started_at.map(|at| steps::of_run(facts.past(at).min(latest), Kind::Start, &run.id));
            start.into_iter().chain(exit).for_each(|entry| facts.journal.add(entry));
        }
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.facts().journal.entries.iter().any(|entry| entry.kind == Kind::Resumed)
    }

    pub(crate) fn began_action(&self, job: Job, action: &Action) {
        self.facts().begin(job, |now| steps::of_action(now, action));
    }

    /// Work of the owner's own.
    pub(crate) fn began(&self, job: Job, kind: Kind) {
        self.facts().begin(job, |now| Entry::new(now, kind));
    }

    pub(crate) fn finished(&self, job: Job, outcome: &minke_lifecycle::Outcome, pod: &Pod) {
        let mut facts = self.facts();
        match (job, outcome) {
            (Job::Action(_), _) | (_, minke_lifecycle::Outcome::Done) => {
                facts.end(job, |entry| steps::conclude(entry, outcome, pod));
            }
            // The owner warns of what fails of its own work, and that is the entry.
            _ => facts.in_flight.retain(|(own, _)| *own != job),
        }
    }

    pub(crate) fn cancelled(&self, job: Job) {
        self.facts().end(job, |entry| entry.outcome = Outcome::Cancelled);
    }

    pub(crate) fn exited(&self, run: &RunId, exit: &Exit) {
        let mut facts = self.facts();
        let entry = steps::of_exit(facts.past(exit.finished_at), run, exit);
        facts.journal.add(entry);
    }

    pub(crate) fn sandbox_died(&self) {
        self.facts().add(|now| Entry { outcome: Outcome::Failed, ..Entry::new(now, Kind::SandboxDied) });
    }

    pub(crate) fn event(&self, event: &Event) {
        self.facts().add(|now| steps::of_event(now, event));
    }

    /// Call it before the plan is carried out, so that causes come before their effects.
    pub(crate) fn decided(&self, lifecycle: &Lifecycle, plan: &Plan) {
        self.take_stage(lifecycle);
        plan.events.iter().filter(|event| steps::is_news(event)).for_each(|event| self.event(event));
    }

    /// Notes a delete, and each deadline after the first.
    fn take_stage(&self, lifecycle: &Lifecycle) {
        let mut facts = self.facts();
        let (before, stage) = (facts.stage.replace(lifecycle.stage()), lifecycle.stage());
        let was_deleted = std::mem::replace(&mut facts.is_deleted, lifecycle.is_deleted());
        let (deadline, earlier) = (deadline_of(stage), before.and_then(deadline_of));
        let kind = match deadline.zip(earlier) {
            _ if facts.is_deleted && !was_deleted => Kind::Deleted,
            Some((deadline, earlier)) if deadline != earlier => Kind::DeadlineMoved,
            _ => return,
        };
        let subject = deadline.map(|deadline| steps::seconds(deadline.since(clock::boot())));
        facts.add(|now| Entry { subject, ..Entry::new(now, kind) });
    }

    pub(crate) fn status_changed(&self, before: &PodStatus, status: &PodStatus) {
        let phase = status.phase.as_deref().filter(|phase| *phase != before.phase.as_deref().unwrap_or("Pending"));
        let is_ready = summary::is_ready(status);
        let readiness = (is_ready != summary::is_ready(before)).then_some(if is_ready { "ready" } else { "not ready" });
        for (kind, subject) in [(Kind::Phase, phase), (Kind::Readiness, readiness)] {
            if let Some(subject) = subject {
                self.facts().add(|now| Entry { subject: Some(subject.into()), ..Entry::new(now, kind) });
            }
        }
    }

    /// Takes what the container with this place in the lifecycle's order waits for. Returns whether that is new.
    pub(crate) fn waits(&self, index: usize, container: &str, wait: Option<&Wait>, pod: &Pod) -> bool {
        let facts = &mut *self.facts();
        if index >= facts.containers.len() {
            facts.containers.reserve_exact(index + 1 - facts.containers.len());
            facts.containers.resize_with(index + 1, Standing::default);
        }
        if facts.containers[index].wait.as_ref() == wait {
            return false;
        }
        let now = facts.now();
        let standing = &mut facts.containers[index];
        let before = std::mem::replace(&mut standing.wait, wait.cloned());
        let reason = wait.map(|wait| &wait.reason);
        if before.as_ref().map(|wait| &wait.reason) != reason {
            let next = reason.and_then(|reason| steps::of_pause(now, container, reason, pod)).map(Box::new);
            if let Some(pause) = std::mem::replace(&mut standing.pause, next) {
                facts.journal.add(Entry { took: Some(now.since(pause.at)), ..*pause });
            }
        }
        true
    }
}

impl Facts {
    fn moment(&self, instant: Instant) -> Moment {
        Moment(self.origin.wall.checked_add(instant.since(self.origin.boot)).unwrap_or(Timestamp::MAX))
    }

    fn now(&self) -> Moment {
        self.moment(clock::boot())
    }

    /// For a time that the runtime has lately read from the wall clock.
    fn past(&self, time: Timestamp) -> Moment {
        // In this order a delay between the readings errs late, so it cannot put an exit before its signal.
        let (age, now) = (Moment(Timestamp::now()).since(Moment(time)), self.now());
        now.0.checked_sub(age).map_or(now, Moment)
    }

    fn add(&mut self, entry: impl FnOnce(Moment) -> Entry) {
        self.journal.add(entry(self.now()));
    }

    fn begin(&mut self, job: Job, entry: impl FnOnce(Moment) -> Entry) {
        if self.in_flight.len() == self.in_flight.capacity() {
            self.in_flight.reserve_exact(GROWTH);
        }
        self.in_flight.push((job, entry(self.now())));
    }

    fn end(&mut self, job: Job, conclude: impl FnOnce(&mut Entry)) {
        let Some((_, mut entry)) = self.in_flight.extract_if(.., |(own, _)| *own == job).next() else { return };
        conclude(&mut entry);
        self.journal.add(steps::as_of(self.now(), entry));
    }
}

fn deadline_of(stage: Stage) -> Option<Instant> {
    if let Stage::Stopping { deadline } = stage { Some(deadline) } else { None }
}
