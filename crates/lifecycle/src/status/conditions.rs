//! The conditions that the node owns.

use k8s_openapi::api::core::v1::{PodCondition, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::{Phase, containers};
use crate::container::Container;
use crate::container::spec::Role;
use crate::pod::{InProgress, Verdict, Volumes};
use crate::{Lifecycle, PendingResize};

const OWNED: [&str; 5] = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
const DISRUPTION_TARGET: &str = "DisruptionTarget";
const BY_THE_NODE: &str = "TerminationByKubelet";
const RESIZE_PENDING: &str = "PodResizePending";
const RESIZE_IN_PROGRESS: &str = "PodResizeInProgress";

/// The node's own conditions that are removed, not made False, when they no longer hold.
pub const TRANSIENT_CONDITIONS: [&str; 2] = [RESIZE_PENDING, RESIZE_IN_PROGRESS];

/// Whether the node writes this condition. Any other is somebody else's, to be left alone.
pub fn is_own_condition(condition: &PodCondition) -> bool {
    let kind = condition.type_.as_str();
    let is_own_disruption = kind == DISRUPTION_TARGET && condition.reason.as_deref() == Some(BY_THE_NODE);
    OWNED.contains(&kind) || TRANSIENT_CONDITIONS.contains(&kind) || is_own_disruption
}

/// The only part of a status that the present state cannot tell: since when things have been so.
#[derive(Debug)]
pub(crate) struct Transitions {
    /// For each of [`OWNED`], whether it holds and since when.
    owned: [(bool, Timestamp); OWNED.len()],
    became_final: Option<Timestamp>,
}

impl Transitions {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self { owned: [(false, now); OWNED.len()], became_final: None }
    }

    pub(crate) fn resume(status: &PodStatus, now: Timestamp) -> Self {
        let last = |kind: &str| {
            let condition = status.conditions.iter().flatten().find(|condition| condition.type_ == kind)?;
            Some((condition.status == "True", condition.last_transition_time.as_ref()?.0))
        };
        Self { owned: OWNED.map(|kind| last(kind).unwrap_or((false, now))), became_final: None }
    }
}

/// Whether a condition holds, and why.
#[derive(Clone, Default)]
struct Finding {
    holds: bool,
    reason: Option<&'static str>,
    message: Option<String>,
}

impl Finding {
    fn plain(holds: bool) -> Self {
        Self { holds, ..Self::default() }
    }

    fn because(holds: bool, reason: &'static str) -> Self {
        Self { holds, reason: Some(reason), message: None }
    }

    /// Holds unless there are `culprits`.
    fn unless<'a>(culprits: impl Iterator<Item = &'a Container>, reason: &'static str, adjective: &str) -> Self {
        let names: Vec<&str> = culprits.map(|container| &*container.spec.name).collect();
        if names.is_empty() {
            return Self::plain(true);
        }
        let message = format!("containers with {adjective} status: [{}]", names.join(" "));
        Self { message: Some(message), ..Self::because(false, reason) }
    }
}

impl Lifecycle {
    pub(crate) fn note_transitions(&mut self, now: Timestamp) {
        let findings = self.findings();
        for ((held, since), finding) in self.transitions.owned.iter_mut().zip(findings) {
            if *held != finding.holds {
                (*held, *since) = (finding.holds, now);
            }
        }
        if self.stage.is_final() {
            self.transitions.became_final.get_or_insert(now);
        }
    }

    /// Those of others first, then the node's own. `verdict` is that of a pod whose phase is final.
    pub(super) fn conditions(&self, verdict: Option<&Verdict>) -> Vec<PodCondition> {
        let disruption = verdict.filter(|verdict| verdict.is_disruption()).zip(self.transitions.became_final);
        let disruption = disruption.map(|(verdict, since)| {
            let message = Some(verdict.describe().1.into());
            self.condition(DISRUPTION_TARGET, Finding { message, ..Finding::because(true, BY_THE_NODE) }, since)
        });
        let owned =
            OWNED.into_iter().zip(self.findings()).zip(self.transitions.owned).map(|((kind, finding), (_, since))| {
                // The scheduler knows better when the pod was bound.
                let bound = self.given(kind).filter(|given| kind == "PodScheduled" && given.status == "True");
                let bound_at = bound.and_then(|given| given.last_transition_time.as_ref());
                self.condition(kind, finding, bound_at.map_or(since, |time| time.0))
            });
        self.after_those_of_others(disruption.into_iter().chain(self.resize_conditions()).chain(owned).collect())
    }

    /// The same for a pod that was found finished: the node's own stay as they were, and keep up with its generation.
    pub(super) fn settled_conditions(&self, settled: &PodStatus) -> Vec<PodCondition> {
        let observed_generation = self.pod.metadata.generation;
        let own = settled.conditions.iter().flatten().filter(|each| is_own_condition(each));
        self.after_those_of_others(own.map(|each| PodCondition { observed_generation, ..each.clone() }).collect())
    }

