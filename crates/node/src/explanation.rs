//! What a node can tell of one pod: how it stands, what it waits for, and what has happened to it.
//!
//! As JSON, this is what `minke why --json` prints. Fields and variants may be added, but to change or remove one is
//! to change [`VERSION`].

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub version: u32,
    pub now: Moment,
    pub pod: PodSummary,
    /// In starting order.
    pub containers: Vec<ContainerSummary>,
    /// In the order in which they began.
    pub timeline: Vec<Entry>,
    pub dropped: Option<Dropped>,
    /// The uids of the node's other pods with this name and namespace, newest first.
    pub namesakes: Vec<String>,
}

/// What a pod can be asked for by.
#[derive(Clone, Debug, PartialEq)]
pub struct KnownPod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub is_removed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PodSummary {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub stage: Stage,
    pub phase: Option<String>,
    pub ready: bool,
    /// Those of its status, such as `Evicted`.
    pub reason: Option<String>,
    pub message: Option<String>,
    /// The runtime's id of its sandbox, while it has one that works.
    pub sandbox: Option<String>,
    /// What the pod as a whole waits for.
    pub waiting: Option<Waiting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// The runtime has it from an earlier process of the node, and no source has named it since.
    Unclaimed,
    /// The node has yet to decide anything about it.
    Arriving,
    Active,
    Stopping,
    Releasing,
    Finished,
    Removing,
    Removed,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerSummary {
    pub name: String,
    /// `init`, `sidecar`, `app` or `ephemeral`.
    pub role: String,
    /// `None` unless it is running.
    pub running_since: Option<Moment>,
    pub ready: bool,
    pub restarts: u32,
    pub last_exit: Option<LastExit>,
    pub waiting: Option<Waiting>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastExit {
    pub code: i32,
    pub reason: Option<String>,
    pub at: Option<Moment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    /// One word, for programs.
    pub reason: String,
    pub message: String,
    /// When the wait ends or the next try is made, where a clock decides that.
    pub until: Option<Moment>,
    /// How the last try failed, if `message` does not say.
    pub last_failure: Option<String>,
}

/// One thing that happened, or several alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// When it began.
    pub at: Moment,
    pub kind: Kind,
    pub outcome: Outcome,
    /// `None` if it is about the whole pod.
    pub container: Option<Box<str>>,
    /// The restart count of the container's run.
    pub run: Option<u32>,
    /// What it was done to or with, which depends on the kind.
    pub subject: Option<Box<str>>,
    /// The error, if it failed.
    pub detail: Option<Box<str>>,
    pub exit_code: Option<i32>,
    /// Of an exit, it is how long the run had lasted.
    #[serde(rename = "tookMs", with = "millis")]
    pub took: Option<Duration>,
    /// How many are folded into it. `detail`, `took` and `last_at` are those of the last.
    pub count: u32,
    pub last_at: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Accepted,
    /// A new process of the node took the pod up. Earlier entries are what the runtime could tell.
    Resumed,
    SpecChanged,
    ReferencesChanged,
    Phase,
    Readiness,
    Event,
    Deleted,
    DeadlineMoved,
    MountVolumes,
    RefreshVolumes,
    RenewTokens,
    ReleaseVolumes,
    StartSandbox,
    SandboxDied,
    StopSandbox,
    RemoveSandbox,
    RemoveLogs,
    RemoveFiles,
    FindImage,
    PullImage,
    Create,
    Start,
    PostStartHook,
    PreStopHook,
    StartupProbe,
    LivenessProbe,
    ReadinessProbe,
    Resize,
    /// The decision to stop a container.
    Stop,
    Signal,
    Kill,
    Exit,
    Backoff,
    RemoveContainer,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Done,
    /// An image is not on the node.
    Absent,
    Failed,
    /// It had lost its purpose.
    Cancelled,
    Underway,
    #[serde(other)]
    Other,
}

/// The entries that there was no room for. Others from between these moments may have been kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    pub count: u64,
    pub from: Moment,
    pub to: Moment,
}

/// Written in UTC, to the millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub Timestamp);

impl Moment {
    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }
}

impl Entry {
    /// Something about the whole pod that took no time and went well.
    pub fn new(at: Moment, kind: Kind) -> Self {
        Self {
            at,
            kind,
            outcome: Outcome::Done,
            container: None,
            run: None,
            subject: None,
            detail: None,
            exit_code: None,
            took: None,
            count: 1,
            last_at: at,
        }
    }
}

impl Kind {
    pub fn is_probe(self) -> bool {
        matches!(self, Self::StartupProbe | Self::LivenessProbe | Self::ReadinessProbe)
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.3}", self.0))
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

/// Milliseconds, with three decimals.
mod millis {
    use super::{Deserialize, Deserializer, Duration, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(took: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
        took.map(|took| took.as_micros() as f64 / 1000.0).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
        let millis = Option::<f64>::deserialize(deserializer)?;
        Ok(millis.map(|millis| Duration::from_micros((millis * 1000.0).round() as u64)))
    }
}
