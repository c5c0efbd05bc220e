//! One history, from its seed to the pod's end.

use std::sync::Arc;

use minke_lifecycle::{Input, Instant, Lifecycle, Stage};

use super::chance::Chance;
use super::node::{Disk, Node};
use super::oracle::{Objection, Oracle};
use super::sabotage::{Bug, Saboteur};
use super::trace::Trace;
use super::twin;
use super::world::{Aftermath, Outage, World};
use crate::notation::{self, YEAR};

/// Far more than any history needs.
const MAX_STEPS: usize = 20_000;
/// So that a node which keeps crashing gets to finish.
const MAX_OUTAGES: u32 = 20;

/// All that a history depends on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Setup {
    pub(super) seed: u64,
    pub(super) bug: Option<Bug>,
    /// The node crashes after this many decisions, and has no other trouble.
    pub(super) crash_at: Option<usize>,
    /// The wall clock is stepped by this many years, and not as the seed says. The node's disk is then sound.
    pub(super) years: Option<i32>,
}

pub(super) struct Summary {
    pub(super) steps: usize,
    pub(super) situations: Vec<&'static str>,
}

/// What befalls the node. It has dice of its own, so that a history is the same as any other of its seed until then.
struct Fate {
    chance: Chance,
    crash_at: Option<usize>,
    /// In percent: of an outage after each decision, and of that being a reboot.
    odds: (u32, u32),
    outages_left: u32,
}

impl Fate {
    fn outage_after(&mut self, step: usize) -> Option<Outage> {
        if let Some(crash_at) = self.crash_at {
            return (step == crash_at).then_some(Outage::Crash);
        }
        self.outages_left = self.outages_left.checked_sub(1).filter(|_| self.chance.percent(self.odds.0))?;
        let reboot = Outage::Reboot { runtime_forgets: self.chance.percent(50) };
        Some(if self.chance.percent(self.odds.1) { reboot } else { Outage::Crash })
    }
}

struct History<'a> {
    node: Node,
    world: World,
    saboteur: Saboteur,
    oracle: Oracle,
    /// A node that has started without a whole record has to guess. It must still run nothing twice at once, come to
    /// an end and leave nothing, but is held to no more.
    is_guessing: bool,
    trace: &'a mut Trace,
}

pub(super) fn play(setup: Setup, trace: &mut Trace) -> Result<Summary, Objection> {
    let mut chance = Chance::new(setup.seed);
    let description = chance.pod();
    let pod = Arc::new(notation::pod(&description));

    let mut dice = Chance::new(!setup.seed);
    let odds = (dice.pick(&[0, 0, 3, 10, 25]), dice.pick(&[0, 0, 30]));
    let disk = [Disk::FullAfter(0), Disk::FullAfter(dice.below(40)), Disk::Older].get(dice.below(25)).copied();
    let disk = disk.filter(|_| setup.crash_at.is_none() && setup.years.is_none()).unwrap_or(Disk::Sound);
    let years = setup.years.unwrap_or(dice.pick(&[0, 1, -1]));
    // Only the wall clock can tell how long a machine was off, and that time counts toward an active deadline.
    let years = if odds.1 > 0 && description.contains("activeDeadlineSeconds") { 0 } else { years };
    let mut fate = Fate { chance: dice, crash_at: setup.crash_at, odds, outages_left: MAX_OUTAGES };

    let world = World::new(pod.clone(), chance, YEAR * years);
    trace.begin(&description, disk, world.clock);
    let mut history = History {
        node: Node::new(pod.clone(), disk, world.clock.read(Instant::default())),
        oracle: Oracle::new(&pod, world.clock),
        saboteur: Saboteur::new(setup.bug),
        is_guessing: false,
        world,
        trace,
    };
    let (mut deadline, mut outage) = (Some(Instant::default()), None);
    for step in 1..MAX_STEPS {
        deadline = match outage {
            Some(outage) => history.restart(outage, disk)?,
            None => history.go_on(deadline)?,
        };
        if history.node.lifecycle.stage() == Stage::Gone {
            return history.end(deadline).map(|situations| Summary { steps: step, situations });
        }
        outage = fate.outage_after(step);
    }
    Err(format!("the history has not settled after {MAX_STEPS} steps"))
}

impl History<'_> {
    /// Each kind of step returns the node's next deadline.
    fn go_on(&mut self, deadline: Option<Instant>) -> Result<Option<Instant>, Objection> {
        let (now, news) = self.world.next(deadline)?;
        self.judge(|oracle| oracle.time_passes(now))?;
        for input in news {
            self.tell(now, input);
        }
        self.decide(now, None)
    }

    fn tell(&mut self, now: Instant, input: Input) {
        self.trace.input(now, &input);
        if !self.is_guessing {
            self.oracle.told(&input);
        }
        if let Some(input) = self.saboteur.input(input) {
            self.node.observe(input, self.world.clock.read(now));
        }
    }

    fn restart(&mut self, outage: Outage, disk: Disk) -> Result<Option<Instant>, Objection> {
        let aftermath = self.world.suffer(outage);
        self.trace.outage(&aftermath);
        self.is_guessing |= outage == Outage::Crash && disk != Disk::Sound;
        self.oracle.saw("a restart without a whole record", self.is_guessing);
        if !self.is_guessing {
            self.oracle.restarted(&aftermath);
        }
        let last = self.node.restart(&aftermath, &self.saboteur, self.world.clock.read(aftermath.now));
        self.decide(aftermath.now, (outage == Outage::Crash && !self.is_guessing).then_some((last, &aftermath)))
    }

    fn decide(&mut self, now: Instant, twin: Option<(Lifecycle, &Aftermath)>) -> Result<Option<Instant>, Objection> {
        let clock = self.world.clock;
        let (plan, status) = self.node.decide(clock.read(now));
        let mut plan = self.saboteur.plan(plan);
        plan.deadline = plan.deadline.map(|deadline| clock.moment(deadline));
        self.trace.decision(now, &plan, &status);
        let comparison =
            twin.map(|(twin, aftermath)| twin::compare(twin, aftermath, (&plan, &status), clock.read(now)));
        if !self.is_guessing && self.node.lifecycle.stage() == Stage::Active {
            self.world.check_sizes(&status)?;
        }
        self.judge(|oracle| oracle.decided(&plan, status))?;
        comparison.transpose()?;
        let deadline = plan.deadline;
        self.world.carry_out(plan);
        Ok(deadline)
    }

    fn end(mut self, deadline: Option<Instant>) -> Result<Vec<&'static str>, Objection> {
        self.judge(|oracle| oracle.gone())?;
        self.world.check_nothing_is_left()?;
        if deadline.is_some() {
            return Err("the pod went with a timer set".into());
        }
        self.oracle.saw("a lost event", self.world.has_lost_an_event);
        Ok(self.oracle.into_situations())
    }

    fn judge(&mut self, check: impl FnOnce(&mut Oracle) -> Result<(), Objection>) -> Result<(), Objection> {
        if self.is_guessing { Ok(()) } else { check(&mut self.oracle) }
    }
}