    fn after_those_of_others(&self, own: Vec<PodCondition>) -> Vec<PodCondition> {
        let others = self.given_conditions().filter(|given| {
            !TRANSIENT_CONDITIONS.contains(&&*given.type_) && own.iter().all(|own| own.type_ != given.type_)
        });
        let mut conditions: Vec<_> = others.cloned().collect();
        conditions.extend(own);
        conditions
    }

    /// The inverse of [`Self::resize_conditions`].
    pub(crate) fn resume_resize_conditions(&mut self, status: &PodStatus) {
        let last = |kind: &str| {
            let condition = status.conditions.iter().flatten().find(|condition| condition.type_ == kind)?;
            Some((condition, condition.last_transition_time.as_ref()?.0))
        };
        self.resize.pending = last(RESIZE_PENDING).map(|(condition, since)| {
            let is_feasible = condition.reason.as_deref() == Some("Deferred");
            (PendingResize { is_feasible, message: condition.message.clone().unwrap_or_default() }, since)
        });
        self.resize.in_progress =
            last(RESIZE_IN_PROGRESS).map(|(condition, since)| InProgress { since, error: condition.message.clone() });
    }

    fn resize_conditions(&self) -> impl Iterator<Item = PodCondition> {
        let pending = self.resize.pending.as_ref().map(|(pending, since)| {
            let reason = if pending.is_feasible { "Deferred" } else { "Infeasible" };
            let finding = Finding { message: Some(pending.message.clone()), ..Finding::because(true, reason) };
            self.condition(RESIZE_PENDING, finding, *since)
        });
        let in_progress = self.resize.in_progress.as_ref().map(|resize| {
            let finding =
                Finding { holds: true, reason: resize.error.as_ref().map(|_| "Error"), message: resize.error.clone() };
            self.condition(RESIZE_IN_PROGRESS, finding, resize.since)
        });
        pending.into_iter().chain(in_progress)
    }

    fn condition(&self, kind: &str, finding: Finding, since: Timestamp) -> PodCondition {
        PodCondition {
            type_: kind.into(),
            status: if finding.holds { "True" } else { "False" }.into(),
            reason: finding.reason.map(str::to_owned),
            message: finding.message,
            last_transition_time: Some(Time(since)),
            last_probe_time: None,
            observed_generation: self.pod.metadata.generation,
        }
    }

    /// In the order of [`OWNED`].
    fn findings(&self) -> [Finding; OWNED.len()] {
        let phase = self.phase();
        let can_start = self.sandbox.ready().is_some() && self.volumes == Volumes::Mounted && !self.stage.is_final();
        let initialized = match phase {
            Phase::Succeeded => Finding::because(true, "PodCompleted"),
            _ => Finding::unless(self.uninitialized(), "ContainersNotInitialized", "incomplete"),
        };
        let containers_ready = match phase {
            Phase::Succeeded => Finding::because(false, "PodCompleted"),
            Phase::Failed => Finding::because(false, "PodFailed"),
            Phase::Pending | Phase::Running => {
                let serving = self.containers.iter().filter(|each| matches!(each.spec.role, Role::Sidecar | Role::App));
                Finding::unless(serving.filter(|each| !containers::is_ready(each)), "ContainersNotReady", "unready")
            }
        };
        let ready = if containers_ready.holds { self.readiness_gates() } else { containers_ready.clone() };
        [Finding::plain(can_start), initialized, ready, containers_ready, Finding::plain(true)]
    }

    fn readiness_gates(&self) -> Finding {
        let gates = self.pod.spec.iter().flat_map(|spec| spec.readiness_gates.iter().flatten());
        let closed: Vec<String> = gates
            .map(|gate| &gate.condition_type)
            .filter_map(|gate| match self.given(gate).map(|given| given.status.as_str()) {
                Some("True") => None,
                Some(status) => {
                    Some(format!("the status of pod readiness gate {gate:?} is not \"True\", but {status}"))
                }
                None => Some(format!("corresponding condition of pod readiness gate {gate:?} does not exist.")),
            })
            .collect();
        if closed.is_empty() {
            return Finding::plain(true);
        }
        Finding { message: Some(closed.join(", ")), ..Finding::because(false, "ReadinessGatesNotReady") }
    }

    fn given(&self, kind: &str) -> Option<&PodCondition> {
        self.given_conditions().find(|given| given.type_ == kind)
    }

    /// The conditions on the pod's object.
    fn given_conditions(&self) -> impl Iterator<Item = &PodCondition> {
        self.pod.status.iter().flat_map(|status| status.conditions.iter().flatten())
    }
}
