//! The facts: what the lifecycle has been told, and what it has asked for.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use minke_lifecycle::{Action, Ending, HookKind, Input, Instant, Outcome, ProbeKind, ProbeResult, RunId, Ticket};

use super::member::{Member, Role, Run};
use super::{Oracle, SECOND};
use crate::notation;

const HEAD_START: Duration = Duration::from_millis(200);

impl Oracle {
    pub(crate) fn told(&mut self, input: &Input) {
        match input {
            Input::Updated(pod) => self.note_update(pod),
            Input::End(ending) => self.note_ending(ending),
            Input::ReferencesChanged | Input::ResizePending(_) | Input::Hold(_) => {}
            Input::SandboxDied { id } => drop(self.dead_sandboxes.insert(id.clone())),
            Input::Finished(ticket, outcome) => match self.in_flight.remove(ticket) {
                Some((action, began)) => self.note_outcome(&action, began, outcome),
                None => self.saw("a late or repeated result", true),
            },
            Input::Exited { id, exit } => {
                let is_it = |member: &&mut Member| member.live.as_ref().is_some_and(|run| run.id.id == *id);
                let Some(member) = self.members.iter_mut().find(is_it) else { return };
                let run = member.live.as_mut().unwrap();
                run.exit_code = Some(exit.code);
                match run.start {
                    Some(_) => member.end_run(self.now),
                    None => self.saw("an exit seen before its start", true),
                }
            }
        }
    }

    fn note_update(&mut self, pod: &Arc<Pod>) {
        self.pod = pod.clone();
        let spec = pod.spec.as_ref().unwrap();
        for (member, newest) in
            self.members.iter_mut().zip(spec.init_containers.iter().flatten().chain(&spec.containers))
        {
            if self.ending.is_none() && member.spec.image != newest.image {
                member.spec.image = newest.image.clone();
                member.crashes = [0; 2];
                member.restart_due = member.restart_due.map(|_| [self.now; 2]);
                if let Some(run) = &mut member.live {
                    run.outdated = true;
                    run.condemn("a restart for a new image", self.now, self.grace);
                }
            }
        }
    }

    fn note_ending(&mut self, ending: &Ending) {
        let (grace, dooms) = match ending {
            Ending::Delete { grace } => (grace.unwrap_or(self.grace), false),
            Ending::Evict { max_grace, .. } => (self.grace.min(max_grace.unwrap()), true),
            Ending::Shutdown { max_grace } => (self.grace.min(*max_grace), false),
            Ending::Preempt | Ending::Reject { .. } => (self.grace, true),
        };
        self.deleted |= matches!(ending, Ending::Delete { .. });
        self.doomed |= dooms && !self.is_final();
        self.end_within(grace);
    }

    fn end_within(&mut self, grace: Duration) {
        let asked = self.now + grace.max(SECOND);
        let (since, deadline) = self.ending.unwrap_or((self.now, asked));
        self.saw("a shortened grace period", asked < deadline && self.members.iter().any(|each| each.live.is_some()));
        self.ending = Some((since, deadline.min(asked)));
    }

    fn note_outcome(&mut self, action: &Action, began: Instant, outcome: &Outcome) {
        let failed = matches!(outcome, Outcome::Failed(_) | Outcome::InvalidImageName(_) | Outcome::ConfigError(_));
        self.note_finished(action, failed);
        match (action, outcome) {
            (Action::MountVolumes, Outcome::Done) => self.mounted = true,
            (_, Outcome::SandboxStarted { id, .. }) => {
                self.saw("a sandbox's death seen before its start", self.dead_sandboxes.contains(id));
                self.sandbox = Some(id.clone());
            }
            (Action::RemoveContainer(id), _) => named(&mut self.members, &id.container).set_back |= failed,
            (Action::StopSandbox { .. }, Outcome::Done) => self.note_sandbox_stopped(),
            (Action::FindImage { container, .. } | Action::PullImage { container, .. }, _)
            | (Action::CreateContainer { container, .. }, _) => {
                let index = self.index(container);
                let member = &mut self.members[index];
                let may_not_pull = member.spec.image_pull_policy.as_deref() == Some("Never");
                member.set_back = failed || may_not_pull && matches!(outcome, Outcome::ImageAbsent);
                member.passed |= member.role == Role::App && member.set_back;
            }
            (Action::StartContainer(id) | Action::Kill(id), _)
            | (Action::RunHook { run: id, .. } | Action::Probe { run: id, .. }, _) => {
                self.saw("a failed start", failed && matches!(action, Action::StartContainer(_)));
                self.note_outcome_for_run(id, action, began, outcome, failed);
            }
            _ => {}
        }
    }

