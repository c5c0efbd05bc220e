//! Puts a pod's status, its waits and its entries together.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Container, ContainerStatus, Pod, PodCondition, PodStatus};
use minke_lifecycle::{HookKind, Reason, Stage as Life, Wait};

use super::{Facts, Timeline, steps, text};
use crate::explanation::{
    ContainerSummary, Dropped, Entry, Explanation, Kind, LastExit, Moment, Outcome, PodSummary, Stage, VERSION, Waiting,
};
use crate::pod::{PodExt, is_sidecar};
use crate::{PodView, clock};

/// The two clocks cannot be read at the same instant, so a smaller difference is not taken for a step.
const LEAST_STEP: SignedDuration = SignedDuration::from_millis(250);

impl Timeline {
    /// Times are given by the wall clock as it is now set.
    pub(super) fn explain(&self, view: &PodView) -> Explanation {
        let (facts, now) = (self.facts(), clock::now());
        let step = now.wall.duration_since(facts.moment(now.boot).0);
        let step = if step.abs() < LEAST_STEP { SignedDuration::ZERO } else { step };
        Reading { facts: &facts, view, now: facts.moment(now.boot), step }.explanation()
    }
}

struct Reading<'a> {
    facts: &'a Facts,
    view: &'a PodView,
    /// As the entries count time.
    now: Moment,
    /// How far the wall clock has been set since the pod came.
    step: SignedDuration,
}

impl Reading<'_> {
    fn explanation(&self) -> Explanation {
        let (PodView { pod, status, sandbox_id, .. }, journal) = (self.view, &self.facts.journal);
        let (stage, waiting) = self.stage();
        let containers = pod.all_containers().enumerate().map(|(index, spec)| self.container(index, &spec));
        Explanation {
            version: VERSION,
            now: self.shown(self.now),
            pod: PodSummary {
                phase: status.phase.clone(),
                ready: is_ready(status),
                reason: status.reason.clone(),
                message: status.message.as_deref().map(|message| text::of_message(message).into()),
                sandbox: sandbox_id.as_deref().map(str::to_owned),
                ..outline(pod, stage, waiting)
            },
            containers: containers.collect(),
            timeline: self.entries(),
            dropped: journal.dropped.map(|it| Dropped { from: self.shown(it.from), to: self.shown(it.to), ..it }),
            namesakes: Vec::new(),
        }
    }

    fn shown(&self, moment: Moment) -> Moment {
        moment.0.checked_add(self.step).map_or(moment, Moment)
    }

    fn entries(&self) -> Vec<Entry> {
        let Facts { journal, in_flight, containers, .. } = self.facts;
        let pauses = containers.iter().filter_map(|each| each.pause.as_deref());
        let open = in_flight.iter().map(|(_, entry)| entry).chain(pauses);
        let open = open.map(|entry| steps::as_of(self.now, Entry { outcome: Outcome::Underway, ..entry.clone() }));
        let all = journal.entries.iter().cloned().chain(open);
        let mut all =
            Vec::from_iter(all.map(|it| Entry { at: self.shown(it.at), last_at: self.shown(it.last_at), ..it }));
        all.sort_by_key(|entry| entry.at);
        all
    }

    fn stage(&self) -> (Stage, Option<Waiting>) {
        let (stage, reason, message) = match self.facts.stage {
            Some(Life::Active) => return (Stage::Active, held_by_a_condition(&self.view.status)),
            Some(Life::Finished) => return (Stage::Finished, None),
            Some(Life::Gone) => return (Stage::Removed, None),
            Some(Life::Stopping { deadline }) => {
                let until = Some(self.shown(self.facts.moment(deadline)));
                return (
                    Stage::Stopping,
                    Some(Waiting { until, ..waiting("stop", "waiting for its containers to stop") }),
                );
            }
            None => (Stage::Arriving, "runtime", "waiting for the runtime to say what it has of the pod"),
            Some(Life::Releasing) => (Stage::Releasing, "release", "giving back its sandbox and its volumes"),
            Some(Life::Removing) => (Stage::Removing, "removal", "removing its containers and its files"),
        };
        (stage, Some(waiting(reason, message)))
    }

    fn container(&self, index: usize, spec: &Container) -> ContainerSummary {
        let PodView { pod, status, .. } = self.view;
        let lists = [&status.init_container_statuses, &status.container_statuses, &status.ephemeral_container_statuses];
        let unknown = ContainerStatus::default();
        let shown = lists.into_iter().flatten().flatten().find(|each| each.name == spec.name).unwrap_or(&unknown);
        let running = shown.state.as_ref().and_then(|state| state.running.as_ref()?.started_at.as_ref());
        let mut states = shown.state.iter().chain(&shown.last_state);
        // The status of one that never ran says that it is terminated too.
        let exit = states.find_map(|state| state.terminated.as_ref().filter(|exit| exit.container_id.is_some()));
        let restarts = u32::try_from(shown.restart_count).unwrap_or(0);
        let ended_run = restarts.saturating_sub(running.is_some().into());
        let inits = pod.spec().init_containers.as_ref().map_or(0, Vec::len);
        let role = match index.checked_sub(inits) {
            None if is_sidecar(spec) => "sidecar",
            None => "init",
            Some(later) if later < pod.spec().containers.len() => "app",
            Some(_) => "ephemeral",
        };
        let wait = self.facts.containers.get(index).and_then(|standing| standing.wait.as_ref());
        ContainerSummary {
            name: spec.name.clone(),
            role: role.into(),
            running_since: running.map(|since| self.time_of(spec, Kind::Start, restarts, since.0)),
            ready: shown.ready,
            restarts,
            last_exit: exit.map(|exit| LastExit {
                code: exit.exit_code,
                reason: exit.reason.clone(),
                at: exit.finished_at.as_ref().map(|at| self.time_of(spec, Kind::Exit, ended_run, at.0)),
            }),
            waiting: wait.map(|wait| self.waiting(spec, wait)),
        }
    }

    fn latest(&self, spec: &Container, kind: Kind) -> Option<&Entry> {
        let is_own = |entry: &&Entry| entry.container.as_deref() == Some(spec.name.as_str());
        self.facts.journal.entries.iter().filter(is_own).rfind(|entry| entry.kind == kind)
    }

    /// A status that has been stored has only whole seconds, and the wall clock may have been set since.
    fn time_of(&self, spec: &Container, kind: Kind, run: u32, in_status: Timestamp) -> Moment {
        self.latest(spec, kind)
            .filter(|entry| entry.run == Some(run))
            .map_or(Moment(in_status), |entry| self.shown(entry.at))
    }

    fn waiting(&self, spec: &Container, Wait { reason, until }: &Wait) -> Waiting {
        let message = match reason {
            Reason::Setback { reason, message } => {
                let kind = if *reason == "RunContainerError" { Kind::Start } else { Kind::Create };
                format!("{reason}: {}", text::of_error(kind, Some(spec), message))
            }
            other => text::of_message(&other.to_string()).into(),
        };
        let last_try = match reason {
            Reason::Probe(kind) => self.latest(spec, steps::probe(*kind)),
            Reason::CrashBackoff(_) => self.latest(spec, Kind::Start),
            Reason::Pulling(_) => self.latest(spec, Kind::PullImage),
            _ => None,
        };
        let is_of_this_run = |last: &&Entry| self.latest(spec, Kind::Start).is_none_or(|start| start.at <= last.at);
        Waiting {
            reason: word_for(reason).into(),
            message,
            until: until.map(|until| self.shown(self.facts.moment(until))),
            last_failure: last_try.filter(is_of_this_run).and_then(|last| last.detail.as_deref()).map(str::to_owned),
        }
    }
}

