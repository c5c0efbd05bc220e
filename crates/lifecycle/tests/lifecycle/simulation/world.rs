//! A runtime that is slow, fails, loses, reorders and repeats its news.

mod outage;
mod people;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus, ResourceRequirements};
use k8s_openapi::jiff::SignedDuration;
use minke_lifecycle::{
    Action, Ending, FoundRun, FoundSandbox, FoundState, Input, Instant, Outcome, Plan, ProbeResult, RunId, Ticket,
};

pub(super) use self::outage::{Aftermath, Outage};
use super::chance::Chance;
use super::clock::Clock;
use super::oracle::Objection;
use crate::notation;

/// How long a lost event stays lost: until the node lists all that the runtime has.
const RELIST: Duration = Duration::from_secs(10);

pub(super) struct World {
    pub(super) clock: Clock,
    pub(super) has_lost_an_event: bool,
    chance: Chance,
    /// The odds, in percent, that a call fails.
    flakiness: u32,
    now: Instant,
    /// What is to come, by time and then in the order in which it was scheduled.
    future: BTreeMap<(Instant, u64), Happening>,
    serial: u64,
    cancelled: BTreeSet<Ticket>,
    /// The calls whose answer the node waits for.
    unanswered: BTreeMap<Ticket, Action>,
    seen_to_start: BTreeSet<Arc<str>>,
    /// By name, what the spec had for a container when its create was last asked for.
    made_with: BTreeMap<Arc<str>, ResourceRequirements>,
    news: Vec<Input>,
    pod: Arc<Pod>,
    /// The earliest deadline and the shortest grace period of any delete.
    deletion: Option<(Instant, Duration)>,
    has_files: bool,
    has_mounts: bool,
    sandboxes: BTreeMap<Arc<str>, FoundSandbox>,
    containers: BTreeMap<Arc<str>, Container>,
    /// What the node did that no runtime would put up with.
    grievance: Option<Objection>,
}

enum Happening {
    Effect(Ticket, Action),
    Exit(Arc<str>, i32),
    Arrival(Input),
    End(Ending),
    Edit,
    SandboxDeath,
    Relist,
}

struct Container {
    found: FoundRun,
    resources: ResourceRequirements,
    /// The odds, in percent, that a probe fails.
    sickness: u32,
}

impl World {
    pub(super) fn new(pod: Arc<Pod>, mut chance: Chance, clock_step: SignedDuration) -> Self {
        let mut world = Self {
            clock: Clock::default(),
            has_lost_an_event: false,
            flakiness: chance.pick(&[0, 0, 3, 15]),
            chance,
            now: Instant::default(),
            future: BTreeMap::new(),
            serial: 0,
            cancelled: BTreeSet::new(),
            unanswered: BTreeMap::new(),
            seen_to_start: BTreeSet::new(),
            made_with: BTreeMap::new(),
            news: Vec::new(),
            pod,
            deletion: None,
            has_files: false,
            has_mounts: false,
            sandboxes: BTreeMap::new(),
            containers: BTreeMap::new(),
            grievance: None,
        };
        world.schedule_disturbances(clock_step);
        world
    }

    /// Runs until there is news or the deadline comes.
    pub(super) fn next(&mut self, deadline: Option<Instant>) -> Result<(Instant, Vec<Input>), Objection> {
        while let Some(entry) = self.future.first_entry() {
            let moment = entry.key().0;
            let goes_on = match self.news.is_empty() {
                true => deadline.is_none_or(|deadline| moment <= deadline),
                false => moment == self.now && self.chance.percent(70),
            };
            if !goes_on {
                break;
            }
            self.now = moment;
            let happening = entry.remove();
            self.happen(happening);
        }
        if self.news.is_empty() {
            self.now = deadline.ok_or("the pod is stuck: nothing is in flight and no timer is set")?;
        }
        for input in &self.news {
            if let Input::Finished(ticket, outcome) = input
                && let (Some(Action::StartContainer(run)), Outcome::Started { .. }) =
                    (self.unanswered.remove(ticket), outcome)
            {
                self.seen_to_start.insert(run.id);
            }
        }
        self.grievance.take().map_or(Ok((self.now, mem::take(&mut self.news))), Err)
    }

