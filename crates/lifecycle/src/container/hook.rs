//! A postStart or preStop hook that has begun.

use std::sync::Arc;

use k8s_openapi::api::core::v1::LifecycleHandler;

use crate::agenda::Agenda;
use crate::time::seconds;
use crate::{Action, HookKind, Instant, Reason, RunId, Wait};

#[derive(Debug)]
pub(crate) struct Hook {
    kind: HookKind,
    handler: Arc<LifecycleHandler>,
    /// A sleep hook is only a timer.
    pub(super) sleeps_until: Option<Instant>,
}

impl Hook {
    pub(super) fn begin(kind: HookKind, handler: &Arc<LifecycleHandler>, agenda: &Agenda) -> Self {
        let sleeps_until = handler.sleep.as_ref().map(|sleep| agenda.after(seconds(sleep.seconds)));
        Self { kind, handler: handler.clone(), sleeps_until }
    }

    /// For a hook that was in flight when the node stopped. A sleep goes on, and any other runs again.
    pub(super) fn resume(
        kind: HookKind,
        handler: &Arc<LifecycleHandler>,
        sleeps_until: Option<Instant>,
        agenda: &Agenda,
    ) -> Self {
        let anew = Self::begin(kind, handler, agenda);
        Self { sleeps_until: sleeps_until.or(anew.sleeps_until), ..anew }
    }

    /// Keeps the hook going, and returns whether it has slept its time. Any other hook ends with an outcome.
    pub(super) fn advance(&self, run: &RunId, agenda: &mut Agenda) -> bool {
        if let Some(moment) = self.sleeps_until {
            return agenda.reached(moment);
        }
        agenda.want(Action::RunHook { run: run.clone(), kind: self.kind, handler: self.handler.clone() });
        false
    }

    pub(super) fn wait(&self) -> Wait {
        Wait { reason: Reason::Hook(self.kind), until: self.sleeps_until }
    }
}
