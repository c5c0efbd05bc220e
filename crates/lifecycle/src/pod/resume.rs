//! Taking up a pod that ran before the node started, from what the runtime has of it, its last status and its marks.
//!
//! With marks that are the last word, the pod is *recalled*: put back as it stood, and then told what it has missed, as
//! news that comes late. No decision then rests on the wall clock. Without them, as after a reboot, where it stands is
//! *inferred* from the runtime and the status.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodStatus};

use super::sandbox::Sandbox;
use super::{Lifecycle, Stage, Volumes};
use crate::container::Container;
use crate::container::spec::{Role, grace_period};
use crate::marks::{Age, Standing};
use crate::status::Transitions;
use crate::time::seconds;
use crate::{Ending, Now, Remains, Settings};

impl Lifecycle {
    /// As [`new`](Self::new), for a pod that may have run already. Whatever runs is left running.
    pub fn resume(pod: Arc<Pod>, remains: &Remains, settings: Settings, now: Now) -> Self {
        let mut lifecycle = Self::blank(pod.clone(), settings, now);
        let (status, marks) =
            (remains.status.clone().or_else(|| pod.status.clone()).unwrap_or_default(), &remains.marks);
        lifecycle.start_time = status.start_time.as_ref().map_or(now.wall, |start| start.0);
        lifecycle.age = marks.age.unwrap_or(Age { at: now.boot, was: now.age_of(lifecycle.start_time) });
        lifecycle.transitions = Transitions::resume(&status, now.wall);
        lifecycle.resume_resize_conditions(&status);
        lifecycle.verdict.clone_from(&marks.verdict);
        match marks.standing.as_ref().filter(|standing| standing.is_the_last_word(remains)) {
            Some(standing) => lifecycle.recall(standing, remains, &status),
            None => lifecycle.infer(remains, &status),
        }

        // A container is made only once the volumes are there.
        let is_in_use = |sandbox: &Arc<str>| remains.runs.iter().any(|run| run.sandbox == *sandbox);
        if lifecycle.volumes == Volumes::Mounting && lifecycle.sandbox.ready().is_some_and(is_in_use) {
            lifecycle.volumes = Volumes::Mounted;
        }
        if lifecycle.resize.in_progress.is_none() && lifecycle.containers.iter().any(Container::is_resizing) {
            lifecycle.begin_resize();
        }
        lifecycle.end_if_finished(Some(&status));
        lifecycle.update(pod);
        lifecycle
    }

    /// Whether the pod's volumes have been set up, and not released.
    pub fn has_volumes(&self) -> bool {
        self.volumes == Volumes::Mounted
    }

    fn recall(&mut self, standing: &Standing, remains: &Remains, status: &PodStatus) {
        if let Some(deadline) = remains.marks.deadline {
            self.stage = Stage::Stopping { deadline };
        }
        self.volumes = standing.volumes;
        self.sandbox = Sandbox::recall(&standing.sandbox, remains, last_ips(status), &self.agenda);
        for container in &mut self.containers {
            let Some(marks) = standing.containers.get(&*container.spec.name) else { continue };
            container.recall(marks, remains, shown(status, &container.spec.name), &mut self.agenda);
        }
    }

    fn infer(&mut self, remains: &Remains, status: &PodStatus) {
        // From the last, because a container that was made in this sandbox shows that all before it had their turn.
        let mut is_behind_the_front = false;
        for container in self.containers.iter_mut().rev() {
            let shown = shown(status, &container.spec.name);
            let has_been_made = container.infer(remains, shown, is_behind_the_front, &mut self.agenda);
            is_behind_the_front |= has_been_made && container.spec.role != Role::Ephemeral;
        }
        let had_sandbox = self.containers.iter().any(|container| container.last.is_some());
        self.sandbox = Sandbox::infer(remains, had_sandbox, last_ips(status), &self.agenda);
        self.volumes = Volumes::Mounting;

        let meta = &self.pod.metadata;
        match (remains.marks.deadline, &meta.deletion_timestamp) {
            (Some(deadline), _) => self.stop_by(deadline),
            (None, Some(deadline)) => {
                // The timestamp is when the grace period ends, cut to a whole second.
                let left = Duration::try_from(deadline.0.duration_since(self.agenda.now.wall)).unwrap_or_default();
                let grace = meta.deletion_grace_period_seconds.map_or(grace_period(&self.pod), seconds);
                self.end(Ending::Delete { grace: Some(grace.min(left + seconds(1))) });
            }
            (None, None) => {}
        }
    }
}

fn shown<'a>(status: &'a PodStatus, container: &str) -> Option<&'a ContainerStatus> {
    let lists = [&status.init_container_statuses, &status.container_statuses, &status.ephemeral_container_statuses];
    lists.into_iter().flatten().flatten().find(|each| each.name == container)
}

fn last_ips(status: &PodStatus) -> Vec<IpAddr> {
    status.pod_ips.iter().flatten().filter_map(|each| each.ip.parse().ok()).collect()
}
