//! Resizing a pod in place: each container first, and then the pod's own limits.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::{Lifecycle, Stage};
use crate::container::{Container, spec};
use crate::{Action, Event, PendingResize};

#[derive(Debug, Default)]
pub(crate) struct Resize {
    /// What the pod asks for and has not been allocated, and since when.
    pub(crate) pending: Option<(PendingResize, Timestamp)>,
    /// What it has been allocated and does not have yet.
    pub(crate) in_progress: Option<InProgress>,
    count: u32,
}

#[derive(Debug)]
pub(crate) struct InProgress {
    pub(crate) since: Timestamp,
    /// The latest failure. It stays in the status while the next try is made.
    pub(crate) error: Option<String>,
}

impl Lifecycle {
    pub(super) fn set_pending_resize(&mut self, pending: Option<PendingResize>) {
        let before = self.resize.pending.take();
        if let Some(PendingResize { is_feasible, message }) = &pending
            && before.as_ref().map(|(before, _)| before) != pending.as_ref()
        {
            let state = if *is_feasible { "Deferred" } else { "Infeasible" };
            self.agenda.record(Event::warning(&format!("Resize{state}"), format!("Pod resize {state}: {message}")));
        }
        let since = before.map_or(self.agenda.now.wall, |(_, since)| since);
        self.resize.pending = pending.map(|pending| (pending, since));
    }

    pub(super) fn take_allocation(&mut self) {
        let mut has_changed = false;
        for (container, (_, newest)) in self.containers.iter_mut().zip(spec::containers(&self.pod)) {
            let allocated = newest.resources.clone().unwrap_or_default();
            if allocated != *container.spec.resources {
                container.spec.resources = Arc::new(allocated);
                has_changed = true;
            }
        }
        if has_changed {
            self.begin_resize();
        }
    }

    pub(super) fn begin_resize(&mut self) {
        self.resize.count = self.resize.count.wrapping_add(1);
        self.resize.in_progress.get_or_insert(InProgress { since: self.agenda.now.wall, error: None }).error = None;
    }

    pub(super) fn advance_resize(&mut self) {
        if self.stage != Stage::Active {
            (self.resize.pending, self.resize.in_progress) = (None, None);
        }
        let Some(in_progress) = &mut self.resize.in_progress else { return };
        if self.sandbox.ready().is_some() && !self.containers.iter().any(Container::is_resizing) {
            self.agenda.want(Action::ResizePod { count: self.resize.count });
        }
        if let Some(error) = self.work.failed_resize(&self.agenda) {
            in_progress.error = Some(error.into());
        }
    }

    pub(super) fn pod_resized(&mut self, count: u32) {
        if count == self.resize.count && self.resize.in_progress.take().is_some() {
            self.agenda.record(Event::normal("ResizeCompleted", "Pod resize completed"));
        }
    }
}
