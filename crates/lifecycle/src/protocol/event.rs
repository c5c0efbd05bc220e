//! Kubernetes events, with the reasons that tools match on.

use std::sync::Arc;

/// Something to record about the pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub severity: Severity,
    pub reason: String,
    pub message: String,
    /// The name of the container that it is about, if it is not about the whole pod.
    pub container: Option<Arc<str>>,
}

/// An event's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Normal,
    Warning,
}

impl Event {
    pub(crate) fn normal(reason: &str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Normal, reason: reason.into(), message: message.into(), container: None }
    }

    pub(crate) fn warning(reason: &str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::normal(reason, message) }
    }

    pub(crate) fn about(self, container: &Arc<str>) -> Self {
        Self { container: Some(container.clone()), ..self }
    }
}
