//! Ending a pod: who asked, how long it gets, and what its status will say.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodStatus;
use serde::{Deserialize, Serialize};

use super::{Lifecycle, Stage, Volumes};
use crate::container::spec::{Role, grace_period};
use crate::time::seconds;
use crate::{Ending, Event, Instant};

/// An end that the node imposed, which shows as the finished pod's reason and message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Verdict {
    DeadlineExceeded,
    Evicted { message: String, node_pressure: bool },
    Preempted,
    Shutdown,
    Rejected { reason: String, message: String, on_arrival: bool },
}

impl Verdict {
    pub(crate) fn describe(&self) -> (&str, &str) {
        match self {
            Self::DeadlineExceeded => {
                ("DeadlineExceeded", "Pod was active on the node longer than the specified deadline")
            }
            Self::Evicted { message, .. } => ("Evicted", message),
            Self::Preempted => ("Preempting", "Preempted in order to admit critical pod"),
            Self::Shutdown => ("Terminated", "Pod was terminated in response to imminent node shutdown."),
            Self::Rejected { reason, message, .. } => (reason, message),
        }
    }

    /// Whether the pod has failed even if its apps exit 0.
    pub(crate) fn fails_the_pod(&self) -> bool {
        !matches!(self, Self::Shutdown)
    }

    /// Whether the pod ends through no fault of its own.
    pub(crate) fn is_disruption(&self) -> bool {
        matches!(self, Self::Evicted { node_pressure: true, .. } | Self::Preempted | Self::Shutdown)
    }

    fn event(&self) -> Event {
        let (reason, message) = self.describe();
        match self {
            Self::DeadlineExceeded | Self::Shutdown => Event::normal(reason, message),
            Self::Evicted { .. } | Self::Preempted | Self::Rejected { .. } => Event::warning(reason, message),
        }
    }
}

impl Lifecycle {
    pub(super) fn end(&mut self, ending: Ending) {
        let own = grace_period(&self.pod);
        match ending {
            Ending::Delete { grace } => {
                self.deleted = true;
                self.stop_within(grace.unwrap_or(own));
            }
            Ending::Evict { message, max_grace, node_pressure } => {
                self.impose(Verdict::Evicted { message, node_pressure }, own.min(max_grace.unwrap_or(own)));
            }
            Ending::Preempt => self.impose(Verdict::Preempted, own),
            Ending::Shutdown { max_grace } => self.impose(Verdict::Shutdown, own.min(max_grace)),
            Ending::Reject { reason, message } => {
                let on_arrival = self.volumes == Volumes::Unmounted;
                self.impose(Verdict::Rejected { reason, message, on_arrival }, own);
            }
        }
    }

    pub(super) fn end_if_marked_deleted(&mut self) {
        let meta = &self.pod.metadata;
        if meta.deletion_timestamp.is_some() {
            self.end(Ending::Delete { grace: meta.deletion_grace_period_seconds.map(seconds) });
        }
    }

    /// A final phase is final whoever wrote it: an earlier process of the node, or a controller that gave the node up.
    pub(super) fn end_if_finished(&mut self, status: Option<&PodStatus>) {
        let status = status.filter(|_| !self.stage.is_final() && self.settled.is_none());
        if let Some(status) = status.filter(|status| matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"))) {
            self.settled = Some(Box::new(status.clone()));
            self.stop_within(grace_period(&self.pod));
        }
    }

    /// Ends an active pod that has nothing left to do, or no time left to do it.
    pub(super) fn end_if_over(&mut self) {
        let apps_are_done = self.apps().all(|app| app.is_done());
        let init_has_failed =
            self.containers.iter().any(|each| each.spec.role == Role::Init && each.is_done() && !each.cleared_the_way);
        let allowed = self.pod.spec.as_ref().and_then(|spec| spec.active_deadline_seconds).map(seconds);
        let allowed = allowed.map(|in_all| in_all.saturating_sub(self.age.was));
        if apps_are_done || init_has_failed {
            self.stop_within(grace_period(&self.pod));
        } else if allowed.is_some_and(|allowed| self.agenda.reached(self.age.at + allowed)) {
            self.impose(Verdict::DeadlineExceeded, grace_period(&self.pod));
        }
    }

    /// The first verdict stands, unless it would let the pod succeed and this one does not.
    fn impose(&mut self, verdict: Verdict, grace: Duration) {
        let prevails = self.verdict.as_ref().is_none_or(|first| verdict.fails_the_pod() && !first.fails_the_pod());
        if prevails && !self.stage.is_final() {
            self.agenda.record(verdict.event());
            self.verdict = Some(verdict);
        }
        self.stop_within(grace);
    }

    pub(super) fn stop_within(&mut self, grace: Duration) {
        self.stop_by(self.agenda.after_grace(grace));
    }

    pub(super) fn stop_by(&mut self, deadline: Instant) {
        match self.stage {
            Stage::Active => {
                self.stage = Stage::Stopping { deadline };
                for container in &mut self.containers {
                    container.pod_is_ending(deadline, &mut self.agenda);
                }
            }
            Stage::Stopping { deadline: set } => self.stage = Stage::Stopping { deadline: deadline.min(set) },
            Stage::Releasing | Stage::Finished | Stage::Removing | Stage::Gone => {}
        }
    }
}
