//! The one task that holds all that is known of a pod. It waits for nothing but news.

mod arrival;
mod freshness;
mod inbox;
mod jobs;
mod published;

use std::sync::Arc;

use futures_util::stream::{BoxStream, SelectAll};
use futures_util::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use minke_cri::{ContainerEventResponse, ContainerEventType};
use minke_lifecycle::{Action, Ending, Input, Instant, Lifecycle, Outcome, Stage};

use crate::actions::{self, Ends, Live, Report};
use crate::admission::Rejection;
use crate::context::PodContext;
use crate::explanation::Kind;
use crate::pod::PodExt;
use crate::references::references;
use crate::{clock, logs, volumes};
pub(crate) use arrival::Arrival;
use freshness::Freshness;
pub(crate) use inbox::{Address, Hold};
use inbox::{Inbox, Wish};
pub(crate) use jobs::Job;
use jobs::Jobs;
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

struct Owner {
    context: PodContext,
    lifecycle: Lifecycle,
    inbox: Inbox,
    /// The ending and the hold of the last wish that was taken.
    imposed: Option<Arc<Ending>>,
    hold: Option<Hold>,
    /// It takes effect when the pod next needs a sandbox or a container.
    rejection: Option<Rejection>,
    object_changes: SelectAll<BoxStream<'static, ()>>,
    jobs: Jobs,
    live: Live,
    volumes: Freshness,
    has_logs: bool,
    published: Published,
}

pub(crate) fn open(context: &PodContext) -> (Inbox, Address, Published) {
    let published = Published::new(context);
    let (inbox, address) = inbox::open(context.pod.clone(), published.subscribe(), context.timeline.clone());
    (inbox, address, published)
}

pub(crate) async fn run(context: PodContext, mut inbox: Inbox, published: Published, arrival: Arrival) {
    let (lifecycle, live, rejection) = arrival.begin(&context).await;
    let wish = inbox.wish.borrow_and_update().clone();
    let mut owner = Owner {
        volumes: Freshness::new(lifecycle.has_volumes()),
        context,
        lifecycle,
        inbox,
        imposed: None,
        hold: None,
        rejection,
        object_changes: SelectAll::new(),
        jobs: Jobs::default(),
        live,
        has_logs: true,
        published,
    };
    owner.take_wish(wish);
    owner.follow_references();
    loop {
        let deadline = owner.decide();
        if owner.lifecycle.stage() == Stage::Gone {
            break;
        }
        let news = owner.next(deadline).await;
        owner.take(news);
    }
    let PodContext { node, pod, timeline, .. } = &owner.context;
    let view = owner.published.subscribe().borrow().clone();
    node.removed.keep(timeline, &view);
    node.sink.gone(pod);
    node.roster().forget(pod.uid());
    node.departures.notify_one();
}

fn makes_something(action: &Action) -> bool {
    matches!(action, Action::StartSandbox { .. } | Action::CreateContainer { .. })
}

