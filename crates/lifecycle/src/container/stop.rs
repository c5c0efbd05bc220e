//! Stopping one run: the preStop hook, then the signal, then SIGKILL.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::hook::Hook;
use super::spec::{Restart, Spec};
use crate::agenda::Agenda;
use crate::marks::StopMarks;
use crate::{Action, Event, HookKind, Instant, Now, ProbeKind, Reason, RunId, Wait};

#[derive(Debug)]
pub(crate) struct Stop {
    pub(crate) cause: Cause,
    pub(super) began: Now,
    deadline: Instant,
    /// A hook that outlasts the deadline goes on beside the signal.
    pre_stop: Option<Hook>,
    step: Step,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cause {
    PodEnding,
    NewImage,
    Resized,
    FailedProbe(ProbeKind),
    FailedPostStart(String),
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Unsignalled,
    Signalled { earliest_kill: Instant },
    Killed,
}

/// What the end of the pod means for one container.
#[derive(Clone, Debug)]
pub(crate) struct PodStop {
    pub(crate) deadline: Instant,
    /// A container that must exit before this one, a sidecar, has its turn.
    pub(crate) after: Option<Arc<str>>,
}

impl PodStop {
    pub(crate) fn is_due(&self, agenda: &mut Agenda) -> bool {
        self.after.is_none() || agenda.reached(self.deadline)
    }

    pub(super) fn wait(&self) -> Option<Wait> {
        Some(Reason::Successor(self.after.clone()?).until(self.deadline))
    }
}

impl Stop {
    pub(super) fn begin(cause: Cause, deadline: Instant, spec: &Spec, agenda: &mut Agenda) -> Self {
        let name = &spec.name;
        let message = match &cause {
            Cause::PodEnding => format!("Stopping container {name}"),
            Cause::NewImage => format!("Container {name} definition changed, will be restarted"),
            Cause::Resized => format!("Container {name} resize requires restart"),
            Cause::FailedProbe(kind) if spec.restart == Restart::Never => {
                format!("Container {name} failed {kind} probe")
            }
            Cause::FailedProbe(kind) => format!("Container {name} failed {kind} probe, will be restarted"),
            Cause::FailedPostStart(_) => "FailedPostStartHook".into(),
        };
        agenda.record(Event::normal("Killing", message).about(name));
        let handler = spec.pre_stop.as_ref().filter(|_| agenda.now.boot < deadline);
        let pre_stop = handler.map(|handler| Hook::begin(HookKind::PreStop, handler, agenda));
        Self { cause, began: agenda.now, deadline, pre_stop, step: Step::Unsignalled }
    }

    pub(super) fn resume(marks: &StopMarks, spec: &Spec, agenda: &Agenda) -> Self {
        let handler = spec.pre_stop.as_ref().filter(|_| marks.is_in_pre_stop && agenda.now.boot < marks.deadline);
        Self {
            cause: marks.cause.clone(),
            began: Now { boot: marks.began.unwrap_or(agenda.now.boot_time_of(marks.began_at)), wall: marks.began_at },
            deadline: marks.deadline,
            pre_stop: handler.map(|handler| Hook::resume(HookKind::PreStop, handler, marks.sleeps_until, agenda)),
            step: marks.earliest_kill.map_or(Step::Unsignalled, |earliest_kill| Step::Signalled { earliest_kill }),
        }
    }

    pub(super) fn marks(&self) -> StopMarks {
        StopMarks {
            cause: self.cause.clone(),
            began_at: self.began.wall,
            began: Some(self.began.boot),
            deadline: self.deadline,
            is_in_pre_stop: self.pre_stop.is_some(),
            sleeps_until: self.pre_stop.as_ref().and_then(|hook| hook.sleeps_until),
            earliest_kill: match self.step {
                Step::Unsignalled => None,
                Step::Signalled { earliest_kill } => Some(earliest_kill),
                Step::Killed => Some(self.deadline),
            },
        }
    }

    pub(super) fn advance(&mut self, run: &RunId, pod: Option<&PodStop>, agenda: &mut Agenda) {
        if let Some(pod) = pod {
            self.deadline = self.deadline.min(pod.deadline);
        }
        self.pre_stop.take_if(|hook| hook.advance(run, agenda));

        if let Step::Unsignalled = self.step {
            let has_turn = self.cause != Cause::PodEnding || pod.is_none_or(|pod| pod.after.is_none());
            if !(has_turn && self.pre_stop.is_none() || agenda.reached(self.deadline)) {
                return;
            }
            self.step = Step::Signalled { earliest_kill: agenda.after(agenda.settings.min_signal_to_kill) };
        }
        agenda.want(Action::Signal(run.clone()));

        if let Step::Signalled { earliest_kill } = self.step {
            if !agenda.reached(self.deadline.max(earliest_kill)) {
                return;
            }
            self.step = Step::Killed;
        }
        agenda.want(Action::Kill(run.clone()));
    }

    pub(super) fn pre_stop_finished(&mut self) {
        self.pre_stop = None;
    }

    pub(super) fn has_signalled(&self) -> bool {
        !matches!(self.step, Step::Unsignalled)
    }

    /// `None` when all that it waits for is its turn.
    pub(super) fn wait(&self) -> Option<Wait> {
        Some(match self.step {
            Step::Unsignalled => {
                let Wait { reason, until } = self.pre_stop.as_ref()?.wait();
                reason.until(until.map_or(self.deadline, |until| until.min(self.deadline)))
            }
            Step::Signalled { earliest_kill } => Reason::Signalled.until(self.deadline.max(earliest_kill)),
            Step::Killed => Reason::Killed.into(),
        })
    }
}