    fn note_finished(&mut self, action: &Action, failed: bool) {
        match action {
            Action::FindImage { .. } | Action::PullImage { .. } | Action::Probe { .. } => return,
            Action::ResizeContainer { .. } | Action::ResizePod { .. } => return,
            // Nothing tells whether these reached the process.
            Action::Signal(_) | Action::Kill(_) => return,
            Action::RunHook { .. } | Action::StartContainer(_) => {}
            _ if failed => return,
            Action::RemoveContainer(run) => self.finished.retain(
                |done| !matches!(done, Action::CreateContainer { container, .. } if *container == run.container),
            ),
            _ => {}
        }
        self.finished.push(action.clone());
    }

    fn note_outcome_for_run(&mut self, id: &RunId, action: &Action, began: Instant, outcome: &Outcome, failed: bool) {
        let (index, now) = (self.index(&id.container), self.now);
        let member = &mut self.members[index];
        let Some(run) = member.live.as_mut().filter(|run| run.id == *id) else { return };
        if let (Action::Probe { kind: ProbeKind::Liveness, probe, .. }, Outcome::Probed(result)) = (action, outcome) {
            let is_strike = *result != ProbeResult::Success && began >= run.start.unwrap().0 + SECOND;
            let period_ends = began + SECOND * probe.period_seconds.unwrap() as u32;
            run.strikes = (if is_strike { run.strikes.0 + 1 } else { 0 }, period_ends);
        }
        match (action, outcome) {
            (Action::StartContainer(_), _) => {
                run.start = Some((now, !failed));
                if run.exit_code.is_some() {
                    member.end_run(now);
                }
            }
            (Action::Kill(_), Outcome::Done) if matches!(run.start, Some((_, false))) => member.end_run(now),
            (Action::RunHook { kind: HookKind::PreStop, .. }, _) => run.pre_stop_returned = true,
            (Action::RunHook { .. }, _) if failed => run.condemn("a stop for a failed postStart hook", now, self.grace),
            (Action::RunHook { .. }, _) => run.post_start_returned = true,
            (Action::Probe { kind, .. }, Outcome::Probed(ProbeResult::Success)) => {
                run.probes[*kind as usize] = (true, 0)
            }
            (Action::Probe { kind, probe, .. }, Outcome::Probed(_)) if *kind != ProbeKind::Readiness => {
                let failures = &mut run.probes[*kind as usize].1;
                *failures += 1;
                // The soonest that the last of so many failures, a period apart, could come.
                let threshold = probe.failure_threshold.unwrap();
                let first = SECOND * probe.initial_delay_seconds.unwrap().max(1) as u32;
                let last = run.start.unwrap().0
                    + first
                    + SECOND * probe.period_seconds.unwrap() as u32 * (threshold as u32 - 1);
                if *failures >= threshold && began >= last {
                    let grace = probe.termination_grace_period_seconds.map_or(self.grace, |own| SECOND * own as u32);
                    run.unhealthy = true;
                    run.condemn("a stop for a failed probe", now, grace);
                }
            }
            _ => {}
        }
    }

    pub(super) fn note_sandbox_stopped(&mut self) {
        self.saw("a container lost with its sandbox", self.members.iter().any(|member| member.live.is_some()));
        self.sandbox = None;
        self.sandbox_just_stopped = true;
        self.members.iter_mut().for_each(|member| member.end_run(self.now));
    }

