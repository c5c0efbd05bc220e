//! A run whose program is running: its postStart hook, its probes, and the decision to stop it.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStatus, ResourceRequirements};
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Run;
use super::hook::Hook;
use super::probe::{ProbeMarks, Prober, Verdict};
use super::spec::{Role, Spec};
use super::stop::{Cause, PodStop, Stop};
use crate::agenda::Agenda;
use crate::{Action, Event, Exit, HookKind, Instant, Now, Outcome, ProbeKind, Reason, Wait};

/// The longest that a probe is believed to have gone on failing after an exit of which there was no news.
const LATEST_NEWS: Duration = Duration::from_secs(60 * 60);

#[derive(Debug)]
pub(crate) struct Process {
    pub(crate) run: Run,
    pub(crate) started_at: Timestamp,
    pub(super) began: Now,
    health: Health,
    /// Apart from `health`, because readiness is probed all through a stop.
    pub(crate) stop: Option<Stop>,
    /// A resize has been asked for and has not succeeded, so what the run has is not known.
    is_being_resized: bool,
}

#[derive(Debug)]
enum Health {
    PostStart(Hook),
    Startup(Prober),
    Started {
        liveness: Option<Prober>,
        readiness: Option<Prober>,
    },
    /// Its stop began before it had started.
    Abandoned,
    /// Its sandbox has died, and takes the process with it.
    Orphaned,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ProcessMarks {
    started_at: Timestamp,
    began: Now,
    health: HealthMarks,
    is_being_resized: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum HealthMarks {
    PostStart { sleeps_until: Option<Instant> },
    Startup(ProbeMarks),
    Started { liveness: ProbeMarks, readiness: ProbeMarks },
    Abandoned,
    Orphaned,
}

impl Process {
    pub(super) fn new(run: Run, spec: &Spec, agenda: &Agenda) -> Self {
        let began = agenda.now;
        let health = match &spec.post_start {
            Some(handler) => Health::PostStart(Hook::begin(HookKind::PostStart, handler, agenda)),
            None => Health::after_post_start(spec, began, agenda),
        };
        Self { run, started_at: agenda.now.wall, began, health, stop: None, is_being_resized: false }
    }

    pub(super) fn marks(&self) -> ProcessMarks {
        let of = |prober: &Option<Prober>| prober.as_ref().map(Prober::marks).unwrap_or_default();
        let health = match &self.health {
            Health::PostStart(hook) => HealthMarks::PostStart { sleeps_until: hook.sleeps_until },
            Health::Startup(prober) => HealthMarks::Startup(prober.marks()),
            Health::Started { liveness, readiness } => {
                HealthMarks::Started { liveness: of(liveness), readiness: of(readiness) }
            }
            Health::Abandoned => HealthMarks::Abandoned,
            Health::Orphaned => HealthMarks::Orphaned,
        };
        ProcessMarks { started_at: self.started_at, began: self.began, health, is_being_resized: self.is_being_resized }
    }

    pub(super) fn recall(run: Run, marks: &ProcessMarks, stop: Option<Stop>, spec: &Spec, agenda: &Agenda) -> Self {
        let &ProcessMarks { started_at, began, health, is_being_resized } = marks;
        let (health, probes) = match (health, &spec.post_start) {
            (HealthMarks::PostStart { sleeps_until }, Some(handler)) => {
                (Health::PostStart(Hook::resume(HookKind::PostStart, handler, sleeps_until, agenda)), vec![])
            }
            (HealthMarks::Startup(startup), _) => (Health::after_post_start(spec, began, agenda), vec![startup]),
            (HealthMarks::Started { liveness, readiness }, _) => {
                (Health::started(spec, began, agenda), vec![liveness, readiness])
            }
            (HealthMarks::Orphaned, _) => (Health::Orphaned, vec![]),
            (HealthMarks::Abandoned, _) => (Health::Abandoned, vec![]),
            (HealthMarks::PostStart { .. }, None) => (Health::after_post_start(spec, began, agenda), vec![]),
        };
        let mut process = Self { run, started_at, began, health, stop: None, is_being_resized };
        for (prober, marks) in process.health.probers().into_iter().zip(probes) {
            prober.into_iter().for_each(|prober| prober.recall(marks));
        }
        stop.into_iter().for_each(|stop| process.set_stop(stop));
        process
    }

    /// Goes on with a run that began at `started_at`, from where its last status had it, if any status told of it.
    pub(super) fn infer(
        run: Run,
        started_at: Timestamp,
        shown: Option<&ContainerStatus>,
        spec: &Spec,
        agenda: &Agenda,
    ) -> Self {
        let began = Now { boot: agenda.now.boot_time_of(started_at), wall: started_at };
        let running = shown.and_then(|shown| Some((shown, shown.state.as_ref()?.running.as_ref()?)));
        let mut process = Self { began, started_at, ..Self::new(run, spec, agenda) };
        process.health = match running {
            Some((shown, _)) if shown.started == Some(true) => {
                let mut health = Health::started(spec, began, agenda);
                if let Health::Started { readiness: Some(prober), .. } = &mut health
                    && shown.ready
                {
                    prober.assume_passing();
                }
                health
            }
            None if spec.post_start.is_some() => process.health,
            _ => Health::after_post_start(spec, began, agenda),
        };
        process.started_at = running.and_then(|(_, state)| state.started_at.as_ref()).map_or(started_at, |time| time.0);
        process
    }

    /// Brings the run's resources into line with the spec's.
    pub(super) fn resize(&mut self, spec: &Spec, agenda: &mut Agenda) {
        if !self.is_resizing(spec) || self.stop.is_some() || matches!(self.health, Health::Orphaned) {
            return;
        }
        if spec.must_restart_from(&self.run.resources) {
            return self.begin_stop(Cause::Resized, agenda.after_grace(spec.grace), spec, agenda);
        }
        self.is_being_resized = true;
        agenda.want(Action::ResizeContainer { run: self.run.id.clone(), resources: spec.resources.clone() });
    }

    pub(super) fn resized(&mut self, resources: Arc<ResourceRequirements>) {
        (self.run.resources, self.is_being_resized) = (resources, false);
    }

    pub(super) fn is_resizing(&self, spec: &Spec) -> bool {
        self.is_being_resized || self.run.resources != spec.resources
    }

    pub(super) fn advance(&mut self, spec: &Spec, pod: Option<&PodStop>, agenda: &mut Agenda) {
        if let Health::Orphaned = self.health {
            return;
        }
        if let Some(pod) = pod
            && pod.is_due(agenda)
        {
            self.begin_stop(Cause::PodEnding, pod.deadline, spec, agenda);
        }
        let id = &self.run.id;
        if let Health::PostStart(hook) = &self.health
            && hook.advance(id, agenda)
        {
            self.health = Health::after_post_start(spec, self.began, agenda);
        }
        for prober in self.health.probers().into_iter().flatten() {
            prober.advance(id, agenda);
        }
        if let Some(stop) = &mut self.stop {
            stop.advance(id, pod, agenda);
        }
    }

    /// Does nothing to a run that is being stopped already.
    pub(super) fn begin_stop(&mut self, cause: Cause, deadline: Instant, spec: &Spec, agenda: &mut Agenda) {
        if self.stop.is_none() && !matches!(self.health, Health::Orphaned) {
            self.set_stop(Stop::begin(cause, deadline, spec, agenda));
        }
    }

    pub(super) fn set_stop(&mut self, stop: Stop) {
        match &mut self.health {
            Health::Started { liveness, .. } => *liveness = None,
            Health::Orphaned => {}
            unstarted => *unstarted = Health::Abandoned,
        }
        self.stop = Some(stop);
    }

    pub(super) fn orphan(&mut self) {
        self.health = Health::Orphaned;
    }

    pub(super) fn hook_finished(&mut self, kind: HookKind, outcome: Outcome, spec: &Spec, agenda: &mut Agenda) {
        let error = (!matches!(outcome, Outcome::Done)).then(|| outcome.into_error());
        if let Some(error) = &error {
            let event = Event::warning(&format!("Failed{kind:?}Hook"), format!("{kind:?}Hook failed: {error}"));
            agenda.record(event.about(&spec.name));
        }
        match (kind, &self.health, error) {
            (HookKind::PreStop, ..) => self.stop.iter_mut().for_each(Stop::pre_stop_finished),
            (_, Health::PostStart(_), None) => self.health = Health::after_post_start(spec, self.began, agenda),
            (_, Health::PostStart(_), Some(error)) => {
                self.begin_stop(Cause::FailedPostStart(error), agenda.after_grace(spec.grace), spec, agenda);
            }
            _ => {}
        }
    }

    pub(super) fn probe_finished(&mut self, kind: ProbeKind, outcome: Outcome, spec: &Spec, agenda: &mut Agenda) {
        let Some(prober) = self.health.probers().into_iter().flatten().find(|each| each.kind == kind) else { return };
        prober.finished(outcome, &spec.name, agenda);
        match (kind, prober.verdict()) {
            (ProbeKind::Startup, Some(Verdict::Passing)) => self.health = Health::started(spec, self.began, agenda),
            (ProbeKind::Startup | ProbeKind::Liveness, Some(Verdict::Failing)) => {
                let deadline = agenda.after_grace(prober.grace().unwrap_or(spec.grace));
                self.begin_stop(Cause::FailedProbe(kind), deadline, spec, agenda);
            }
            _ => {}
        }
    }

    /// Whether the containers after this one may start.
    pub(super) fn clears_the_way(&self, spec: &Spec, agenda: &mut Agenda) -> bool {
        match spec.role {
            Role::Init => false,
            Role::App | Role::Ephemeral => !self.is_in_post_start(),
            Role::Sidecar => {
                let has_shown_it_is_up = spec.startup.is_some() || spec.post_start.is_some();
                self.has_started()
                    && self.stop.is_none()
                    && (has_shown_it_is_up || agenda.reached(self.began.boot + agenda.settings.sidecar_head_start))
            }
        }
    }

    /// Whether a probe brought about this exit. One that failed because the program had already ended did not.
    pub(super) fn was_unhealthy(&self, exit: &Exit, now: Now) -> bool {
        let Some(Stop { cause: Cause::FailedProbe(_), began: stopped, .. }) = self.stop else { return false };
        // The runtime tells only the wall time, and that clock may have been set: go by a reading that makes sense of it.
        let places = [now, stopped, self.began].into_iter().filter_map(|reading| reading.place(exit.finished_at));
        let mut likely = places.filter(|exited| *exited <= now.boot && stopped.boot.since(*exited) < LATEST_NEWS);
        likely.next().is_none_or(|exited| stopped.boot <= exited)
    }

    pub(crate) fn is_in_post_start(&self) -> bool {
        matches!(self.health, Health::PostStart(_))
    }

    pub(crate) fn has_started(&self) -> bool {
        matches!(self.health, Health::Started { .. })
    }

    pub(crate) fn is_ready(&self) -> bool {
        let Health::Started { readiness, .. } = &self.health else { return false };
        readiness.as_ref().is_none_or(|prober| prober.verdict() == Some(Verdict::Passing))
    }

    pub(super) fn wait(&self, pod: Option<&PodStop>) -> Option<Wait> {
        let stopping = || self.stop.as_ref().and_then(Stop::wait).or_else(|| pod?.wait());
        match &self.health {
            Health::Orphaned => Some(Reason::Killed.into()),
            _ if self.stop.is_some() || pod.is_some() => stopping(),
            Health::PostStart(hook) => Some(hook.wait()),
            Health::Startup(prober) => Some(prober.wait()),
            Health::Started { readiness: Some(prober), .. } if !self.is_ready() => Some(prober.wait()),
            Health::Started { .. } | Health::Abandoned => None,
        }
    }
}

impl Health {
    fn after_post_start(spec: &Spec, began: Now, agenda: &Agenda) -> Self {
        match &spec.startup {
            Some(probe) => Self::Startup(Prober::new(ProbeKind::Startup, probe, began.boot, agenda)),
            None => Self::started(spec, began, agenda),
        }
    }

    fn started(spec: &Spec, began: Now, agenda: &Agenda) -> Self {
        Self::Started {
            liveness: spec.liveness.as_ref().map(|probe| Prober::new(ProbeKind::Liveness, probe, began.boot, agenda)),
            readiness: spec
                .readiness
                .as_ref()
                .map(|probe| Prober::new(ProbeKind::Readiness, probe, began.boot, agenda)),
        }
    }

    fn probers(&mut self) -> [Option<&mut Prober>; 2] {
        match self {
            Self::Startup(prober) => [Some(prober), None],
            Self::Started { liveness, readiness } => [liveness.as_mut(), readiness.as_mut()],
            Self::PostStart(_) | Self::Abandoned | Self::Orphaned => [None, None],
        }
    }
}