    pub(super) fn carry_out(&mut self, plan: Plan) {
        self.unanswered.retain(|ticket, _| !plan.cancel.contains(ticket));
        self.unanswered.extend(plan.start.iter().cloned());
        self.cancelled.extend(plan.cancel);
        for (ticket, action) in plan.start {
            let (odds_of_hanging, extra) = match action {
                Action::RunHook { .. } => (20, self.chance.millis(&[0, 100, 1000, 4000])),
                Action::PullImage { .. } => (10, self.chance.millis(&[5, 300, 2000])),
                Action::MountVolumes | Action::Probe { .. } => (2, Duration::ZERO),
                Action::ResizeContainer { .. } => (0, self.chance.millis(&[0, 1000])),
                _ => (0, Duration::ZERO),
            };
            if let Action::CreateContainer { container, .. } = &action {
                self.made_with.insert(container.clone(), self.resources_of(container));
            }
            self.has_files = true;
            self.has_mounts |= action == Action::MountVolumes;
            if !self.chance.percent(odds_of_hanging) {
                let delay = self.chance.latency() + extra;
                self.schedule(delay, Happening::Effect(ticket, action));
            }
        }
    }

    /// Of a pod that is not ending: unless a resize is said to be under way, what runs has the spec's resources.
    pub(super) fn check_sizes(&self, status: &PodStatus) -> Result<(), Objection> {
        // One whose start was said to have failed is being killed.
        let is_kept = |run: &RunId| self.seen_to_start.contains(&run.id) || shows_running(status, run);
        let mut running = self.containers.values().filter(|each| each.is_running() && is_kept(&each.found.id));
        match running.find(|each| each.resources != self.resources_of(&each.found.id.container)) {
            Some(misfit) if notation::condition(status, "PodResizeInProgress").is_none() => {
                Err(format!("{} has the wrong resources, and is not being resized", misfit.found.id.id))
            }
            _ => Ok(()),
        }
    }

    fn resources_of(&self, name: &str) -> ResourceRequirements {
        let spec = self.pod.spec.as_ref().unwrap();
        let container = spec.init_containers.iter().flatten().chain(&spec.containers).find(|each| each.name == name);
        container.unwrap().resources.clone().unwrap_or_default()
    }

