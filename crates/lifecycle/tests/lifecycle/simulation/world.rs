//! A node that is slow, fails, reorders and repeats itself, and people who edit and delete the pod.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodCondition};
use minke_lifecycle::{Action, Ending, Input, Instant, Outcome, Plan, ProbeResult, Ticket};

use super::chance::Chance;
use crate::notation;

pub(super) struct World {
    chance: Chance,
    /// The odds, in percent, that a call fails.
    flakiness: u32,
    now: Instant,
    /// What is to come, by time and then in the order in which it was scheduled.
    future: BTreeMap<(Instant, u64), Happening>,
    serial: u64,
    cancelled: BTreeSet<Ticket>,
    news: Vec<Input>,
    pod: Arc<Pod>,
    has_files: bool,
    has_mounts: bool,
    /// Whether each sandbox works.
    sandboxes: BTreeMap<Arc<str>, bool>,
    containers: BTreeMap<Arc<str>, Container>,
}

enum Happening {
    Effect(Ticket, Action),
    Exit(Arc<str>, i32),
    Arrival(Input),
    Edit,
    SandboxDeath,
}

struct Container {
    sandbox: Arc<str>,
    running_since: Option<Instant>,
    /// The odds, in percent, that a probe fails.
    sickness: u32,
}

impl World {
    pub(super) fn new(pod: Arc<Pod>, mut chance: Chance) -> Self {
        let mut world = Self {
            flakiness: chance.pick(&[0, 0, 3, 15]),
            chance,
            now: Instant::default(),
            future: BTreeMap::new(),
            serial: 0,
            cancelled: BTreeSet::new(),
            news: Vec::new(),
            pod,
            has_files: false,
            has_mounts: false,
            sandboxes: BTreeMap::new(),
            containers: BTreeMap::new(),
        };
        world.schedule_disturbances();
        world
    }

    /// Every history ends in a delete, so that it must settle.
    fn schedule_disturbances(&mut self) {
        let span = self.chance.millis(&[20, 1000, 5000, 15_000, 15_000, 40_000]);
        let deleted = self.chance.up_to(span);
        let delete = self.chance.delete();
        self.schedule(deleted, Happening::Arrival(Input::End(delete)));
        for _ in 0..self.chance.below(6) {
            let happening = match self.chance.below(10) {
                0..5 => Happening::Edit,
                5..7 => Happening::SandboxDeath,
                7 => Happening::Arrival(Input::ReferencesChanged),
                _ => Happening::Arrival(Input::End(self.chance.ending())),
            };
            let late = self.chance.percent(30);
            let delay = if late { deleted + self.chance.millis(&[0, 5, 1000]) } else { self.chance.up_to(deleted) };
            self.schedule(delay, happening);
        }
        if self.chance.percent(1) {
            self.news.push(Input::End(Ending::Reject { reason: "OutOfcpu".into(), message: "No room.".into() }));
        }
    }