    /// Takes in what needs no news: time that has passed, and ends that follow from the containers' own.
    pub(super) fn note_decision(&mut self, status: &PodStatus) {
        let now = self.now;
        for member in &mut self.members {
            let Some((run, since)) = member.running() else { continue };
            let needs_head_start = member.spec.startup_probe.is_none() && member.hook(HookKind::PostStart).is_none();
            member.passed |= match member.role {
                Role::Init => false,
                Role::Sidecar => member.has_started(now) && (!needs_head_start || since + HEAD_START <= now),
                Role::App => member.is_past_post_start(now) || run.condemned.is_some(),
            };
        }
        if self.ending.is_none() {
            self.note_natural_end(status);
        }
        if mem::take(&mut self.sandbox_just_stopped) {
            self.note_fresh_start();
        }
    }

    fn note_natural_end(&mut self, status: &PodStatus) {
        // Whether a status is right to call an app done is for `check_status` to judge.
        let terminated = notation::statuses(status).map(|each| each.state.as_ref().unwrap().terminated.is_some());
        let mut apps = self.members.iter().zip(terminated).filter(|(member, _)| member.role == Role::App);
        let apps_are_done =
            apps.all(|(member, terminated)| terminated && self.may_rest(member) && !member.ended.is_empty());
        let init_failed =
            |member: &Member| member.role == Role::Init && !member.ended.is_empty() && member.last_code() != Some(0);
        let is_spent = |member: &Member| init_failed(member) || self.sandbox_just_stopped && !member.ended.is_empty();
        let allowed = self.pod.spec.as_ref().unwrap().active_deadline_seconds;
        let out_of_time = allowed.is_some_and(|seconds| self.now.0.as_secs() >= seconds as u64);
        let completed = apps_are_done || self.policy == "Never" && self.members.iter().any(is_spent);
        if out_of_time {
            // When the pod also completes at this very moment, either account is true.
            self.doomed |= !completed || status.reason.is_some();
            self.saw("an active deadline", true);
        }
        if completed || out_of_time {
            self.end_within(self.grace);
        }
    }

    /// Whether the policy lets a container's last run be its last.
    pub(super) fn may_rest(&self, member: &Member) -> bool {
        let succeeded = member.last_code() == Some(0);
        match (member.role, self.policy.as_str()) {
            (Role::Sidecar, _) | (Role::App, "Always") => false,
            (_, policy) => policy == "Never" || succeeded,
        }
    }

    pub(super) fn note_action(&mut self, ticket: Ticket, action: &Action) {
        self.in_flight.insert(ticket, (action.clone(), self.now));
        let (now, members) = (self.now, &mut self.members);
        match action {
            Action::FindImage { container, .. } | Action::PullImage { container, .. } => {
                named(members, container).restart_due = None;
            }
            Action::CreateContainer { container, image_name, sandbox, .. } => {
                named(members, container).created = Some((image_name.clone(), sandbox.clone()));
            }
            Action::StartContainer(id) => {
                let member = named(members, &id.container);
                member.live = Some(Run::new(id.clone(), member.created.take().unwrap().0));
            }
            Action::RunHook { run, kind: HookKind::PreStop, .. } => live(members, run).pre_stop_asked = true,
            Action::Signal(run) => drop(live(members, run).signalled.get_or_insert(now)),
            Action::Kill(run) => live(members, run).killed = true,
            Action::RemoveContainer(id) => {
                named(members, &id.container).ended.iter_mut().for_each(|run| run.removed |= run.id == *id);
            }
            _ => {}
        }
    }

    /// Everything but the apps that are done starts afresh in a new sandbox.
    fn note_fresh_start(&mut self) {
        for index in 0..self.members.len() {
            let member = &self.members[index];
            let is_done = member.role == Role::App && !member.ended.is_empty() && self.may_rest(member);
            let member = &mut self.members[index];
            (member.passed, member.crashes, member.restart_due) = (is_done, [0; 2], None);
        }
    }
}

fn named<'a>(members: &'a mut [Member], name: &str) -> &'a mut Member {
    members.iter_mut().find(|member| member.spec.name == name).unwrap()
}

fn live<'a>(members: &'a mut [Member], run: &RunId) -> &'a mut Run {
    named(members, &run.container).live.as_mut().unwrap()
}