impl Owner {
    fn follow_references(&mut self) {
        let PodContext { node, pod, .. } = &self.context;
        if self.live.sandbox.is_some() || self.lifecycle.stage() == Stage::Active {
            let all = references(pod).into_iter();
            self.object_changes = all.map(|each| node.objects.changes(each.kind, pod.namespace(), each.name)).collect();
        }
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
            News::Wish(wish) => self.take_wish(wish),
            News::Runtime(event) => {
                // Removed behind our back, so the event cannot say how it ended.
                if event.container_event_type() == ContainerEventType::Deleted && self.live.has(&event.container_id) {
                    self.inbox.recheck.notify_one();
                }
                self.ended(Ends::in_event(*event));
            }
            News::Recheck => {
                let ends = actions::recheck(self.context.node.clone(), self.live.clone());
                self.jobs.start(Job::Recheck, ends.map(|ends| Report { ends, ..Outcome::Done.into() }));
            }
            News::ObjectChanged => {
                self.context.timeline.note(Kind::ReferencesChanged);
                self.volumes.are_stale = true;
                self.observe(Input::ReferencesChanged);
            }
            News::Finished(job, report) => self.finished(job, report),
            News::Deadline => {}
        }
    }

    fn take_wish(&mut self, Wish { pod, delete_within, imposed, hold, pending_resize }: Wish) {
        if !Arc::ptr_eq(&pod, &self.context.pod) {
            self.take_version(pod);
        }
        self.observe(Input::ResizePending(pending_resize));
        if delete_within.is_some() {
            self.observe(Input::End(Ending::Delete { grace: delete_within }));
        }
        if let Some(ending) = imposed.filter(|new| self.imposed.as_ref().is_none_or(|old| !Arc::ptr_eq(old, new))) {
            self.observe(Input::End(Ending::clone(&ending)));
            self.imposed = Some(ending);
        }
        if hold != self.hold {
            self.take_hold(hold);
        }
    }

    fn take_version(&mut self, pod: Arc<Pod>) {
        let old = std::mem::replace(&mut self.context.pod, pod.clone());
        let has_new_spec = old.spec != pod.spec;
        if has_new_spec {
            self.context.timeline.note(Kind::SpecChanged);
        }
        let [before, after] = [&old, &pod].map(|each| (&each.metadata.labels, &each.metadata.annotations));
        self.volumes.are_stale |= has_new_spec || before != after;
        if has_new_spec && !self.lifecycle.stage().is_final() && references(&old) != references(&pod) {
            self.follow_references();
        }
        self.observe(Input::Updated(pod));
    }

    fn take_hold(&mut self, hold: Option<Hold>) {
        let reason = hold.as_ref().map(|hold| match hold {
            Hold::Network(trouble) => format!("network is not ready: {trouble}"),
            Hold::Preemption => "other pods are being stopped to make room".into(),
        });
        let is_waiting = self.live.sandbox.is_none() && self.lifecycle.stage() == Stage::Active;
        if let (Some(Hold::Network(_)), Some(reason), true) = (&hold, &reason, is_waiting) {
            self.context.warn(None, "NetworkNotReady", reason.clone());
        }
        self.hold = hold;
        self.observe(Input::Hold(reason));
    }

    fn finished(&mut self, job: Job, Report { outcome, ends, sandbox, probe }: Report) {
        self.context.timeline.finished(job, &outcome, &self.context.pod);
        self.ended(ends);
        self.live.sandbox = sandbox.or(self.live.sandbox.take());
        if let Some((container, kind, took)) = probe {
            self.published.count_probe(container, kind, &outcome, took);
        }
        match (job, outcome) {
            (Job::Action(ticket), outcome) => {
                self.volumes.are_mounted |= self.volumes.mounting == Some(ticket) && matches!(outcome, Outcome::Done);
                self.observe(Input::Finished(ticket, outcome));
            }
            (Job::RefreshVolumes, Outcome::Failed(error)) => {
                self.volumes.refresh_failed();
                self.context.warn(None, "FailedMount", error);
            }
            (Job::RenewTokens, outcome) => {
                self.volumes.are_stale = true;
                if let Outcome::Failed(error) = outcome {
                    self.context.warn(None, "FailedMount", error);
                }
            }
            (Job::RemoveLogs, Outcome::Failed(error)) => self.context.warn(None, "FailedSync", error),
            _ => {}
        }
    }

    fn ended(&mut self, ends: Ends) {
        for input in self.live.take_ended(&self.context, ends) {
            if matches!(&input, Input::SandboxDied { id } if self.live.has(id)) {
                self.context.timeline.sandbox_died();
            }
            self.observe(input);
        }
    }

    fn observe(&mut self, input: Input) {
        self.lifecycle.observe(input, clock::now());
    }

    /// Returns the next deadline.
    fn decide(&mut self) -> Option<Instant> {
        let plan = self.lifecycle.decide(clock::now());
        self.context.timeline.decided(&self.lifecycle, &plan);
        plan.cancel.into_iter().for_each(|ticket| self.cancel(Job::Action(ticket)));
        if self.lifecycle.stage() != Stage::Active {
            self.context.ending.cancel();
        }
        let mut refresh = None;
        if self.lifecycle.stage().is_final() {
            self.let_go();
        } else {
            self.tend_volumes();
            refresh = self.keep_volumes_fresh().into_iter().chain(self.keep_tokens_fresh()).min();
        }
        for (ticket, action) in plan.start {
            if let Some(rejection) = self.rejection.as_ref().filter(|_| makes_something(&action)) {
                let ending = rejection.clone().into();
                self.observe(Input::End(ending));
                self.jobs.start(Job::Action(ticket), async { Outcome::Failed("the pod is rejected".into()).into() });
                continue;
            }
            if action == Action::MountVolumes {
                self.volumes.mounting = Some(ticket);
            }
            self.live.note(&action);
            self.context.timeline.began_action(Job::Action(ticket), &action);
            self.jobs.start(Job::Action(ticket), actions::perform(self.context.clone(), self.live.clone(), action));
        }
        // Causes come before their effects: an event explains the status, except that a stop follows from it.
        let (stops, others): (Vec<_>, Vec<_>) = plan.events.into_iter().partition(|event| event.reason == "Killing");
        let tell = |event| self.context.node.sink.event(&self.context.pod, event);
        others.into_iter().for_each(tell);
        self.published.update(&self.lifecycle, &self.context, &self.live);
        stops.into_iter().for_each(tell);
        plan.deadline.into_iter().chain(refresh).min()
    }

    fn cancel(&mut self, job: Job) {
        self.jobs.cancel(job);
        self.context.timeline.cancelled(job);
    }

    fn tend_volumes(&mut self) {
        let is_due = self.volumes.are_mounted && !std::mem::replace(&mut self.volumes.are_tended, true);
        if is_due && self.context.pod.spec().volumes.iter().flatten().any(volumes::external::is_external) {
            self.jobs
                .start(Job::TendVolumes, volumes::external::tend(self.context.clone()).map(|()| Outcome::Done.into()));
        }
    }

    /// Returns when it must be called again.
    fn keep_volumes_fresh(&mut self) -> Option<Instant> {
        let due = self.volumes.due().filter(|_| !self.jobs.has(Job::RefreshVolumes))?;
        if due > clock::boot() {
            return Some(due);
        }
        self.volumes.refresh_began();
        self.context.timeline.began(Job::RefreshVolumes, Kind::RefreshVolumes);
        let context = self.context.clone();
        self.jobs.start(Job::RefreshVolumes, async move { volumes::sync(&context).await.into() });
        None
    }

    /// Returns when it must be called again.
    fn keep_tokens_fresh(&mut self) -> Option<Instant> {
        let due = self.context.tokens.next_renewal().filter(|_| !self.jobs.has(Job::RenewTokens))?;
        if due > clock::boot() {
            return Some(due);
        }
        self.context.timeline.began(Job::RenewTokens, Kind::RenewTokens);
        let context = self.context.clone();
        self.jobs.start(Job::RenewTokens, async move { context.tokens.renew(&context).await.into() });
        None
    }

    fn let_go(&mut self) {
        // Before the status, on which someone may at once send a pod that needs the same port.
        self.context.node.roster().release(self.context.pod.uid());
        self.object_changes.clear();
        self.cancel(Job::RefreshVolumes);
        self.cancel(Job::RenewTokens);
        self.cancel(Job::TendVolumes);
        if self.lifecycle.is_evicted() && std::mem::take(&mut self.has_logs) {
            self.context.timeline.began(Job::RemoveLogs, Kind::RemoveLogs);
            let (context, own) = (self.context.clone(), self.context.clone());
            self.jobs
                .start(Job::RemoveLogs, async move { context.blocking(move || logs::remove_all(&own)).await.into() });
        }
    }
}