    /// Runs until there is news or the deadline comes. `None` if neither ever will.
    pub(super) fn next(&mut self, deadline: Option<Instant>) -> Option<(Instant, Vec<Input>)> {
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
            self.now = deadline?;
        }
        Some((self.now, mem::take(&mut self.news)))
    }

    pub(super) fn carry_out(&mut self, plan: Plan) {
        self.cancelled.extend(plan.cancel);
        for (ticket, action) in plan.start {
            let (odds_of_hanging, extra) = match action {
                Action::RunHook { .. } => (20, self.chance.millis(&[0, 100, 1000, 4000])),
                Action::PullImage { .. } => (10, self.chance.millis(&[5, 300, 2000])),
                Action::MountVolumes | Action::Probe { .. } => (2, Duration::ZERO),
                _ => (0, Duration::ZERO),
            };
            self.has_files = true;
            self.has_mounts |= action == Action::MountVolumes;
            if !self.chance.percent(odds_of_hanging) {
                let delay = self.chance.latency() + extra;
                self.schedule(delay, Happening::Effect(ticket, action));
            }
        }
    }

    pub(super) fn leftovers(&self) -> Vec<&str> {
        let flagged = [(self.has_files, "files"), (self.has_mounts, "mounts")];
        let flagged = flagged.into_iter().filter_map(|(left, what)| left.then_some(what));
        self.sandboxes.keys().chain(self.containers.keys()).map(|id| &**id).chain(flagged).collect()
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Arrival(input) => self.news.push(input),
            Happening::Exit(id, code) => self.exit(id, code),
            Happening::Edit => self.edit(),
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
            Action::StartSandbox { .. } => return self.start_sandbox(),
            Action::FindImage { .. } if self.chance.percent(15) => return Outcome::ImageAbsent,
            Action::PullImage { .. } | Action::RunHook { .. } if self.chance.percent(20) => return self.fail(action),
            Action::FindImage { image, .. } | Action::PullImage { image, .. } => return notation::image(image),
            Action::CreateContainer { container, sandbox, .. } => {
                let id = self.new_id(container);
                let sickness = self.chance.pick(&[0, 0, 30, 100]);
                self.containers
                    .insert(id.clone(), Container { sandbox: sandbox.clone(), running_since: None, sickness });
                return Outcome::Created { id };
            }
            Action::StartContainer(run) => return self.start(&run.id),
            Action::Probe { run, .. } => {
                let running = self.containers.get(&run.id).filter(|container| container.running_since.is_some());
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
                self.containers.retain(|_, container| container.sandbox != *id);
            }
            Action::ReleaseVolumes => self.has_mounts = false,
            Action::RemoveFiles => self.has_files = false,
            Action::MountVolumes | Action::RunHook { .. } | Action::Signal(_) => {}
            Action::ResizeContainer { .. } | Action::ResizePod { .. } => {}
        }
        Outcome::Done
    }

    fn start_sandbox(&mut self) -> Outcome {
        let id = self.new_id("sandbox");
        self.sandboxes.insert(id.clone(), true);
        if self.chance.percent(2) {
            self.kill_sandbox();
        }
        Outcome::SandboxStarted { id, ips: vec![[10, 0, 0, 1].into()] }
    }

    fn start(&mut self, id: &Arc<str>) -> Outcome {
        let container = self.containers.get_mut(id).unwrap();
        if !self.sandboxes[&container.sandbox] {
            return Outcome::Failed("the sandbox is dead".into());
        }
        container.running_since = Some(self.now);
        let is_init = id.starts_with("init");
        if self.chance.percent(if is_init { 95 } else { 45 }) {
            let lifetime = self.chance.millis(if is_init { &[0, 1, 5, 500] } else { &[0, 100, 1500, 5000, 12_000] });
            let code = self.chance.percent(if is_init { 20 } else { 50 });
            self.schedule(lifetime, Happening::Exit(id.clone(), code.into()));
        }
        Outcome::Started { user: None }
    }

    fn exit(&mut self, id: Arc<str>, code: i32) {
        if let Some(since) = self.containers.get_mut(&id).and_then(|container| container.running_since.take()) {
            self.report(Input::Exited { id, exit: notation::exit(code, since, self.now) });
        }
    }

    fn kill_sandbox(&mut self) {
        if let Some(id) = self.sandboxes.iter().find_map(|(id, works)| works.then(|| id.clone())) {
            self.end_sandbox(&id);
            self.report(Input::SandboxDied { id });
        }
    }

    /// Of the containers that go with a sandbox, some are never heard of again.
    fn end_sandbox(&mut self, sandbox: &Arc<str>) {
        self.sandboxes.insert(sandbox.clone(), false);
        let inside = self.containers.iter().filter(|(_, container)| container.sandbox == *sandbox);
        for id in inside.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            match self.chance.percent(50) {
                true => self.exit(id, 137),
                false => self.containers.get_mut(&id).unwrap().running_since = None,
            }
        }
    }

    /// Changes an image, or adds a condition as another controller would.
    fn edit(&mut self) {
        let pod = Arc::make_mut(&mut self.pod);
        if self.chance.percent(80) {
            let mut containers: Vec<_> = notation::containers_mut(pod).collect();
            let chosen = self.chance.below(containers.len());
            containers[chosen].image = Some(self.chance.pick(&["v1", "v2", "v3"]).into());
            *pod.metadata.generation.as_mut().unwrap() += 1;
        } else {
            let theirs = PodCondition { type_: "Theirs".into(), status: "True".into(), ..PodCondition::default() };
            pod.status.get_or_insert_default().conditions = Some(vec![theirs]);
        }
        self.news.push(Input::Updated(self.pod.clone()));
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
