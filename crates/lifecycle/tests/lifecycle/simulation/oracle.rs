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
mod record;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_lifecycle::{Action, Instant, Plan, Ticket};

use self::member::{Member, Role};

pub(super) type Objection = String;

/// What the simulation must reach often enough for a clean run to mean something.
pub(super) const SITUATIONS: [&str; 24] = [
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
];

const SECOND: Duration = Duration::from_secs(1);
const SIGNAL_TO_KILL: Duration = Duration::from_secs(2);

pub(super) struct Oracle {
    now: Instant,
    pod: Arc<Pod>,
    policy: String,
    grace: Duration,
    members: Vec<Member>,
    /// Each action that has been neither answered nor cancelled, and when it began.
    in_flight: BTreeMap<Ticket, (Action, Instant)>,
    mounted: bool,
    /// The latest sandbox, until it has been stopped.
    sandbox: Option<Arc<str>>,
    dead_sandboxes: BTreeSet<Arc<str>>,
    /// Whether a sandbox has been stopped since the last decision.
    sandbox_just_stopped: bool,
    /// Once the pod is ending: since when, and its deadline.
    ending: Option<(Instant, Instant)>,
    /// Whether it was ended in a way that fails it whatever its exit codes.
    doomed: bool,
    deleted: bool,
    status: Option<PodStatus>,
    situations: BTreeSet<&'static str>,
}

impl Oracle {
    pub(super) fn new(pod: &Arc<Pod>) -> Self {
        let spec = pod.spec.as_ref().unwrap();
        let init = spec.init_containers.iter().flatten();
        let init =
            init.map(|each| Member::new(if each.restart_policy.is_some() { Role::Sidecar } else { Role::Init }, each));
        Self {
            now: Instant::default(),
            pod: pod.clone(),
            policy: spec.restart_policy.clone().unwrap(),
            grace: SECOND * spec.termination_grace_period_seconds.unwrap() as u32,
            members: init.chain(spec.containers.iter().map(|each| Member::new(Role::App, each))).collect(),
            in_flight: BTreeMap::new(),
            mounted: false,
            sandbox: None,
            dead_sandboxes: BTreeSet::new(),
            sandbox_just_stopped: false,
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
        self.status = Some(status);
        Ok(())
    }

    /// Judges the end of a history, and returns the situations that it had.
    pub(super) fn gone(self, leftovers: Vec<&str>, deadline: Option<Instant>) -> Result<Vec<&'static str>, Objection> {
        ensure!(self.deleted && self.is_final(), "the pod went before it was both deleted and finished");
        ensure!(leftovers.is_empty(), "the pod left {leftovers:?} behind");
        ensure!(self.in_flight.is_empty(), "the pod went with {:?} in flight", self.in_flight);
        ensure!(deadline.is_none(), "the pod went with a timer set");
        Ok(self.situations.into_iter().collect())
    }

    fn saw(&mut self, situation: &'static str, indeed: bool) {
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