fn word_for(reason: &Reason) -> &'static str {
    match reason {
        Reason::Predecessor(_) => "predecessor",
        Reason::Volumes(_) => "volumes",
        Reason::Sandbox(_) => "sandbox",
        Reason::FindingImage(_) | Reason::Pulling(_) => "image",
        Reason::Starting => "starting",
        Reason::Setback { .. } => "setback",
        Reason::CrashBackoff(_) => "backoff",
        Reason::Hook(HookKind::PostStart) => "postStartHook",
        Reason::Hook(HookKind::PreStop) => "preStopHook",
        Reason::Probe(_) => "probe",
        Reason::Successor(_) => "successor",
        Reason::Signalled => "signalled",
        Reason::Killed => "killed",
    }
}

/// What no container waits for.
fn held_by_a_condition(status: &PodStatus) -> Option<Waiting> {
    conditions(status).find_map(|condition| {
        let (reason, what) = match (condition.type_.as_str(), condition.reason.as_deref()) {
            ("Ready", Some("ReadinessGatesNotReady")) => ("readinessGates", "its readiness gates"),
            ("PodResizePending", _) => ("resize", "room to be resized"),
            _ => return None,
        };
        Some(waiting(reason, &format!("waiting for {what}: {}", text::of_message(condition.message.as_deref()?))))
    })
}

pub(super) fn is_ready(status: &PodStatus) -> bool {
    conditions(status).any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

fn conditions(status: &PodStatus) -> impl Iterator<Item = &PodCondition> {
    status.conditions.iter().flatten()
}

pub(super) fn waiting(reason: &str, message: &str) -> Waiting {
    Waiting { reason: reason.into(), message: message.into(), until: None, last_failure: None }
}

/// Of a pod with no status.
pub(super) fn outline(pod: &Pod, stage: Stage, waiting: Option<Waiting>) -> PodSummary {
    PodSummary {
        namespace: pod.namespace().into(),
        name: pod.name().into(),
        uid: pod.uid().into(),
        stage,
        phase: None,
        ready: false,
        reason: None,
        message: None,
        sandbox: None,
        waiting,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::pod::example;

    #[test]
    fn a_wall_clock_that_is_set_moves_every_time_alike() {
        for hours in [-365 * 24, 365 * 24] {
            let pod = Arc::new(example(json!({})));
            let (timeline, before) = (Timeline::new(&pod), Timestamp::now());
            // As if the clock had been this wrong when the pod came.
            timeline.facts().origin.wall += SignedDuration::from_hours(hours);
            timeline.note(Kind::Accepted);
            let view = PodView {
                pod,
                status: Arc::default(),
                is_ending: false,
                is_released: false,
                sandbox_id: None,
                cgroup: None,
                directory: "/".into(),
                log_directory: "/".into(),
                probes: Arc::default(),
            };
            let Explanation { now, timeline, .. } = timeline.explain(&view);
            for moment in [timeline[0].at, now] {
                assert!(moment.0.duration_since(before).abs() < SignedDuration::from_hours(1), "{moment:?}");
            }
        }
    }
}
