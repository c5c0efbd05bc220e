//! Getting one run going: its volumes' images and its own, then create, then start.
//!
//! A look-up or a pull is dropped the moment that it is not needed. A create or a start is let finish, and then undone.

use std::mem;
use std::sync::Arc;

use k8s_openapi::api::core::v1::ResourceRequirements;
use serde::{Deserialize, Serialize};

use super::Run;
use super::setback::{Kind, Setback};
use super::spec::{Pull, Spec};
use crate::agenda::Agenda;
use crate::time::spelled;
use crate::{Action, Event, Exit, FoundState, Image, Instant, Outcome, Reason, RunId, Wait};

#[derive(Debug)]
pub(crate) struct Launch {
    image_name: Arc<str>,
    pub(super) attempt: u32,
    step: Step,
    /// How many of its volumes' images it has.
    volume_images: usize,
    /// The next of those, while that is the image that it is after.
    volume_image: Option<Arc<str>>,
    /// The latest failure. It stays in the status while the next try is made.
    setback: Option<Setback>,
    failures: u32,
}

#[derive(Debug, Default)]
enum Step {
    #[default]
    Queued,
    FindingImage,
    Pulling {
        since: Instant,
    },
    HasImage(Image),
    Creating {
        sandbox: Arc<str>,
        image_name: Arc<str>,
        image: Image,
        resources: Arc<ResourceRequirements>,
    },
    Created(Run),
    /// A short program's exit can be reported before its start is.
    Starting {
        run: Run,
        exit: Option<Exit>,
    },
    /// A start that failed may only have timed out, so the container is killed before it is called ended.
    Aborting {
        run: Run,
        error: String,
    },
    /// The next try reuses this run's name in the runtime, so it waits for the removal.
    Discarding(RunId),
    BackingOff {
        since: Instant,
        until: Instant,
    },
}

/// How far the pod lets a launch go.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Clearance<'a> {
    Hold,
    FetchImage,
    Start { sandbox: &'a Arc<str> },
}

/// How a launch ends.
pub(super) enum Launched {
    Running(Run),
    Ended(Run, Exit),
}

/// They leave out the steps of a launch that goes well: the runtime shows how far it got, and an image is looked up again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LaunchMarks {
    setback: Option<Setback>,
    failures: u32,
    /// Since when, and until when.
    back_off: Option<(Instant, Instant)>,
    start_error: Option<String>,
    /// What it is being made with, if that is no longer what is allocated.
    old_resources: Option<ResourceRequirements>,
}

impl Launch {
    pub(super) fn new(image_name: Arc<str>, attempt: u32) -> Self {
        Self {
            image_name,
            attempt,
            step: Step::Queued,
            volume_images: 0,
            volume_image: None,
            setback: None,
            failures: 0,
        }
    }

    /// Goes on with a run that the runtime has, and that has not been started.
    pub(super) fn of_created(image_name: Arc<str>, run: Run) -> Self {
        let attempt = run.id.attempt;
        Self { step: Step::Created(run), ..Self::new(image_name, attempt) }
    }

    pub(super) fn marks(&self, spec: &Spec) -> LaunchMarks {
        LaunchMarks {
            setback: self.setback.clone(),
            failures: self.failures,
            back_off: if let Step::BackingOff { since, until } = self.step { Some((since, until)) } else { None },
            start_error: if let Step::Aborting { error, .. } = &self.step { Some(error.clone()) } else { None },
            old_resources: self.resources().filter(|made| **made != spec.resources).map(|made| made.as_ref().clone()),
        }
    }