    pub(super) fn check_nothing_is_left(&self) -> Result<(), Objection> {
        let flagged = [(self.has_files, "files"), (self.has_mounts, "mounts")];
        let flagged = flagged.into_iter().filter_map(|(left, what)| left.then_some(what));
        let left: Vec<_> = self.sandboxes.keys().chain(self.containers.keys()).map(|id| &**id).chain(flagged).collect();
        if left.is_empty() { Ok(()) } else { Err(format!("the pod left {left:?} behind")) }
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Arrival(input) => self.news.push(input),
            Happening::Exit(id, code) => self.exit(id, code),
            Happening::End(ending) => self.end(ending),
            Happening::Edit => self.edit(),
            Happening::Relist => self.news.extend(self.ends()),
            Happening::SandboxDeath => self.kill_sandbox(),
            Happening::Effect(ticket, _) if self.cancelled.contains(&ticket) => {
                self.report(Input::Finished(ticket, Outcome::Failed("cancelled".into())));
            }
            Happening::Effect(ticket, action) => {
                let outcome = match self.chance.percent(self.flakiness) {
                    true => self.fail(&action),
                    false => self.perform(&action),
                };
                self.report(Input::Finished(ticket, outcome));
            }
        }
    }

    fn fail(&mut self, action: &Action) -> Outcome {
        let unusual = self.chance.percent(30);
        match action {
            Action::FindImage { .. } if unusual => return Outcome::InvalidImageName("bad name".into()),
            Action::CreateContainer { .. } if unusual => return Outcome::ConfigError("no such secret".into()),
            // The call times out, but has done its work.
            Action::StartContainer(_) | Action::Kill(_) | Action::StopSandbox { .. } if unusual => {
                drop(self.perform(action))
            }
            _ => {}
        }
        Outcome::Failed("failed".into())
    }

    fn perform(&mut self, action: &Action) -> Outcome {
        match action {
            Action::StartSandbox { attempt } => return self.start_sandbox(*attempt),
            Action::FindImage { .. } if self.chance.percent(15) => return Outcome::ImageAbsent,
            Action::PullImage { .. } | Action::RunHook { .. } if self.chance.percent(20) => return self.fail(action),
            Action::FindImage { image, .. } | Action::PullImage { image, .. } => return notation::image(image),
            Action::CreateContainer { container, attempt, sandbox, image_name, image } => {
                let id = RunId { container: container.clone(), attempt: *attempt, id: self.new_id(container) };
                let (sandbox, image_name, image) = (sandbox.clone(), image_name.clone(), image.clone());
                return self.create(FoundRun {
                    id,
                    sandbox,
                    image_name,
                    image,
                    user: None,
                    state: FoundState::Created,
                });
            }
            Action::StartContainer(run) => return self.start(&run.id),
            Action::Probe { run, .. } => {
                let running = self.containers.get(&run.id).filter(|container| container.is_running());
                let fails = self.chance.percent(running.map_or(100, |container| container.sickness));
                return Outcome::Probed(if fails { ProbeResult::Failure("sick".into()) } else { ProbeResult::Success });
            }
            Action::Signal(run) if self.chance.percent(75) => {
                let (delay, code) = (self.chance.millis(&[0, 5, 1000, 2000, 6000]), self.chance.pick(&[0, 0, 143]));
                self.schedule(delay, Happening::Exit(run.id.clone(), code));
            }
            Action::Kill(run) => self.exit(run.id.clone(), 137),
            Action::RemoveContainer(run) => drop(self.containers.remove(&run.id)),
            Action::StopSandbox { id } => self.end_sandbox(id),
            Action::RemoveSandbox { id } => {
                self.sandboxes.remove(id);
                self.containers.retain(|_, container| container.found.sandbox != *id);
            }
            Action::ReleaseVolumes => self.has_mounts = false,
            Action::RemoveFiles => self.has_files = false,
            Action::MountVolumes | Action::RunHook { .. } | Action::Signal(_) => {}
            Action::ResizeContainer { run, resources } => {
                self.containers.entry(run.id.clone()).and_modify(|it| it.resources = resources.as_ref().clone());
            }
            Action::ResizePod { .. } => {}
        }
        Outcome::Done
    }

    fn start_sandbox(&mut self, attempt: u32) -> Outcome {
        if self.sandboxes.values().any(|other| other.is_ready || other.attempt >= attempt) {
            self.grievance = Some(format!("sandbox {attempt} was started beside one that works, or is no older"));
        }
        let (id, ips) = (self.new_id("sandbox"), vec![[10, 0, 0, attempt as u8].into()]);
        let created_at = self.clock.wall(self.now);
        let sandbox = FoundSandbox { id: id.clone(), attempt, created_at, is_ready: true, ips: ips.clone() };
        self.sandboxes.insert(id.clone(), sandbox);
        if self.chance.percent(2) {
            self.kill_sandbox();
        }
        Outcome::SandboxStarted { id, ips }
    }

    fn create(&mut self, found: FoundRun) -> Outcome {
        let RunId { container, attempt, id } = found.id.clone();
        let is_running =
            self.containers.values().any(|other| other.found.id.container == container && other.is_running());
        if is_running || self.run_named(&container, attempt).is_some() {
            self.grievance = Some(format!("{container} was created while it ran, or under a name that is taken"));
        }
        let sickness = self.chance.pick(&[0, 0, 30, 100]);
        self.containers
            .insert(id.clone(), Container { found, resources: self.made_with[&container].clone(), sickness });
        Outcome::Created { id }
    }

    fn run_named(&self, container: &str, attempt: u32) -> Option<&FoundRun> {
        let mut runs = self.containers.values().map(|each| &each.found);
        runs.find(|run| *run.id.container == *container && run.id.attempt == attempt)
    }

    fn start(&mut self, id: &Arc<str>) -> Outcome {
        let run = &mut self.containers.get_mut(id).unwrap().found;
        if !self.sandboxes[&run.sandbox].is_ready {
            return Outcome::Failed("the sandbox is dead".into());
        }
        run.state = FoundState::Running { since: self.clock.wall(self.now) };
        let is_init = id.starts_with("init");
        if self.chance.percent(if is_init { 95 } else { 45 }) {
            let lifetime = self.chance.millis(if is_init { &[0, 1, 5, 500] } else { &[0, 100, 1500, 5000, 12_000] });
            let code = self.chance.percent(if is_init { 20 } else { 50 });
            self.schedule(lifetime, Happening::Exit(id.clone(), code.into()));
        }
        Outcome::Started { user: None }
    }

    fn exit(&mut self, id: Arc<str>, code: i32) {
        self.end_run(&id, code).into_iter().for_each(|event| self.announce(event));
    }

    fn end_run(&mut self, id: &Arc<str>, code: i32) -> Option<Input> {
        let state = &mut self.containers.get_mut(id)?.found.state;
        let FoundState::Running { since } = *state else { return None };
        let exit = notation::exit(code, since, self.clock.wall(self.now));
        *state = FoundState::Exited(exit.clone());
        Some(Input::Exited { id: id.clone(), exit })
    }

    /// All that a listing of the runtime shows to have ended.
    fn ends(&self) -> Vec<Input> {
        let exits = self.containers.iter().filter_map(|(id, container)| match &container.found.state {
            FoundState::Exited(exit) => Some(Input::Exited { id: id.clone(), exit: exit.clone() }),
            _ => None,
        });
        let dead = self.sandboxes.values().filter(|sandbox| !sandbox.is_ready);
        exits.chain(dead.map(|sandbox| Input::SandboxDied { id: sandbox.id.clone() })).collect()
    }

    fn kill_sandbox(&mut self) {
        if let Some(id) = self.sandboxes.values().find_map(|sandbox| sandbox.is_ready.then(|| sandbox.id.clone())) {
            self.end_sandbox(&id);
            self.announce(Input::SandboxDied { id });
        }
    }

    /// Of the containers that go with a sandbox, some make no event.
    fn end_sandbox(&mut self, sandbox: &Arc<str>) {
        self.sandboxes.entry(sandbox.clone()).and_modify(|sandbox| sandbox.is_ready = false);
        let inside = self.containers.iter().filter(|(_, container)| container.found.sandbox == *sandbox);
        for id in inside.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            match self.chance.percent(50) {
                true => self.exit(id, 137),
                false => drop(self.end_run(&id, 137)),
            }
        }
    }

    /// Unlike an answer, an event can be lost.
    fn announce(&mut self, event: Input) {
        if self.chance.percent(3) {
            self.has_lost_an_event = true;
            return self.schedule(RELIST, Happening::Relist);
        }
        self.report(event);
    }

    /// Each message takes its own time, so they overtake each other. Some come twice.
    fn report(&mut self, input: Input) {
        if self.chance.percent(3) {
            let delay = self.chance.millis(&[0, 5, 3000]);
            self.schedule(delay, Happening::Arrival(input.clone()));
        }
        let delay = self.chance.latency();
        self.schedule(delay, Happening::Arrival(input));
    }

    fn schedule(&mut self, delay: Duration, happening: Happening) {
        self.serial += 1;
        self.future.insert((self.now + delay, self.serial), happening);
    }

    fn new_id(&mut self, name: &str) -> Arc<str> {
        self.serial += 1;
        format!("{name}/{}", self.serial).into()
    }
}

impl Container {
    fn is_running(&self) -> bool {
        matches!(self.found.state, FoundState::Running { .. })
    }
}

fn shows_running(status: &PodStatus, run: &RunId) -> bool {
    notation::statuses(status)
        .any(|each| *each.name == *run.container && notation::state(each.state.as_ref()) == "running")
}
