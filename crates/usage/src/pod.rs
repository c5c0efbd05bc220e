//! Finds what there is to measure in a pod.

use std::cmp::Reverse;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ContainerStatus;
use minke_cgroups::Cgroup;
use minke_meters::Interface;
use minke_node::PodView;

pub trait PodViewExt {
    fn uid(&self) -> &str;
    fn name(&self) -> &str;
    fn namespace(&self) -> &str;
    /// Whether its phase is Succeeded or Failed.
    fn has_finished(&self) -> bool;
    /// Of the containers that run, by name. It blocks.
    fn container_cgroups(&self) -> Vec<(String, Cgroup)>;
}

impl PodViewExt for PodView {
    fn uid(&self) -> &str {
        self.pod.metadata.uid.as_deref().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.pod.metadata.name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.pod.metadata.namespace.as_deref().unwrap_or_default()
    }

    fn has_finished(&self) -> bool {
        matches!(self.status.phase.as_deref(), Some("Succeeded" | "Failed"))
    }

    fn container_cgroups(&self) -> Vec<(String, Cgroup)> {
        let containers = LivePod::of(self.clone()).into_iter().flat_map(|pod| pod.containers);
        containers.filter_map(|(container, cgroup)| Some((container.name, cgroup?))).collect()
    }
}

/// A pod that has a sandbox, with its cgroups.
pub(crate) struct LivePod {
    pub view: PodView,
    pub cgroup: Cgroup,
    /// Not every runtime gives a sandbox a cgroup of its own.
    pub sandbox_cgroup: Option<Cgroup>,
    pub containers: Vec<(RunningContainer, Option<Cgroup>)>,
}

pub(crate) struct RunningContainer {
    pub name: String,
    /// Without the runtime's name.
    pub id: String,
    pub image: String,
    pub started: Option<Timestamp>,
}

impl LivePod {
    /// In order of namespace and name, with the newest first of those that share both.
    pub(crate) fn among(mut views: Vec<PodView>) -> Vec<Self> {
        views.sort_by(|a, b| precedence(a).cmp(&precedence(b)));
        views.into_iter().filter_map(Self::of).collect()
    }

    fn of(view: PodView) -> Option<Self> {
        let (cgroup, sandbox) = view.cgroup.clone().zip(view.sandbox_id.as_deref())?;
        let mut children = cgroup.children().ok()?;
        // minke's runtime has one scope for a sandbox, with the containers in it.
        let scopes = children.iter().filter(|child| child.is_scope() && child.name().starts_with("minke-"));
        children.extend(scopes.flat_map(|scope| scope.children().unwrap_or_default()).collect::<Vec<_>>());
        // CRI-O keeps its monitor beside the container, under the same id.
        let is_for = |name: &str, id: &str| name.contains(id) && !name.contains("conmon");
        let find = |id: &str| children.iter().find(|child| is_for(child.name(), id)).cloned();
        let containers = running_containers(&view).map(|container| (find(&container.id), container));
        let containers = containers.map(|(cgroup, container)| (container, cgroup)).collect();
        Some(Self { sandbox_cgroup: find(sandbox), containers, cgroup, view })
    }

    pub(crate) fn started(&self) -> Option<Timestamp> {
        self.view.status.start_time.as_ref().map(|time| time.0)
    }

    pub(crate) fn container_cgroups(&self) -> impl Iterator<Item = &Cgroup> {
        self.containers.iter().filter_map(|(_, cgroup)| cgroup.as_ref())
    }

    /// Seen through one of its processes. The sandbox's is preferred, as a container may have left the namespace.
    pub(crate) fn interfaces(&self) -> Option<Vec<Interface>> {
        let cgroups = self.sandbox_cgroup.iter().chain(self.container_cgroups());
        cgroups.flat_map(|cgroup| cgroup.processes().unwrap_or_default()).find_map(|pid| Interface::all_of(pid).ok())
    }
}

/// A pod that was deleted by force may still be stopping when its successor of the same name starts.
pub(crate) fn precedence(view: &PodView) -> impl Ord {
    (view.namespace(), view.name(), view.is_ending, Reverse(view.status.start_time.as_ref().map(|time| time.0)))
}

/// Of every kind: init containers, sidecars, apps and ephemeral containers.
pub(crate) fn running_containers(view: &PodView) -> impl Iterator<Item = RunningContainer> {
    let status = &view.status;
    let lists = [&status.init_container_statuses, &status.container_statuses, &status.ephemeral_container_statuses];
    lists.into_iter().flatten().flatten().filter_map(|status: &ContainerStatus| {
        let running = status.state.as_ref()?.running.as_ref()?;
        let id = status.container_id.as_deref()?.split_once("://").filter(|(_, id)| !id.is_empty())?.1.to_owned();
        let started = running.started_at.as_ref().map(|time| time.0);
        Some(RunningContainer { name: status.name.clone(), id, image: status.image.clone(), started })
    })
}
