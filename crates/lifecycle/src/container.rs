//! One container of the spec, through all its runs: launch, run, and whether to restart.

mod history;
mod hook;
mod infer;
mod launch;
mod probe;
mod process;
mod recall;
mod setback;
pub(crate) mod spec;
mod stop;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerUser, ResourceRequirements};

pub(crate) use self::launch::Clearance;
use self::launch::{Launch, Launched};
use self::process::Process;
pub(crate) use self::recall::ContainerMarks;
use self::spec::{Role, Spec};
pub(crate) use self::stop::{Cause, PodStop};
use crate::agenda::Agenda;
use crate::{Action, Event, Exit, Image, Instant, Now, Outcome, Reason, RunId, Wait};

#[derive(Debug)]
pub(crate) struct Container {
    pub(crate) spec: Spec,
    /// The image for its next run.
    pub(crate) image_name: Arc<str>,
    pub(crate) state: State,
    /// Whether it has let the containers after it start. That holds for the rest of the sandbox's life.
    pub(crate) cleared_the_way: bool,
    /// Restarts since it last ran for long or got a new image.
    crashes: u32,
    /// The latest run to have ended, and the one before it until a newer one begins. Their logs can be read.
    pub(crate) last: Option<Ended>,
    pub(crate) before_last: Option<Ended>,
    /// Older runs, until they have been removed.
    obsolete: Vec<Run>,
}

#[derive(Debug)]
pub(crate) enum State {
    Launching(Box<Launch>),
    Running(Box<Process>),
    BackingOff {
        delay: Duration,
        until: Instant,
    },
    /// It will not run again in this sandbox.
    Done,
}

/// A container in the runtime.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) id: RunId,
    sandbox: Arc<str>,
    pub(crate) image_name: Arc<str>,
    pub(crate) image: Image,
    pub(crate) user: Option<ContainerUser>,
    /// What it was last known to have been given.
    pub(crate) resources: Arc<ResourceRequirements>,
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) run: Run,
    pub(crate) exit: Exit,
}

/// What a run's end means for the next.
enum Sequel {
    None,
    Restart,
    /// A restart with no back-off, now or from earlier crashes.
    FreshStart,
}

impl Container {
    pub(crate) fn new(spec: Spec, image_name: Arc<str>) -> Self {
        Self {
            spec,
            state: State::Launching(Box::new(Launch::new(image_name.clone(), 0))),
            image_name,
            cleared_the_way: false,
            crashes: 0,
            last: None,
            before_last: None,
            obsolete: Vec::new(),
        }
    }

    pub(crate) fn advance(&mut self, clearance: Clearance, pod_stop: Option<&PodStop>, agenda: &mut Agenda) {
        // Until its turn comes, a sidecar of a stopping pod is restarted like any other.
        let is_over = pod_stop.is_some_and(|stop| stop.is_due(agenda));
        match &self.state {
            State::BackingOff { .. } if is_over => self.state = State::Done,
            State::Launching(launch) if is_over && !launch.is_committed() => self.state = State::Done,
            State::BackingOff { until, .. } if agenda.reached(*until) => self.relaunch(),
            _ => {}
        }
        let spec = &self.spec;
        match &mut self.state {
            State::Launching(launch) => launch.advance(if is_over { Clearance::Hold } else { clearance }, spec, agenda),
            State::Running(process) => {
                if pod_stop.is_none() && spec.role != Role::Init && process.run.image_name != self.image_name {
                    process.begin_stop(Cause::NewImage, agenda.after_grace(spec.grace), spec, agenda);
                }
                if pod_stop.is_none() {
                    process.resize(spec, agenda);
                }
                process.advance(spec, pod_stop, agenda);
                self.cleared_the_way = self.cleared_the_way || process.clears_the_way(spec, agenda);
            }
            State::BackingOff { .. } | State::Done => {}
        }
        for run in &self.obsolete {
            agenda.want(Action::RemoveContainer(run.id.clone()));
        }
    }

