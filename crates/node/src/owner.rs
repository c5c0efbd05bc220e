//! The one task that holds all that is known of a pod. It waits for nothing but news.

mod clock;
mod inbox;
mod jobs;
mod published;

use std::sync::Arc;

use futures_util::stream::{BoxStream, SelectAll};
use futures_util::{FutureExt, StreamExt};
use minke_cri::{ContainerEventResponse, ContainerEventType};
use minke_lifecycle::{Action, Ending, Input, Instant, Lifecycle, Outcome, Stage, Ticket};

use crate::actions::{self, Ends, Live, Report};
use crate::admission::Rejection;
use crate::context::PodContext;
use crate::pod::PodExt;
use crate::references::references;
use crate::{Finding, volumes};
pub(crate) use inbox::Address;
use inbox::{Inbox, Wish};
use jobs::{Job, Jobs};
use published::Published;

enum News {
    Wish(Wish),
    Runtime(Box<ContainerEventResponse>),
    /// Events may have been missed.
    Recheck,
    ObjectChanged,
    Finished(Job, Report),
    Deadline,
}

pub(crate) struct Owner {
    context: PodContext,
    lifecycle: Lifecycle,
    inbox: Inbox,
    object_changes: SelectAll<BoxStream<'static, ()>>,
    jobs: Jobs,
    live: Live,
    volumes: Volumes,
    published: Published,
}

/// Setting volumes up is the lifecycle's to ask for. Keeping them current is the owner's own business.
#[derive(Default)]
struct Volumes {
    mounting: Option<Ticket>,
    are_mounted: bool,
    are_stale: bool,
    refresh_failed: bool,
}

impl Owner {
    pub(crate) fn new(context: PodContext) -> (Self, Address) {
        let (inbox, address) = inbox::open(context.pod.clone());
        let owner = Self {
            lifecycle: Lifecycle::new(context.pod.clone(), context.node.config.lifecycle, clock::now()),
            context,
            inbox,
            object_changes: SelectAll::new(),
            jobs: Jobs::default(),
            live: Live::default(),
            volumes: Volumes::default(),
            published: Published::default(),
        };
        (owner, address)
    }

    pub(crate) async fn run(mut self, admission: Result<Vec<Finding>, Rejection>) {
        match admission {
            Ok(warnings) => self.admitted(&warnings),
            Err(Rejection { reason, detail }) => {
                self.observe(Input::End(Ending::Reject { reason, message: format!("Pod was rejected: {detail}") }));
            }
        }
        loop {
            let deadline = self.decide();
            if self.lifecycle.stage() == Stage::Gone {
                break;
            }
            let news = self.next(deadline).await;
            self.take(news);
        }
        let PodContext { node, pod, .. } = &self.context;
        node.sink.gone(pod);
        node.pods.lock().owners.remove(pod.uid());
    }

    fn admitted(&mut self, warnings: &[Finding]) {
        let PodContext { node, pod, .. } = &self.context;
        warnings.iter().for_each(|warning| self.context.warn(None, "UnsupportedField", warning.to_string()));
        let changes =
            references(pod).into_iter().map(|each| node.objects.changes(each.kind, pod.namespace(), each.name));
        self.object_changes.extend(changes);
    }

    async fn next(&mut self, deadline: Option<Instant>) -> News {
        let Inbox { wish, events, recheck } = &mut self.inbox;
        let is_rechecking = self.jobs.has(Job::Recheck);
        tokio::select! {
            Ok(()) = wish.changed() => News::Wish(wish.borrow_and_update().clone()),
            Some(event) = events.recv() => News::Runtime(event),
            () = recheck.notified(), if !is_rechecking => News::Recheck,
            Some(()) = self.object_changes.next() => News::ObjectChanged,
            Some((job, report)) = self.jobs.next() => News::Finished(job, report),
            () = clock::reach(deadline) => News::Deadline,
        }
    }

    fn take(&mut self, news: News) {
        match news {
            News::Wish(Wish { pod, delete_within }) => {
                if !Arc::ptr_eq(&pod, &self.context.pod) {
                    self.context.pod = pod.clone();
                    self.volumes.are_stale = true;
                    self.observe(Input::Updated(pod));
                }
                if delete_within.is_some() {
                    self.observe(Input::End(Ending::Delete { grace: delete_within }));
                }
            }
            News::Runtime(event) => {
                // Removed behind our back, so the event cannot say how it ended.
                if event.container_event_type() == ContainerEventType::Deleted && self.live.has(&event.container_id) {
                    self.inbox.recheck.notify_one();
                }
                self.ended(Ends::in_event(*event));
            }
            News::Recheck => {
                self.volumes.are_stale |= self.volumes.refresh_failed;
                let ends = actions::recheck(self.context.runtime(), self.live.clone());
                self.jobs.start(Job::Recheck, ends.map(|ends| Report { ends, ..Outcome::Done.into() }));
            }
            News::ObjectChanged => {
                self.volumes.are_stale = true;
                self.observe(Input::ReferencesChanged);
            }
            News::Finished(job, report) => self.finished(job, report),
            News::Deadline => {}
        }
    }

    fn finished(&mut self, job: Job, Report { outcome, ends, sandbox }: Report) {
        self.ended(ends);
        self.live.sandbox = sandbox.or(self.live.sandbox.take());
        match job {
            Job::Action(ticket) => {
                self.volumes.are_mounted |= self.volumes.mounting == Some(ticket) && matches!(outcome, Outcome::Done);
                self.observe(Input::Finished(ticket, outcome));
            }
            Job::RefreshVolumes => {
                self.volumes.refresh_failed = matches!(outcome, Outcome::Failed(_));
                if let Outcome::Failed(error) = outcome {
                    self.context.warn(None, "FailedMount", error);
                }
            }
            Job::Recheck => {}
        }
    }

    fn ended(&mut self, ends: Ends) {
        for input in self.live.take_ended(&self.context, ends) {
            self.observe(input);
        }
    }

    fn observe(&mut self, input: Input) {
        self.lifecycle.observe(input, clock::now());
    }

    /// Returns the next deadline.
    fn decide(&mut self) -> Option<Instant> {
        let plan = self.lifecycle.decide(clock::now());
        plan.cancel.into_iter().for_each(|ticket| self.jobs.cancel(Job::Action(ticket)));
        if self.lifecycle.stage().is_final() {
            // Before the status, on which someone may at once send a pod that needs the same port.
            self.context.node.pods.lock().ledger.release(self.context.pod.uid());
            self.object_changes.clear();
            self.jobs.cancel(Job::RefreshVolumes);
        } else if self.volumes.are_mounted && self.volumes.are_stale && !self.jobs.has(Job::RefreshVolumes) {
            self.volumes.are_stale = false;
            let context = self.context.clone();
            self.jobs.start(Job::RefreshVolumes, async move { volumes::sync(&context).await.into() });
        }
        for (ticket, action) in plan.start {
            if action == Action::MountVolumes {
                self.volumes.mounting = Some(ticket);
            }
            self.live.note(&action);
            self.jobs.start(Job::Action(ticket), actions::perform(self.context.clone(), self.live.clone(), action));
        }
        // Causes come before their effects: an event explains the status, except that a stop follows from it.
        let (stops, others): (Vec<_>, Vec<_>) = plan.events.into_iter().partition(|event| event.reason == "Killing");
        let tell = |event| self.context.node.sink.event(&self.context.pod, event);
        others.into_iter().for_each(tell);
        self.published.update(&self.lifecycle, &self.context);
        stops.into_iter().for_each(tell);
        plan.deadline
    }
}
