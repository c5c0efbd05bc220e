//! The parts of a container's spec that cannot change, read once.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{self as api, LifecycleHandler, Pod, Probe};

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
    pub(crate) grace: Duration,
    pub(crate) post_start: Option<Arc<LifecycleHandler>>,
    pub(crate) pre_stop: Option<Arc<LifecycleHandler>>,
    pub(crate) startup: Option<Arc<Probe>>,
    pub(crate) liveness: Option<Arc<Probe>>,
    pub(crate) readiness: Option<Arc<Probe>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Init,
    Sidecar,
    App,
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
                (Role::Init, Restart::Always) => Restart::OnFailure,
                (_, policy) => policy,
            },
            pull: match container.image_pull_policy.as_deref() {
                Some("Always") => Pull::Always,
                Some("Never") => Pull::Never,
                _ => Pull::IfNotPresent,
            },
            grace: grace_period(pod),
            post_start: hooks.and_then(|hooks| hooks.post_start.clone()).map(Arc::new),
            pre_stop: hooks.and_then(|hooks| hooks.pre_stop.clone()).map(Arc::new),
            startup: container.startup_probe.clone().map(Arc::new),
            liveness: container.liveness_probe.clone().map(Arc::new),
            readiness: container.readiness_probe.clone().map(Arc::new),
        }
    }
}

impl Restart {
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

/// A pod's containers in the order in which they start.
pub(crate) fn containers(pod: &Pod) -> impl Iterator<Item = (Role, &api::Container)> {
    pod.spec.iter().flat_map(|spec| {
        let init = spec.init_containers.iter().flatten().map(|container| match container.restart_policy.as_deref() {
            Some("Always") => (Role::Sidecar, container),
            _ => (Role::Init, container),
        });
        init.chain(spec.containers.iter().map(|container| (Role::App, container)))
    })
}

pub(crate) fn image_of(container: &api::Container) -> &str {
    container.image.as_deref().unwrap_or_default()
}