    /// Takes the outcome of one of its actions. Of a kill, a resize or a removal it hears only the success.
    pub(crate) fn finished(&mut self, action: &Action, outcome: Outcome, agenda: &mut Agenda) {
        if let Action::RemoveContainer(removed) = action {
            self.obsolete.retain(|run| run.id != *removed);
        }
        match (&mut self.state, action) {
            (State::Launching(launch), _) => {
                let launched = launch.finished(action, outcome, &self.spec, agenda);
                self.cleared_the_way |= self.spec.role == Role::App && launch.is_backing_off();
                self.launched(launched, agenda);
            }
            (State::Running(process), Action::RunHook { run, kind, .. }) if *run == process.run.id => {
                process.hook_finished(*kind, outcome, &self.spec, agenda);
            }
            (State::Running(process), Action::Probe { run, kind, .. }) if *run == process.run.id => {
                process.probe_finished(*kind, outcome, &self.spec, agenda);
            }
            (State::Running(process), Action::ResizeContainer { run, resources }) if *run == process.run.id => {
                process.resized(resources.clone());
            }
            _ => {}
        }
    }

    /// Takes the exit of the run that [`Self::live_run`] names.
    pub(crate) fn exited(&mut self, mut exit: Exit, agenda: &mut Agenda) {
        match &mut self.state {
            State::Launching(launch) => {
                let launched = launch.exited(exit);
                self.launched(launched, agenda);
            }
            State::Running(process) => {
                exit.started_at.get_or_insert(process.started_at);
                if agenda.now.boot.since(process.began.boot) >= agenda.settings.stable_after {
                    self.crashes = 0;
                }
                let run = process.run.clone();
                self.end(Ended { run, exit }, agenda);
            }
            State::BackingOff { .. } | State::Done => {}
        }
    }

    pub(crate) fn set_image(&mut self, image_name: &str) {
        if *self.image_name == *image_name {
            return;
        }
        self.image_name = image_name.into();
        self.crashes = 0;
        match &mut self.state {
            State::Launching(launch) => launch.set_image(self.image_name.clone()),
            State::BackingOff { .. } => self.relaunch(),
            State::Running(_) | State::Done => {}
        }
    }

    pub(crate) fn retry_now(&mut self) {
        if let State::Launching(launch) = &mut self.state {
            launch.retry_now();
        }
    }

    /// The pod has begun to stop. Every preStop hook starts now; a sidecar without one is left alone until its turn.
    pub(crate) fn pod_is_ending(&mut self, deadline: Instant, agenda: &mut Agenda) {
        if let State::Running(process) = &mut self.state
            && (self.spec.role != Role::Sidecar || self.spec.pre_stop.is_some())
        {
            process.begin_stop(Cause::PodEnding, deadline, &self.spec, agenda);
        }
    }

    pub(crate) fn sandbox_is_dead(&mut self) {
        if let State::Running(process) = &mut self.state {
            process.orphan();
        }
    }

    /// Starts over for a new sandbox, unless it is an app or an ephemeral container that is done for good.
    pub(crate) fn renew(&mut self) {
        match self.state {
            State::Done if !self.spec.role.precedes_apps() => return,
            State::Launching(_) => self.retry_now(),
            _ => self.relaunch(),
        }
        self.cleared_the_way = false;
        self.crashes = 0;
    }

    fn launched(&mut self, launched: Option<Launched>, agenda: &mut Agenda) {
        let Some(launched) = launched else { return };
        self.retire_oldest();
        match launched {
            Launched::Running(run) => self.state = State::Running(Box::new(Process::new(run, &self.spec, agenda))),
            Launched::Ended(run, exit) => self.end(Ended { run, exit }, agenda),
        }
    }

    fn end(&mut self, ended: Ended, agenda: &mut Agenda) {
        let sequel = self.sequel(&ended, agenda.now);
        self.cleared_the_way |= self.is_cleared_by(&ended.exit);
        self.before_last = self.last.replace(ended);
        match sequel {
            Sequel::None => self.state = State::Done,
            Sequel::Restart => self.restart(agenda),
            Sequel::FreshStart => self.relaunch(),
        }
    }

