//! The parts of a container's spec that decisions rest on. Only its resources can change.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{self as api, EphemeralContainer, LifecycleHandler, Pod, Probe, ResourceRequirements};

use crate::time::seconds;

const DEFAULT_GRACE_SECONDS: i64 = 30;

#[derive(Debug)]
pub(crate) struct Spec {
    pub(crate) name: Arc<str>,
    /// The pod, as Kubernetes' messages name it.
    pub(crate) pod: String,
    pub(crate) role: Role,
    pub(crate) restart: Restart,
    pub(crate) pull: Pull,
    /// Those of the image volumes that it mounts.
    pub(crate) volume_images: Vec<(Arc<str>, Pull)>,
    pub(crate) grace: Duration,
    pub(crate) post_start: Option<Arc<LifecycleHandler>>,
    pub(crate) pre_stop: Option<Arc<LifecycleHandler>>,
    pub(crate) startup: Option<Arc<Probe>>,
    pub(crate) liveness: Option<Arc<Probe>>,
    pub(crate) readiness: Option<Arc<Probe>>,
    /// What the node has allocated to it.
    pub(crate) resources: Arc<ResourceRequirements>,
    /// The resources that it must be restarted to be given more or less of.
    restarts_for: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Init,
    Sidecar,
    App,
    /// Added to a running pod. It runs once, waits for no other container, and decides nothing.
    Ephemeral,
}

impl Role {
    /// Whether it is one of `initContainers`.
    pub(crate) fn precedes_apps(self) -> bool {
        matches!(self, Self::Init | Self::Sidecar)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Restart {
    Always,
    OnFailure,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pull {
    Always,
    IfNotPresent,
    Never,
}

impl Spec {
    pub(crate) fn new(pod: &Pod, role: Role, container: &api::Container) -> Self {
        let meta = &pod.metadata;
        let [name, namespace, uid] = [&meta.name, &meta.namespace, &meta.uid].map(|part| part.as_deref().unwrap_or(""));
        let hooks = container.lifecycle.as_ref();
        Self {
            name: container.name.as_str().into(),
            pod: format!("{name}_{namespace}({uid})"),
            role,
            restart: match (role, Restart::of(pod)) {
                (Role::Sidecar, _) => Restart::Always,
                (Role::Ephemeral, _) => Restart::Never,
                (Role::Init, Restart::Always) => Restart::OnFailure,
                (_, policy) => policy,
            },
            pull: Pull::of(&container.image_pull_policy),
            volume_images: volume_images(pod, container),
            grace: grace_period(pod),
            post_start: hooks.and_then(|hooks| hooks.post_start.clone()).map(Arc::new),
            pre_stop: hooks.and_then(|hooks| hooks.pre_stop.clone()).map(Arc::new),
            startup: container.startup_probe.clone().map(Arc::new),
            liveness: container.liveness_probe.clone().map(Arc::new),
            readiness: container.readiness_probe.clone().map(Arc::new),
            resources: Arc::new(container.resources.clone().unwrap_or_default()),
            restarts_for: (container.resize_policy.iter().flatten())
                .filter(|policy| policy.restart_policy == "RestartContainer")
                .map(|policy| policy.resource_name.clone())
                .collect(),
        }
    }

    /// Whether a run that has `actual` cannot be given the spec's resources in place.
    pub(crate) fn must_restart_from(&self, actual: &ResourceRequirements) -> bool {
        self.restarts_for.iter().any(|name| {
            let amounts = |of: &ResourceRequirements| {
                [&of.requests, &of.limits].map(|side| side.as_ref().and_then(|side| side.get(name)).cloned())
            };
            amounts(actual) != amounts(&self.resources)
        })
    }
}

impl Pull {
    fn of(policy: &Option<String>) -> Self {
        match policy.as_deref() {
            Some("Always") => Self::Always,
            Some("Never") => Self::Never,
            _ => Self::IfNotPresent,
        }
    }
}

fn volume_images(pod: &Pod, container: &api::Container) -> Vec<(Arc<str>, Pull)> {
    let mounted: BTreeSet<_> = container.volume_mounts.iter().flatten().map(|mount| &mount.name).collect();
    let volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    let images = volumes.filter_map(|volume| volume.image.as_ref().filter(|_| mounted.contains(&volume.name)));
    images.map(|image| (image.reference.as_deref().unwrap_or_default().into(), Pull::of(&image.pull_policy))).collect()
}

impl Restart {
    pub(crate) fn follows(self, a_failure: bool) -> bool {
        self == Self::Always || self == Self::OnFailure && a_failure
    }

    pub(crate) fn of(pod: &Pod) -> Self {
        match pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()) {
            Some("Never") => Self::Never,
            Some("OnFailure") => Self::OnFailure,
            _ => Self::Always,
        }
    }
}

pub(crate) fn grace_period(pod: &Pod) -> Duration {
    seconds(pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds).unwrap_or(DEFAULT_GRACE_SECONDS))
}

/// A pod's containers in the order in which they start. The list only grows, and at its end.
pub(crate) fn containers(pod: &Pod) -> impl Iterator<Item = (Role, Cow<'_, api::Container>)> {
    pod.spec.iter().flat_map(|spec| {
        let init = spec.init_containers.iter().flatten().map(|container| match container.restart_policy.as_deref() {
            Some("Always") => (Role::Sidecar, container),
            _ => (Role::Init, container),
        });
        let lasting = init.chain(spec.containers.iter().map(|container| (Role::App, container)));
        let ephemeral = spec.ephemeral_containers.iter().flatten().map(as_container);
        (lasting.map(|(role, container)| (role, Cow::Borrowed(container))))
            .chain(ephemeral.map(|container| (Role::Ephemeral, Cow::Owned(container))))
    })
}

/// An ephemeral container has every field of any other, and a target.
pub fn as_container(ephemeral: &EphemeralContainer) -> api::Container {
    macro_rules! copy {
        ($($field:ident)*) => { api::Container { $($field: ephemeral.$field.clone()),* } };
    }
    copy!(
        args command env env_from image image_pull_policy lifecycle liveness_probe name ports readiness_probe
        resize_policy resources restart_policy restart_policy_rules security_context startup_probe stdin stdin_once
        termination_message_path termination_message_policy tty volume_devices volume_mounts working_dir
    )
}

pub(crate) fn image_of(container: &api::Container) -> &str {
    container.image.as_deref().unwrap_or_default()
}