    /// Goes on from the marks, and from what the runtime has of this attempt.
    pub(super) fn recall(&mut self, marks: LaunchMarks, found: Option<(Run, FoundState)>) -> Option<Launched> {
        self.failures = marks.failures;
        let Some((mut run, state)) = found else {
            self.setback = marks.setback;
            self.step = marks.back_off.map_or(Step::Queued, |(since, until)| Step::BackingOff { since, until });
            return None;
        };
        run.resources = marks.old_resources.map_or(run.resources, Arc::new);
        self.step = match (marks.start_error, state) {
            (Some(error), FoundState::Exited(exit)) => {
                self.step = Step::Aborting { run, error };
                return self.exited(exit);
            }
            (Some(error), _) => Step::Aborting { run, error },
            (None, FoundState::Created) => Step::Created(run),
            (None, FoundState::Running { .. }) => return Some(Launched::Running(run)),
            // A runtime may give up a start because its caller has gone, which is no failure of the container's.
            (None, FoundState::Exited(Exit { started_at: None, .. })) => Step::Discarding(run.id),
            (None, FoundState::Exited(exit)) => return Some(Launched::Ended(run, exit)),
        };
        None
    }

    pub(super) fn advance(&mut self, clearance: Clearance, spec: &Spec, agenda: &mut Agenda) {
        if let Step::BackingOff { since, until } = self.step {
            self.back_off(since, until, spec, agenda);
        }
        self.step = match (mem::take(&mut self.step), clearance) {
            (Step::Queued | Step::FindingImage | Step::Pulling { .. }, Clearance::Hold) => Step::Queued,
            (Step::Queued, _) => {
                self.volume_image = spec.volume_images.get(self.volume_images).map(|(name, _)| name.clone());
                if self.policy(spec) == Pull::Always { self.pull(spec, agenda) } else { Step::FindingImage }
            }
            (Step::HasImage(image), Clearance::Start { sandbox }) => {
                let (image_name, resources) = (self.image_name.clone(), spec.resources.clone());
                Step::Creating { sandbox: sandbox.clone(), image_name, image, resources }
            }
            (Step::Created(run), Clearance::Start { sandbox })
                if run.image_name == self.image_name && run.sandbox == *sandbox =>
            {
                Step::Starting { run, exit: None }
            }
            (Step::Created(run), _) => Step::Discarding(run.id),
            (step, _) => step,
        };
        if let Some(action) = self.action(spec) {
            agenda.want(action);
        }
    }

    fn action(&self, spec: &Spec) -> Option<Action> {
        let container = spec.name.clone();
        Some(match &self.step {
            Step::FindingImage => Action::FindImage { container, image: self.sought().clone() },
            Step::Pulling { .. } => Action::PullImage { container, image: self.sought().clone() },
            Step::Creating { sandbox, image_name, image, .. } => Action::CreateContainer {
                container,
                attempt: self.attempt,
                sandbox: sandbox.clone(),
                image_name: image_name.clone(),
                image: image.clone(),
            },
            Step::Starting { run, .. } => Action::StartContainer(run.id.clone()),
            Step::Aborting { run, .. } => Action::Kill(run.id.clone()),
            Step::Discarding(id) => Action::RemoveContainer(id.clone()),
            Step::Queued | Step::HasImage(_) | Step::Created(_) | Step::BackingOff { .. } => return None,
        })
    }

    /// Takes the outcome of an action, unless the launch has moved on since it asked.
    pub(super) fn finished(
        &mut self,
        action: &Action,
        outcome: Outcome,
        spec: &Spec,
        agenda: &mut Agenda,
    ) -> Option<Launched> {
        if self.action(spec).as_ref() != Some(action) {
            return None;
        }
        let name = &spec.name;
        self.step = match (mem::take(&mut self.step), outcome) {
            (Step::FindingImage, outcome) => self.looked_up(outcome, spec, agenda),
            (Step::Pulling { since }, outcome) => self.pulled(since, outcome, spec, agenda),

            (Step::Creating { sandbox, image_name, image, resources }, Outcome::Created { id }) => {
                agenda.record(Event::normal("Created", format!("Created container: {name}")).about(name));
                self.setback = None;
                let id = RunId { container: name.clone(), attempt: self.attempt, id };
                Step::Created(Run { id, sandbox, image_name, image, user: None, resources })
            }
            (Step::Creating { .. }, Outcome::ConfigError(error)) => self.fail(Kind::Config, error, spec, agenda),
            (Step::Creating { .. }, other) => self.fail(Kind::Create, other.into_error(), spec, agenda),

            (Step::Starting { run, exit }, Outcome::Started { user }) => {
                agenda.record(Event::normal("Started", format!("Started container {name}")).about(name));
                let run = Run { user, ..run };
                return Some(match exit {
                    Some(exit) => Launched::Ended(run, exit),
                    None => Launched::Running(run),
                });
            }
            (Step::Starting { run, .. }, Outcome::Undone) => Step::Discarding(run.id),
            (Step::Starting { run, exit }, other) => {
                let error = other.into_error();
                agenda.record(Event::warning("Failed", format!("Error: {error}")).about(name));
                self.step = Step::Aborting { run, error };
                return self.exited(exit?);
            }
            (Step::Aborting { run, error }, _) => {
                return Some(Launched::Ended(run, Exit::start_error(error, agenda.now.wall)));
            }
            _discarded => Step::Queued,
        };
        None
    }

