//! The status of each container.

use k8s_openapi::api::core::v1::{
    self as api, ContainerState, ContainerStateRunning, ContainerStateTerminated, ContainerStateWaiting,
    ContainerStatus, PodStatus, VolumeMount, VolumeMountStatus,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Host, list};
use crate::container::spec::{self, Role, Spec};
use crate::container::{Cause, Container, Ended, Run, State};
use crate::pod::Verdict;
use crate::time::spelled;
use crate::{Exit, Lifecycle};

impl Lifecycle {
    pub(super) fn container_statuses(&self, wanted: fn(Role) -> bool, host: Host) -> Option<Vec<ContainerStatus>> {
        // kubectl would show a container's waiting reason in place of the reason for the rejection.
        if matches!(self.verdict, Some(Verdict::Rejected { on_arrival: true, .. })) {
            return None;
        }
        let all = self.containers.iter().zip(spec::containers(&self.pod));
        let chosen = all.filter(|(_, (role, _))| wanted(*role));
        list(chosen.map(|(each, (_, spec))| self.container_status(each, &spec, host)))
    }

    fn container_status(&self, container: &Container, spec: &api::Container, host: Host) -> ContainerStatus {
        let process = container.process();
        let run = process.map(|process| &process.run).or(container.last.as_ref().map(|last| &last.run));
        let earlier = if container.is_done() { &container.before_last } else { &container.last };
        ContainerStatus {
            name: spec.name.clone(),
            state: Some(self.state(container, host)),
            last_state: Some(earlier.as_ref().map(|ended| ended_state(ended, host)).unwrap_or_default()),
            ready: is_ready(container),
            started: Some(process.is_some_and(|process| process.has_started())),
            restart_count: run.map_or(0, |run| run.id.attempt.try_into().unwrap_or(i32::MAX)),
            image: run.map_or(&container.image_name, |run| &run.image_name).to_string(),
            image_id: run.map(|run| run.image.reference.to_string()).unwrap_or_default(),
            container_id: run.map(|run| container_id(run, host)),
            user: run.and_then(|run| run.user.clone()),
            resources: run.map(|run| run.resources.as_ref().clone()),
            allocated_resources: container.spec.resources.requests.clone(),
            volume_mounts: list(spec.volume_mounts.iter().flatten().map(|mount| mount_status(mount, host))),
            ..ContainerStatus::default()
        }
    }

    fn state(&self, container: &Container, host: Host) -> ContainerState {
        let trouble = match (&container.state, &container.last) {
            (State::Launching(launch), _) => launch.trouble(),
            (State::Running(process), _) if is_shown_running(container) => {
                let running = ContainerStateRunning { started_at: Some(Time(process.started_at)) };
                return ContainerState { running: Some(running), ..ContainerState::default() };
            }
            (State::Running(_), _) => post_start_error(container).map(|error| ("PostStartHookError", error.into())),
            (State::BackingOff { delay, .. }, _) => {
                let (Spec { name, pod, .. }, delay) = (&container.spec, spelled(*delay));
                Some(("CrashLoopBackOff", format!("back-off {delay} restarting failed container={name} pod={pod}")))
            }
            (State::Done, Some(last)) => return ended_state(last, host),
            // An app that only the pod's end kept from running gets an exit code, for controllers that go by it.
            (State::Done, None) if container.spec.role == Role::App && self.uninitialized().next().is_none() => {
                let never_ran = terminated(&Exit::lost(self.start_time));
                return ContainerState { terminated: Some(never_ran), ..ContainerState::default() };
            }
            // The runtime has lost it, and a later container shows that it had succeeded.
            (State::Done, None) if container.spec.role == Role::Init && container.cleared_the_way => {
                let completed = ContainerStateTerminated { reason: Some("Completed".into()), ..Default::default() };
                return ContainerState { terminated: Some(completed), ..ContainerState::default() };
            }
            (State::Done, None) => None,
        };
        let has_init = self.containers.iter().any(|each| each.spec.role.precedes_apps());
        let (reason, message) = trouble.unzip();
        let reason = reason.unwrap_or(if has_init { "PodInitializing" } else { "ContainerCreating" });
        let waiting = ContainerStateWaiting { reason: Some(reason.into()), message };
        ContainerState { waiting: Some(waiting), ..ContainerState::default() }
    }
}

pub(super) fn shows_any_running(status: &PodStatus) -> bool {
    let lists = [&status.init_container_statuses, &status.container_statuses, &status.ephemeral_container_statuses];
    lists.into_iter().flatten().flatten().any(|each| each.state.as_ref().is_some_and(|state| state.running.is_some()))
}

pub(super) fn has_run(container: &Container) -> bool {
    container.last.is_some() || is_shown_running(container)
}

/// An init container is ready once it has done its job.
pub(super) fn is_ready(container: &Container) -> bool {
    match container.spec.role {
        Role::Init => container.is_done() && container.cleared_the_way,
        Role::Sidecar | Role::App => container.process().is_some_and(|process| process.is_ready()),
        Role::Ephemeral => false,
    }
}

/// Kubernetes promises that a container is not shown as running while its postStart hook runs, or if that fails.
fn is_shown_running(container: &Container) -> bool {
    container.process().is_some_and(|process| !process.is_in_post_start()) && post_start_error(container).is_none()
}

fn post_start_error(container: &Container) -> Option<&str> {
    match &container.process()?.stop.as_ref()?.cause {
        Cause::FailedPostStart(error) => Some(error),
        _ => None,
    }
}

fn ended_state(Ended { run, exit }: &Ended, host: Host) -> ContainerState {
    let terminated = ContainerStateTerminated {
        container_id: Some(container_id(run, host)),
        started_at: Some(Time(exit.started_at.unwrap_or(exit.finished_at))),
        finished_at: Some(Time(exit.finished_at)),
        ..terminated(exit)
    };
    ContainerState { terminated: Some(terminated), ..ContainerState::default() }
}

fn terminated(exit: &Exit) -> ContainerStateTerminated {
    let reason = match (exit.reason.as_str(), exit.code) {
        ("", 0) => "Completed",
        ("", _) => "Error",
        (given, _) => given,
    };
    ContainerStateTerminated {
        exit_code: exit.code,
        reason: Some(reason.into()),
        message: Some(exit.message.clone()).filter(|message| !message.is_empty()),
        ..ContainerStateTerminated::default()
    }
}

fn container_id(run: &Run, host: Host) -> String {
    format!("{}://{}", host.runtime, run.id.id)
}

fn mount_status(mount: &VolumeMount, host: Host) -> VolumeMountStatus {
    let read_only = mount.read_only.filter(|read_only| *read_only);
    let recursive =
        host.has_recursive_read_only && matches!(mount.recursive_read_only.as_deref(), Some("Enabled" | "IfPossible"));
    VolumeMountStatus {
        name: mount.name.clone(),
        mount_path: mount.mount_path.clone(),
        read_only,
        recursive_read_only: read_only.map(|_| if recursive { "Enabled" } else { "Disabled" }.into()),
    }
}
