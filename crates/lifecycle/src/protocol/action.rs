//! What the owner is asked to do.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{LifecycleHandler, Probe, ResourceRequirements};
use serde::{Deserialize, Serialize};

use crate::{Event, Image, Instant};

/// The result of one decision, to be carried out in the order of its fields.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Plan {
    /// Work to abandon; it needs no answer. Only mounts, image look-ups, pulls, hooks, probes, resizes, signals and
    /// kills are ever cancelled.
    pub cancel: Vec<Ticket>,
    /// Work to start, all at once. Each is answered with [`Input::Finished`](crate::Input::Finished).
    pub start: Vec<(Ticket, Action)>,
    pub events: Vec<Event>,
    /// When to decide again, should nothing happen before. It replaces any earlier deadline.
    pub deadline: Option<Instant>,
}

/// Names one piece of work. It is never reused, so a late or repeated result is recognized and ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(crate) u64);

/// One run of one of the pod's containers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunId {
    /// The container's name in the spec.
    pub container: Arc<str>,
    /// The restart count of this run.
    pub attempt: u32,
    /// The runtime's id, without a scheme.
    pub id: Arc<str>,
}

/// A piece of work. Its [`Outcome`](crate::Outcome) is `Done` unless another is named here, or else `Failed`.
///
/// The owner retries nothing: what fails is asked for again, after a back-off, for as long as it is needed.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Sets up all the pod's volumes. It runs beside `StartSandbox`, and may follow a try that got half-way.
    MountVolumes,
    /// Outcome: `SandboxStarted`. A failure must leave no sandbox behind.
    StartSandbox { attempt: u32 },
    /// Looks for an image on the node. Outcome: `Image`, `ImageAbsent` or `InvalidImageName`.
    FindImage { container: Arc<str>, image: Arc<str> },
    /// Outcome: `Image` or `InvalidImageName`.
    PullImage { container: Arc<str>, image: Arc<str> },
    /// Outcome: `Created` or `ConfigError`. `image_name` is the spec's name for `image`; the newest spec may differ.
    CreateContainer { container: Arc<str>, attempt: u32, sandbox: Arc<str>, image_name: Arc<str>, image: Image },
    /// Outcome: `Started`. From here on the run's end must be reported with `Input::Exited`.
    StartContainer(RunId),
    /// Runs a hook, for as long as it takes. Sleep hooks never come here.
    RunHook { run: RunId, kind: HookKind, handler: Arc<LifecycleHandler> },
    /// Outcome: `Probed`, with a failure if `timeout` passes. `Failed` means that the runtime gave no answer, which
    /// is not held against the container.
    Probe { run: RunId, kind: ProbeKind, probe: Arc<Probe>, timeout: Duration },
    /// Gives a run new requests and limits, after making room for them in the pod's own. It must not be overtaken by
    /// an earlier one that was cancelled.
    ResizeContainer { run: RunId, resources: Arc<ResourceRequirements> },
    /// Fits the pod's own limits to its containers, all of which now have their new size. `count` tells resizes apart.
    ResizePod { count: u32 },
    /// Sends the stop signal and never SIGKILL. It may finish at once or only when the container has exited.
    Signal(RunId),
    /// Sends SIGKILL. It succeeds on a container that does not run.
    Kill(RunId),
    /// Removes a run that has ended or never began, with its log and its other files.
    RemoveContainer(RunId),
    /// Kills what still runs in a sandbox and frees its address. An exit not reported by then counts as lost.
    StopSandbox { id: Arc<str> },
    /// Removes a stopped sandbox with its containers.
    RemoveSandbox { id: Arc<str> },
    /// Undoes `MountVolumes`, also one that failed or was cancelled just now, and which this must not overtake.
    ReleaseVolumes,
    /// Removes all that the node still keeps for the pod, if anything, such as its logs. Always the last action.
    RemoveFiles,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookKind {
    PostStart,
    PreStop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProbeKind {
    Startup,
    Liveness,
    Readiness,
}

impl fmt::Display for ProbeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Startup => "startup",
            Self::Liveness => "liveness",
            Self::Readiness => "readiness",
        })
    }
}
