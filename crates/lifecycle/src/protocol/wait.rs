//! Why a container is not simply running and ready, for people to read.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::time::spelled;
use crate::{HookKind, Instant, ProbeKind};

/// What a container waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub reason: Reason,
    /// When the wait ends or the next try is made, where a clock decides that.
    pub until: Option<Instant>,
}

/// Displays as a phrase that can follow the container's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The container ahead of it has not yet finished or started.
    Predecessor(Arc<str>),
    /// With the last try's error, if it failed.
    Volumes(Option<String>),
    /// With the last try's error, if it failed.
    Sandbox(Option<String>),
    FindingImage(Arc<str>),
    Pulling(Arc<str>),
    Starting,
    /// It could not be started. `reason` is the one in its status, such as `ErrImagePull`.
    Setback {
        reason: &'static str,
        message: String,
    },
    CrashBackoff(Duration),
    Hook(HookKind),
    /// A startup or readiness probe has yet to pass.
    Probe(ProbeKind),
    /// A sidecar is stopped only after this container has exited.
    Successor(Arc<str>),
    /// It has had its stop signal, and is killed when the wait ends.
    Signalled,
    Killed,
}

impl Reason {
    pub(crate) fn until(self, moment: Instant) -> Wait {
        Wait { reason: self, until: Some(moment) }
    }
}

impl From<Reason> for Wait {
    fn from(reason: Reason) -> Self {
        Self { reason, until: None }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Predecessor(name) => write!(f, "waiting for {name}"),
            Self::Volumes(None) => write!(f, "waiting for the pod's volumes"),
            Self::Volumes(Some(error)) => write!(f, "waiting for the pod's volumes: {error}"),
            Self::Sandbox(None) => write!(f, "waiting for the pod's sandbox"),
            Self::Sandbox(Some(error)) => write!(f, "waiting for the pod's sandbox: {error}"),
            Self::FindingImage(image) => write!(f, "looking for image {image}"),
            Self::Pulling(image) => write!(f, "pulling image {image}"),
            Self::Starting => write!(f, "starting"),
            Self::Setback { reason, message } => write!(f, "{reason}: {message}"),
            Self::CrashBackoff(delay) => write!(f, "backing off for {} before it restarts", spelled(*delay)),
            Self::Hook(HookKind::PostStart) => write!(f, "running its postStart hook"),
            Self::Hook(HookKind::PreStop) => write!(f, "running its preStop hook"),
            Self::Probe(kind) => write!(f, "waiting for its {kind} probe to pass"),
            Self::Successor(name) => write!(f, "stopping once {name} has exited"),
            Self::Signalled => write!(f, "signalled to stop"),
            Self::Killed => write!(f, "being killed"),
        }
    }
}