    /// Takes the exit of the run that [`Self::live_run`] names.
    pub(super) fn exited(&mut self, exit: Exit) -> Option<Launched> {
        self.step = match mem::take(&mut self.step) {
            Step::Starting { run, exit: first } => Step::Starting { run, exit: first.or(Some(exit)) },
            Step::Aborting { run, .. } if exit.started_at.is_some() => return Some(Launched::Ended(run, exit)),
            Step::Aborting { run, error } => {
                return Some(Launched::Ended(run, Exit::start_error(error, exit.finished_at)));
            }
            step => step,
        };
        None
    }

    pub(super) fn set_image(&mut self, image_name: Arc<str>) {
        let step = if self.is_committed() { mem::take(&mut self.step) } else { Step::Queued };
        *self = Self { step, ..Self::new(image_name, self.attempt) };
    }

    pub(super) fn retry_now(&mut self) {
        if let Step::BackingOff { .. } = self.step {
            self.step = Step::Queued;
        }
    }

    fn sought(&self) -> &Arc<str> {
        self.volume_image.as_ref().unwrap_or(&self.image_name)
    }

    fn policy(&self, spec: &Spec) -> Pull {
        spec.volume_images.get(self.volume_images).map_or(spec.pull, |(_, policy)| *policy)
    }

    fn looked_up(&mut self, outcome: Outcome, spec: &Spec, agenda: &mut Agenda) -> Step {
        match outcome {
            Outcome::Image(image) => {
                let message = format!("Container image {:?} already present on machine", self.sought());
                self.got(image, message, spec, agenda)
            }
            Outcome::ImageAbsent if self.policy(spec) == Pull::Never => {
                self.fail(Kind::NeverPull, String::new(), spec, agenda)
            }
            Outcome::ImageAbsent => self.pull(spec, agenda),
            Outcome::InvalidImageName(error) => self.fail(Kind::InvalidImageName, error, spec, agenda),
            other => self.fail(Kind::Inspect, other.into_error(), spec, agenda),
        }
    }

    fn pull(&self, spec: &Spec, agenda: &mut Agenda) -> Step {
        agenda.record(Event::normal("Pulling", format!("Pulling image {:?}", self.sought())).about(&spec.name));
        Step::Pulling { since: agenda.now.boot }
    }

    fn pulled(&mut self, since: Instant, outcome: Outcome, spec: &Spec, agenda: &mut Agenda) -> Step {
        match outcome {
            Outcome::Image(image) => {
                let (name, took, size) = (self.sought(), spelled(agenda.now.boot.since(since)), image.size);
                let message = format!(
                    "Successfully pulled image {name:?} in {took} ({took} including waiting). Image size: {size} bytes."
                );
                self.got(image, message, spec, agenda)
            }
            Outcome::InvalidImageName(error) => self.fail(Kind::InvalidImageName, error, spec, agenda),
            other => self.fail(Kind::Pull, other.into_error(), spec, agenda),
        }
    }

