//! Judges a history from outside. It sees the pod's spec, the news, the plans and the statuses, and shares no code
//! with what it judges: it keeps a record of facts (`record`) and holds each rule against that.

/// Objects unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($objection:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($objection)+));
        }
    };
}

mod actions;
mod duties;
mod member;
mod outage;
mod record;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_lifecycle::{Action, Instant, Plan, Ticket};

use self::member::{Member, Role};
use super::clock::Clock;

pub(super) type Objection = String;

/// What the simulation must reach often enough for a clean run to mean something.
pub(super) const SITUATIONS: [&str; 38] = [
    "a pod that succeeded",
    "a pod that failed",
    "an active deadline",
    "a shortened grace period",
    "a restart after a back-off",
    "a restart for a new image",
    "an init container run again in a new sandbox",
    "a sidecar restarted during termination",
    "a stop for a failed probe",
    "a stop for a failed postStart hook",
    "a sidecar signalled in its turn",
    "a signal at the deadline, with a hook still running",
    "a kill",
    "a kill put off by a late signal",
    "a failed start",
    "an exit seen before its start",
    "a sandbox's death seen before its start",
    "a container lost with its sandbox",
    "a created container discarded",
    "an old run removed",
    "a cancelled pull",
    "a cancelled hook",
    "a cancelled mount",
    "a late or repeated result",
    "a lost event",
    "a crash with a hook in flight",
    "a crash after a preStop hook",
    "a crash between a signal and its kill",
    "a crash during a back-off",
    "a crash during a resize",
    "a crash between failures of a probe",
    "a crash of a finished pod's node",
    "a crash after a step of the clock",
    "a start that went unheard",
    "an exit while the node was down",
    "a delete while the node was down",
    "a restart without a whole record",
    "a reboot",
];

const SECOND: Duration = Duration::from_secs(1);
const SIGNAL_TO_KILL: Duration = Duration::from_secs(2);

pub(super) struct Oracle {
    now: Instant,
    clock: Clock,
    pod: Arc<Pod>,
    policy: String,
    grace: Duration,
    members: Vec<Member>,
    /// Each action that has been neither answered nor cancelled, and when it began.
    in_flight: BTreeMap<Ticket, (Action, Instant)>,
    /// The work that has been done in this boot, and that is not for doing twice.
    finished: Vec<Action>,
    mounted: bool,
    /// The latest sandbox, until it has been stopped.
    sandbox: Option<Arc<str>>,
    dead_sandboxes: BTreeSet<Arc<str>>,
    /// Whether a sandbox has been stopped since the last decision.
    sandbox_just_stopped: bool,
    has_just_rebooted: bool,
    /// Once the pod is ending: since when, and its deadline.
    ending: Option<(Instant, Instant)>,
    /// Whether it was ended in a way that fails it whatever its exit codes.
    doomed: bool,
    deleted: bool,
    status: Option<PodStatus>,
    situations: BTreeSet<&'static str>,
}

impl Oracle {
    pub(super) fn new(pod: &Arc<Pod>, clock: Clock) -> Self {
        let spec = pod.spec.as_ref().unwrap();
        let init = spec.init_containers.iter().flatten();
        let init =
            init.map(|each| Member::new(if each.restart_policy.is_some() { Role::Sidecar } else { Role::Init }, each));
        Self {
            now: Instant::default(),
            clock,
            pod: pod.clone(),
            policy: spec.restart_policy.clone().unwrap(),
            grace: SECOND * spec.termination_grace_period_seconds.unwrap() as u32,
            members: init.chain(spec.containers.iter().map(|each| Member::new(Role::App, each))).collect(),
            in_flight: BTreeMap::new(),
            finished: Vec::new(),
            mounted: false,
            sandbox: None,
            dead_sandboxes: BTreeSet::new(),
            sandbox_just_stopped: false,
            has_just_rebooted: false,
            ending: None,
            doomed: false,
            deleted: false,
            status: None,
            situations: BTreeSet::new(),
        }
    }

    pub(super) fn time_passes(&mut self, now: Instant) -> Result<(), Objection> {
        if now > self.now {
            self.now = now;
            self.check_duties()?;
        }
        Ok(())
    }

    pub(super) fn decided(&mut self, plan: &Plan, status: PodStatus) -> Result<(), Objection> {
        ensure!(plan.deadline.is_none_or(|deadline| deadline > self.now), "the next deadline is not in the future");
        self.note_decision(&status);
        for ticket in &plan.cancel {
            self.check_cancel(*ticket)?;
        }
        for (ticket, action) in &plan.start {
            self.check_action(action)?;
            self.note_action(*ticket, action);
        }
        self.check_status(&status)?;
        (self.status, self.has_just_rebooted) = (Some(status), false);
        Ok(())
    }

    pub(super) fn gone(&self) -> Result<(), Objection> {
        ensure!(self.deleted && self.is_final(), "the pod went before it was both deleted and finished");
        ensure!(self.in_flight.is_empty(), "the pod went with {:?} in flight", self.in_flight);
        Ok(())
    }

    pub(super) fn into_situations(self) -> Vec<&'static str> {
        self.situations.into_iter().collect()
    }

    pub(super) fn saw(&mut self, situation: &'static str, indeed: bool) {
        if indeed {
            self.situations.insert(situation);
        }
    }

    fn index(&self, name: &str) -> usize {
        self.members.iter().position(|member| member.spec.name == name).unwrap()
    }

    fn has_sandbox(&self) -> bool {
        self.sandbox.as_ref().is_some_and(|id| !self.dead_sandboxes.contains(id))
    }

    fn is_final(&self) -> bool {
        self.status.as_ref().is_some_and(status::is_final)
    }

    fn deadline(&self) -> Option<Instant> {
        self.ending.map(|(_, deadline)| deadline)
    }

    fn deadline_has_come(&self) -> bool {
        self.deadline().is_some_and(|deadline| deadline <= self.now)
    }

    /// Whether a container of an ending pod may be signalled as far as the others are concerned.
    fn has_turn(&self, index: usize) -> bool {
        self.members[index].role != Role::Sidecar || self.members[index + 1..].iter().all(|later| later.live.is_none())
    }
}
