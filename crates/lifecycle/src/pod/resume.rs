//! Taking up a pod that ran before the node started, from what the runtime has of it, its last status and its marks.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodStatus};

use super::sandbox::Sandbox;
use super::{Lifecycle, Volumes};
use crate::container::Container;
use crate::container::spec::{Role, grace_period};
use crate::status::Transitions;
use crate::time::seconds;
use crate::{Ending, Now, Remains, Settings};

impl Lifecycle {
    /// As [`new`](Self::new), for a pod that may have run already. Whatever runs is left running.
    ///
    /// If its sandbox works and a container was made in it, its volumes are taken to be mounted.
    pub fn resume(pod: Arc<Pod>, remains: &Remains, settings: Settings, now: Now) -> Self {
        let mut lifecycle = Self::blank(pod.clone(), settings, now);
        let status = remains.status.clone().or_else(|| pod.status.clone()).unwrap_or_default();
        if let Some(start) = &status.start_time {
            (lifecycle.accepted.wall, lifecycle.prior_age) = (start.0, now.age_of(start.0));
        }
        lifecycle.transitions = Transitions::resume(&status, now.wall);
        lifecycle.resume_containers(remains, &status);

        let had_sandbox = lifecycle.containers.iter().any(|container| container.last.is_some());
        let last_ips = status.pod_ips.iter().flatten().filter_map(|each| each.ip.parse().ok()).collect();
        lifecycle.sandbox = Sandbox::resume(remains, had_sandbox, last_ips, &lifecycle.agenda);
        let is_in_use = |sandbox: &Arc<str>| remains.runs.iter().any(|run| run.sandbox == *sandbox);
        let are_mounted = lifecycle.sandbox.ready().is_some_and(is_in_use);
        lifecycle.volumes = if are_mounted { Volumes::Mounted } else { Volumes::Mounting };
        if lifecycle.containers.iter().any(Container::is_resizing) {
            lifecycle.begin_resize();
        }
        lifecycle.verdict.clone_from(&remains.marks.verdict);
        remains.marks.deadline.into_iter().for_each(|deadline| lifecycle.stop_by(deadline));
        lifecycle.end_if_finished(Some(&status));
        lifecycle.end_if_finished(pod.status.as_ref());
        if let Some(deadline) = &pod.metadata.deletion_timestamp {
            // The timestamp is when the grace period ends, cut to a whole second.
            let left = Duration::try_from(deadline.0.duration_since(now.wall)).unwrap_or_default() + seconds(1);
            let grace = pod.metadata.deletion_grace_period_seconds.map_or(grace_period(&pod), seconds);
            lifecycle.end(Ending::Delete { grace: Some(grace.min(left)) });
        }
        lifecycle
    }

    /// Whether the pod's volumes have been set up, and not released.
    pub fn has_volumes(&self) -> bool {
        self.volumes == Volumes::Mounted
    }

    fn resume_containers(&mut self, remains: &Remains, status: &PodStatus) {
        let lists = [&status.init_container_statuses, &status.container_statuses, &status.ephemeral_container_statuses];
        let shown = |name: &str| -> Option<&ContainerStatus> {
            lists.into_iter().flatten().flatten().find(|each| each.name == name)
        };
        // From the last, because a container that was made in this sandbox shows that all before it had their turn.
        let mut is_behind_the_front = false;
        for container in self.containers.iter_mut().rev() {
            let shown = shown(&container.spec.name);
            let has_been_made = container.resume(remains, shown, is_behind_the_front, &mut self.agenda);
            is_behind_the_front |= has_been_made && container.spec.role != Role::Ephemeral;
        }
    }
}
