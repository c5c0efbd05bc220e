//! What the owner reports.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ContainerUser, Pod};
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Ticket;

/// News about the pod. Any of it may come late, twice, or ahead of the result that would explain it.
#[derive(Clone, Debug)]
pub enum Input {
    /// A newer version of the pod's object. One with a `deletionTimestamp` is also an [`Ending::Delete`].
    /// Its containers' resources are those that the node has allocated.
    Updated(Arc<Pod>),
    /// Whether the pod asks for other resources than those, which it cannot have.
    ResizePending(Option<PendingResize>),
    /// While there is a reason, no sandbox is started.
    Hold(Option<String>),
    End(Ending),
    /// The result of an action.
    Finished(Ticket, Outcome),
    /// The container with this runtime id has exited.
    Exited {
        id: Arc<str>,
        exit: Exit,
    },
    /// The sandbox with this id no longer works.
    SandboxDied {
        id: Arc<str>,
    },
    /// A ConfigMap or Secret that the pod names has appeared or changed, so what failed is tried again at once.
    ReferencesChanged,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PendingResize {
    /// Whether it would fit if other pods left.
    pub is_feasible: bool,
    pub message: String,
}

/// A reason to end the pod for good. A later one can shorten the grace period but never lengthen it.
#[derive(Clone, Debug)]
pub enum Ending {
    /// Stops the pod, then removes all that is left of it; a pod that has finished is kept until this comes.
    /// `None` is the spec's grace period, and zero is a force delete.
    Delete { grace: Option<Duration> },
    /// `max_grace` caps the spec's grace period. `node_pressure` tells an eviction that is the node's doing, and is
    /// marked `DisruptionTarget`, from one for the pod's own storage limits.
    Evict { message: String, max_grace: Option<Duration>, node_pressure: bool },
    /// Makes room for a critical pod.
    Preempt,
    /// The machine is shutting down. `max_grace` caps the spec's grace period.
    Shutdown { max_grace: Duration },
    /// Admission has refused the pod; observed before the first decision, nothing is ever started.
    /// `message` is the status's whole message, as in `Pod was rejected: ...`.
    Reject { reason: String, message: String },
}

/// How an [`Action`](crate::Action) went. One that does not fit the action counts as a failure.
#[derive(Clone, Debug)]
pub enum Outcome {
    Done,
    /// `ips` is ignored for a pod on the host's network.
    SandboxStarted {
        id: Arc<str>,
        ips: Vec<IpAddr>,
    },
    Image(Image),
    ImageAbsent,
    InvalidImageName(String),
    Created {
        id: Arc<str>,
    },
    /// The container's configuration cannot be made: a Secret is missing, say, or `runAsNonRoot` is not met.
    ConfigError(String),
    /// `user` is for the status, where the runtime tells it.
    Started {
        user: Option<ContainerUser>,
    },
    /// The start came to nothing through no fault of the container's. That is no run, and the container is made anew.
    Undone,
    Probed(ProbeResult),
    Failed(String),
}

impl Outcome {
    /// What to say of an outcome that was not the one hoped for.
    pub(crate) fn into_error(self) -> String {
        match self {
            Self::Failed(message) | Self::ConfigError(message) | Self::InvalidImageName(message) => message,
            other => format!("unexpected result {other:?}"),
        }
    }
}

/// An image that is on the node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The runtime's id, to create containers from.
    pub id: Arc<str>,
    /// The status's `imageID`: a repository digest if there is one, else the id.
    pub reference: Arc<str>,
    /// In bytes.
    pub size: u64,
}

/// What a probe found. The text is its output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProbeResult {
    Success,
    /// A success that deserves an event, such as a redirect that was not followed.
    Warning(String),
    Failure(String),
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub code: i32,
    /// Such as `OOMKilled`. If empty, it is `Completed` or `Error` by the code.
    pub reason: String,
    /// The termination message, or the runtime's.
    pub message: String,
    /// `None` if the program never ran, or the runtime does not know.
    pub started_at: Option<Timestamp>,
    pub finished_at: Timestamp,
}

impl Exit {
    /// The end of a container of which the runtime has no record.
    pub fn lost(now: Timestamp) -> Self {
        Self {
            code: 137,
            reason: "ContainerStatusUnknown".into(),
            message: "The container could not be located when the pod was terminated".into(),
            started_at: None,
            finished_at: now,
        }
    }

    pub(crate) fn start_error(message: String, now: Timestamp) -> Self {
        Self { code: 128, reason: "StartError".into(), message, started_at: None, finished_at: now }
    }
}