    fn got(&mut self, image: Image, message: String, spec: &Spec, agenda: &mut Agenda) -> Step {
        agenda.record(Event::normal("Pulled", message).about(&spec.name));
        let volume_image = self.volume_image.take();
        let is_over = |it: &mut Setback| {
            !matches!(it.kind, Kind::Config | Kind::Create) && it.volume_image.as_deref() == volume_image.as_deref()
        };
        if self.setback.take_if(is_over).is_some() {
            self.failures = 0;
        }
        self.volume_images = if volume_image.is_some() { self.volume_images + 1 } else { 0 };
        if volume_image.is_some() { Step::Queued } else { Step::HasImage(image) }
    }

    fn fail(&mut self, kind: Kind, error: String, spec: &Spec, agenda: &mut Agenda) -> Step {
        self.failures = self.failures.saturating_add(1);
        let volume_image = self.volume_image.as_deref().map(String::from);
        let setback = self.setback.insert(Setback { kind, error, volume_image });
        agenda.record(setback.event(&self.image_name).about(&spec.name));
        let until = agenda.after(setback.backoff(self.failures, &agenda.settings));
        Step::BackingOff { since: agenda.now.boot, until }
    }

    fn back_off(&mut self, since: Instant, until: Instant, spec: &Spec, agenda: &mut Agenda) {
        if let Some(setback) = &mut self.setback
            && setback.kind == Kind::Pull
            && agenda.reached(since + agenda.settings.pull_error_shown)
        {
            setback.kind = Kind::PullBackoff;
            agenda.record(setback.event(&self.image_name).about(&spec.name));
        }
        if agenda.reached(until) {
            self.step = Step::Queued;
        }
    }

    /// Whether the runtime has, or may be about to have, a container for this launch.
    pub(super) fn is_committed(&self) -> bool {
        self.is_calling() || matches!(self.step, Step::Created(_) | Step::Aborting { .. } | Step::Discarding(_))
    }

    /// Whether a create or a start is in flight.
    pub(super) fn is_calling(&self) -> bool {
        matches!(self.step, Step::Creating { .. } | Step::Starting { .. })
    }

    /// The run, from the moment that its program may be running.
    pub(super) fn live_run(&self) -> Option<&Run> {
        match &self.step {
            Step::Starting { run, .. } | Step::Aborting { run, .. } => Some(run),
            _ => None,
        }
    }

    /// What the container is being made with.
    pub(super) fn resources(&self) -> Option<&Arc<ResourceRequirements>> {
        match &self.step {
            Step::Creating { resources, .. } => Some(resources),
            Step::Created(run) | Step::Starting { run, .. } => Some(&run.resources),
            _ => None,
        }
    }

    /// What has gone wrong, as the reason and the message for the status.
    pub(crate) fn trouble(&self) -> Option<(&'static str, String)> {
        match &self.step {
            Step::Aborting { error, .. } => Some(("RunContainerError", error.clone())),
            _ => Some(self.setback.as_ref()?.describe(&self.image_name)),
        }
    }

    pub(super) fn is_backing_off(&self) -> bool {
        matches!(self.step, Step::BackingOff { .. })
    }

    /// `None` when it is the pod that holds the launch back.
    pub(super) fn wait(&self) -> Option<Wait> {
        let trouble = || self.trouble().map(|(reason, message)| Reason::Setback { reason, message });
        Some(match &self.step {
            Step::Queued | Step::HasImage(_) => return None,
            Step::FindingImage => Reason::FindingImage(self.sought().clone()).into(),
            Step::Pulling { .. } => Reason::Pulling(self.sought().clone()).into(),
            Step::Creating { .. } | Step::Created(_) | Step::Starting { .. } => Reason::Starting.into(),
            Step::Discarding(_) => Reason::Killed.into(),
            Step::Aborting { .. } => trouble()?.into(),
            Step::BackingOff { until, .. } => {
                let will_retry = self.setback.as_ref()?.kind != Kind::InvalidImageName;
                Wait { reason: trouble()?, until: will_retry.then_some(*until) }
            }
        })
    }
}