    fn is_cleared_by(&self, exit: &Exit) -> bool {
        match self.spec.role {
            Role::Init => exit.code == 0,
            Role::Sidecar => false,
            Role::App | Role::Ephemeral => true,
        }
    }

    fn sequel(&self, Ended { run, exit }: &Ended, now: Now) -> Sequel {
        let process = self.process();
        let stop = process.and_then(|process| process.stop.as_ref());
        let has_new_image = run.image_name != self.image_name;
        match stop.map(|stop| (&stop.cause, stop.has_signalled())) {
            Some((Cause::PodEnding, signalled)) if signalled || self.spec.role != Role::Sidecar => return Sequel::None,
            Some((Cause::NewImage | Cause::Resized, _)) => return Sequel::FreshStart,
            _ if has_new_image && self.spec.role != Role::Init => return Sequel::FreshStart,
            _ => {}
        }
        let failed = exit.code != 0 || process.is_some_and(|process| process.was_unhealthy(exit, now));
        if self.spec.restart.follows(failed) { Sequel::Restart } else { Sequel::None }
    }

    fn restart(&mut self, agenda: &mut Agenda) {
        let delay = agenda.settings.crash_backoff.after(self.crashes);
        self.crashes = self.crashes.saturating_add(1);
        if delay.is_zero() {
            return self.relaunch();
        }
        let Spec { name, pod, .. } = &self.spec;
        let message = format!("Back-off restarting failed container {name} in pod {pod}");
        agenda.record(Event::warning("BackOff", message).about(name));
        self.state = State::BackingOff { delay, until: agenda.after(delay) };
    }

    fn relaunch(&mut self) {
        self.state = State::Launching(Box::new(Launch::new(self.image_name.clone(), self.next_attempt())));
    }

    fn next_attempt(&self) -> u32 {
        self.last.as_ref().map_or(0, |last| last.run.id.attempt.saturating_add(1))
    }

    /// Makes room for a newer run.
    fn retire_oldest(&mut self) {
        self.obsolete.extend(self.before_last.take().map(|oldest| oldest.run));
    }

    pub(crate) fn process(&self) -> Option<&Process> {
        if let State::Running(process) = &self.state { Some(process) } else { None }
    }

    /// The run whose program is, or may be, running.
    pub(crate) fn live_run(&self) -> Option<&Run> {
        match &self.state {
            State::Launching(launch) => launch.live_run(),
            State::Running(process) => Some(&process.run),
            State::BackingOff { .. } | State::Done => None,
        }
    }

    /// Whether a create or a start is in flight.
    pub(crate) fn is_calling(&self) -> bool {
        matches!(&self.state, State::Launching(launch) if launch.is_calling())
    }

    /// Whether it has, or is about to have, a run with other resources than those allocated.
    pub(crate) fn is_resizing(&self) -> bool {
        match &self.state {
            State::Launching(launch) => launch.resources().is_some_and(|made| *made != self.spec.resources),
            State::Running(process) => process.is_resizing(&self.spec),
            State::BackingOff { .. } | State::Done => false,
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        matches!(self.state, State::Done)
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.is_done() && self.last.as_ref().is_some_and(|last| last.exit.code == 0)
    }

    pub(crate) fn has_obsolete_runs(&self) -> bool {
        !self.obsolete.is_empty()
    }

    /// Whether removing this sandbox would take a run that is kept for its log.
    pub(crate) fn keeps_a_run_in(&self, sandbox: &str) -> bool {
        self.last.iter().chain(&self.before_last).any(|ended| *ended.run.sandbox == *sandbox)
    }

    /// `held_back` tells what keeps the pod from clearing a launch.
    pub(crate) fn wait(&self, pod_stop: Option<&PodStop>, held_back: impl FnOnce() -> Option<Wait>) -> Option<Wait> {
        match &self.state {
            State::Launching(launch) => launch.wait().or_else(held_back),
            State::Running(process) => process.wait(pod_stop),
            State::BackingOff { delay, until } => Some(Reason::CrashBackoff(*delay).until(*until)),
            State::Done => None,
        }
    }
}
