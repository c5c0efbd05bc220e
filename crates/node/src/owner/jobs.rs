//! An owner's work in flight. It is polled within the owner's task, so all that is reported of a pod is in order.

use std::collections::HashMap;

use futures_util::future::{AbortHandle, Abortable, BoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use minke_lifecycle::Ticket;

use crate::actions::Report;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Job {
    Action(Ticket),
    /// Asks the runtime about what should be running.
    Recheck,
    /// Rewrites the volumes whose sources have changed.
    RefreshVolumes,
    /// Apart from that, so that no edit waits for a token.
    RenewTokens,
    /// Grows CSI volumes, and publishes them again, for as long as any needs that.
    TendVolumes,
    /// Of a pod that was evicted.
    RemoveLogs,
}

#[derive(Default)]
pub(super) struct Jobs {
    running: FuturesUnordered<Abortable<BoxFuture<'static, (Job, Report)>>>,
    handles: HashMap<Job, AbortHandle>,
}

impl Jobs {
    pub(super) fn start(&mut self, job: Job, work: impl Future<Output = Report> + Send + 'static) {
        let (handle, registration) = AbortHandle::new_pair();
        self.running.push(Abortable::new(work.map(move |report| (job, report)).boxed(), registration));
        self.handles.insert(job, handle);
    }

    pub(super) fn cancel(&mut self, job: Job) {
        if let Some(handle) = self.handles.remove(&job) {
            handle.abort();
        }
    }

    pub(super) fn has(&self, job: Job) -> bool {
        self.handles.contains_key(&job)
    }

    /// None if nothing is in flight.
    pub(super) async fn next(&mut self) -> Option<(Job, Report)> {
        loop {
            if let Ok((job, report)) = self.running.next().await? {
                self.handles.remove(&job);
                return Some((job, report));
            }
        }
    }
}
