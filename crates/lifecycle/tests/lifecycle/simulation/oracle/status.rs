//! What is true of every status, and of every pair that a watcher sees one after the other.

use k8s_openapi::api::core::v1::{ContainerStatus, PodStatus};
use minke_lifecycle::ProbeKind;

use super::member::{Member, Role};
use super::{Objection, Oracle};
use crate::notation::{condition, statuses};

const OWNED: [&str; 5] = ["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"];

impl Oracle {
    pub(super) fn check_status(&mut self, status: &PodStatus) -> Result<(), Objection> {
        self.check_phase(status)?;
        self.check_conditions(status)?;
        for (index, container) in statuses(status).enumerate() {
            self.check_container(index, container)?;
        }
        match &self.status {
            Some(before) => self.check_change(before, status),
            None => Ok(()),
        }
    }

    fn check_phase(&mut self, status: &PodStatus) -> Result<(), Objection> {
        let phase = status.phase.as_deref().unwrap();
        let mut apps = self.members.iter().filter(|member| member.role == Role::App);
        if !is_final(status) {
            let all_have_run = apps.all(|app| !app.ended.is_empty() || app.running().is_some());
            ensure!(phase == "Pending" || all_have_run, "the pod is {phase} before all its apps have run");
            if self.ending.is_none() && self.has_sandbox() {
                let (apps, ahead): (Vec<_>, Vec<_>) = self.members.iter().partition(|member| member.role == Role::App);
                let is_initializing = ahead.iter().any(|member| !member.passed);
                ensure!(phase == "Pending" || !is_initializing, "the pod is {phase} while it initializes");
                let is_under_way =
                    apps.iter().all(|app| !app.ended.is_empty()) && apps.iter().any(|app| app.live.is_some());
                ensure!(phase == "Running" || !is_under_way, "the pod is {phase} though its apps are under way");
            }
            return Ok(());
        }
        ensure!(self.ending.is_some(), "the pod is {phase} though nothing ended it");
        ensure!(self.members.iter().all(|member| member.live.is_none()), "the pod is {phase} while a container runs");
        let succeeded = !self.doomed && apps.all(|app| app.last_code() == Some(0));
        ensure!(
            (phase == "Succeeded") == succeeded,
            "the pod is {phase}, against its apps' exits and the way it ended"
        );
        self.saw(if succeeded { "a pod that succeeded" } else { "a pod that failed" }, true);
        Ok(())
    }

    fn check_conditions(&self, status: &PodStatus) -> Result<(), Objection> {
        let generation = self.pod.metadata.generation;
        ensure!(status.observed_generation == generation, "observedGeneration is behind");
        for kind in OWNED {
            let is_current = condition(status, kind).is_some_and(|found| found.observed_generation == generation);
            ensure!(is_current, "the condition {kind} is missing or behind");
        }
        for theirs in self.pod.status.iter().flat_map(|given| given.conditions.iter().flatten()) {
            ensure!(condition(status, &theirs.type_) == Some(theirs), "another's condition was not kept");
        }
        let holds = |kind| condition(status, kind).is_some_and(|found| found.status == "True");
        let mut serving = statuses(status).zip(&self.members).filter(|(_, member)| member.role != Role::Init);
        let is_ready = !is_final(status) && serving.all(|(container, _)| container.ready);
        ensure!(holds("Ready") == is_ready, "the condition Ready disagrees with the phase or the containers");
        let can_start = !is_final(status) && self.mounted && self.has_sandbox();
        ensure!(can_start || !holds("PodReadyToStartContainers"), "the pod is not in fact ready to start containers");
        Ok(())
    }

    fn check_container(&self, index: usize, status: &ContainerStatus) -> Result<(), Objection> {
        let (member, name) = (&self.members[index], &status.name);
        let state = status.state.as_ref().unwrap();
        let runs = member.ended.len() + usize::from(member.running().is_some());
        ensure!(status.restart_count as usize == runs.saturating_sub(1), "{name}'s restart count is not its own");
        ensure!(state.running.is_none() || member.running().is_some(), "{name} is shown running, but is not");
        if status.started == Some(true) {
            ensure!(member.has_started(self.now), "{name} is shown started before its hook or its probe had passed");
        }
        if status.ready && member.role != Role::Init {
            let has_passed = member.live.as_ref().is_some_and(|run| run.probes[ProbeKind::Readiness as usize].0);
            let is_ready = status.started == Some(true) && (has_passed || member.spec.readiness_probe.is_none());
            ensure!(is_ready && self.has_sandbox(), "{name} is shown ready, but this run is not");
        }

        let earlier = status.last_state.as_ref().and_then(|last| last.terminated.as_ref());
        for end in state.terminated.iter().chain(earlier) {
            ensure!(
                end.finished_at.is_none() || end.started_at.is_some(),
                "{name} has a finish time but no start time"
            );
        }
        let shown = state.terminated.as_ref().or(earlier).map(|end| end.exit_code);
        match member.last_code() {
            Some(code) => {
                ensure!(shown == Some(code), "{name} exited {code}, but its status has {shown:?}");
            }
            None => {
                ensure!(shown != Some(0), "{name} is shown to have succeeded, but did not");
            }
        }
        if state.terminated.is_some() {
            ensure!(member.live.is_none(), "{name} is shown terminated, but runs");
            ensure!(self.ending.is_some() || self.may_rest(member), "{name} is shown terminated, but must restart");
            let has_succeeded = |init: &Member| init.ended.iter().any(|run| run.exit_code == Some(0));
            let was_reached = self.members[..index].iter().filter(|ahead| ahead.role == Role::Init).all(has_succeeded);
            ensure!(was_reached, "{name} is not waiting, though an init container ahead of it never succeeded");
        }
        Ok(())
    }

    fn check_change(&self, before: &PodStatus, after: &PodStatus) -> Result<(), Objection> {
        let outcome_stands = (&before.phase, &before.reason) == (&after.phase, &after.reason);
        ensure!(!is_final(before) || outcome_stands, "a final phase or its reason changed");
        ensure!(before.start_time == after.start_time, "the start time changed");
        ensure!(statuses(before).count() <= statuses(after).count(), "a status list shrank");
        for ((old, new), member) in statuses(before).zip(statuses(after)).zip(&self.members) {
            let name = &old.name;
            ensure!(old.restart_count <= new.restart_count, "{name}'s restart count went down");
            let is_in_new_sandbox = member.role == Role::Init && !member.passed && self.policy != "Never";
            let was_terminated = old.state.as_ref().unwrap().terminated.is_some();
            let stands = (&old.state, &old.image) == (&new.state, &new.image);
            // A reboot calls off an ending that had not come to its end, and what it said of an app that never ran.
            let is_undone = self.has_just_rebooted && !is_final(before);
            let may_run_again = is_in_new_sandbox || is_undone && (member.ended.is_empty() || !self.may_rest(member));
            ensure!(!was_terminated || stands || may_run_again, "{name} did not stay terminated as it was");
        }
        for kind in OWNED {
            let (old, new) = (condition(before, kind).unwrap(), condition(after, kind).unwrap());
            let since = if old.status == new.status {
                old.last_transition_time.as_ref().unwrap().0
            } else {
                self.clock.wall(self.now)
            };
            ensure!(new.last_transition_time.as_ref().unwrap().0 == since, "{kind} has the wrong transition time");
        }
        Ok(())
    }
}

pub(super) fn is_final(status: &PodStatus) -> bool {
    matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"))
}
