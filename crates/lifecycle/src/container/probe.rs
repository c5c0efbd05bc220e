//! The schedule and the verdict of one probe, for one run.
//!
//! Regular tries come a period apart. Until a startup or readiness probe first passes, extra tries fill the gaps, so
//! that a program is seen to be up as soon as it is. Only regular tries can count against a container.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Probe;
use serde::{Deserialize, Serialize};

use crate::agenda::Agenda;
use crate::time::seconds;
use crate::{Action, Event, Instant, Outcome, ProbeKind, ProbeResult, Reason, RunId, Wait};

const DEFAULT_PERIOD_SECONDS: i32 = 10;
const DEFAULT_TIMEOUT_SECONDS: i32 = 1;
const DEFAULT_SUCCESS_THRESHOLD: i32 = 1;
const DEFAULT_FAILURE_THRESHOLD: i32 = 3;

#[derive(Debug)]
pub(crate) struct Prober {
    pub(super) kind: ProbeKind,
    probe: Arc<Probe>,
    amnesty_ends: Instant,
    next_regular: Instant,
    /// The gap before the next extra try, while there are any.
    extra_gap: Option<Duration>,
    state: State,
    /// The latest result that counted, and how many like it came in a row.
    streak: (Verdict, i32),
    verdict: Option<Verdict>,
    wavering: Option<Wavering>,
}

/// Where a probe stood after a result that differed from its verdict, without being enough to change it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Wavering {
    streak: (Verdict, i32),
    next_regular: Instant,
}

/// They leave out the schedule of a probe that confirms its verdict, which would change them with every try.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ProbeMarks {
    /// Only of readiness. Any other verdict is acted on at once, or says that there is nothing to do.
    verdict: Option<Verdict>,
    wavering: Option<Wavering>,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Resting { until: Instant },
    Trying { since: Instant, failure_counts: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Verdict {
    Passing,
    Failing,
}

impl Prober {
    pub(super) fn new(kind: ProbeKind, probe: &Arc<Probe>, run_began: Instant, agenda: &Agenda) -> Self {
        let first = run_began + seconds(probe.initial_delay_seconds.unwrap_or(0));
        Self {
            kind,
            probe: probe.clone(),
            amnesty_ends: run_began + agenda.settings.probe_amnesty,
            next_regular: first,
            extra_gap: (kind != ProbeKind::Liveness).then_some(agenda.settings.first_probe_retry),
            state: State::Resting { until: first },
            streak: (Verdict::Passing, 0),
            verdict: None,
            wavering: None,
        }
    }

    pub(super) fn marks(&self) -> ProbeMarks {
        ProbeMarks { verdict: self.verdict.filter(|_| self.kind == ProbeKind::Readiness), wavering: self.wavering }
    }

    /// A probe that was wavering keeps its count and its pace. Any other is due at once.
    pub(super) fn recall(&mut self, ProbeMarks { verdict, wavering }: ProbeMarks) {
        (self.verdict, self.wavering) = (verdict, wavering);
        if let Some(wavering) = wavering {
            (self.streak, self.next_regular) = (wavering.streak, wavering.next_regular);
        }
        if verdict.is_some() || matches!(self.streak, (Verdict::Passing, 1..)) {
            self.extra_gap = None;
        }
        if self.extra_gap.is_none() {
            self.state = State::Resting { until: self.next_regular };
        }
    }

    /// For a probe that had passed before the node last started.
    pub(super) fn assume_passing(&mut self) {
        (self.verdict, self.extra_gap) = (Some(Verdict::Passing), None);
    }

    /// `None` until a threshold has been reached.
    pub(super) fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// The probe's own grace period, for the container that fails it.
    pub(super) fn grace(&self) -> Option<Duration> {
        self.probe.termination_grace_period_seconds.map(seconds)
    }

    pub(super) fn advance(&mut self, run: &RunId, agenda: &mut Agenda) {
        if let State::Resting { until } = self.state {
            if !agenda.reached(until) {
                return;
            }
            let now = agenda.now.boot;
            let regular = now >= self.next_regular;
            if regular {
                self.next_regular = now + self.period();
            }
            self.state = State::Trying { since: now, failure_counts: regular && now >= self.amnesty_ends };
        }
        let timeout = seconds(positive_or(self.probe.timeout_seconds, DEFAULT_TIMEOUT_SECONDS));
        agenda.want(Action::Probe { run: run.clone(), kind: self.kind, probe: self.probe.clone(), timeout });
    }

    pub(super) fn finished(&mut self, outcome: Outcome, container: &Arc<str>, agenda: &mut Agenda) {
        let State::Trying { since, failure_counts } = self.state else { return };
        let kind = self.kind;
        let mut warn = |reason, what: &str, detail: String| {
            agenda.record(Event::warning(reason, format!("{kind:?} probe {what}: {detail}")).about(container));
        };
        let result = match &outcome {
            Outcome::Probed(ProbeResult::Failure(_)) => Some(Verdict::Failing),
            Outcome::Probed(_) => Some(Verdict::Passing),
            _ => None,
        };
        match outcome {
            Outcome::Probed(ProbeResult::Success) => self.passed(since),
            Outcome::Probed(ProbeResult::Warning(output)) => {
                warn("ProbeWarning", "warning", output);
                self.passed(since);
            }
            _ if !failure_counts => {}
            Outcome::Probed(ProbeResult::Failure(output)) => {
                warn("Unhealthy", "failed", output);
                self.count(Verdict::Failing, positive_or(self.probe.failure_threshold, DEFAULT_FAILURE_THRESHOLD));
            }
            unanswered => warn("Unhealthy", "errored and resulted in unknown state", unanswered.into_error()),
        }
        if result.is_some() {
            let wavering = Wavering { streak: self.streak, next_regular: self.next_regular };
            self.wavering = (result != self.verdict).then_some(wavering);
        }
        let extra = self.extra_gap.filter(|gap| *gap < self.period());
        self.extra_gap = extra.map(|gap| gap * 2);
        let until = extra.map_or(self.next_regular, |gap| agenda.after(gap).min(self.next_regular));
        self.state = State::Resting { until };
    }

    pub(super) fn wait(&self) -> Wait {
        match self.state {
            State::Resting { until } => Reason::Probe(self.kind).until(until),
            State::Trying { .. } => Reason::Probe(self.kind).into(),
        }
    }

    fn passed(&mut self, tried_at: Instant) {
        self.extra_gap = None;
        // After an extra try too, so that the successes that a threshold asks for are a whole period apart.
        self.next_regular = tried_at + self.period();
        self.count(Verdict::Passing, positive_or(self.probe.success_threshold, DEFAULT_SUCCESS_THRESHOLD));
    }

    fn count(&mut self, result: Verdict, threshold: i32) {
        let (last, length) = self.streak;
        let length = if last == result { length.saturating_add(1) } else { 1 };
        self.streak = (result, length);
        if length >= threshold {
            self.verdict = Some(result);
        }
    }

    fn period(&self) -> Duration {
        seconds(positive_or(self.probe.period_seconds, DEFAULT_PERIOD_SECONDS))
    }
}

fn positive_or(value: Option<i32>, default: i32) -> i32 {
    value.filter(|value| *value > 0).unwrap_or(default)
}
