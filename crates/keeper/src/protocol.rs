//! What the runtime and a keeper say to each other.
//!
//! A connection carries one request and its replies, so nothing is multiplexed, and hanging up cancels.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A keeper's socket, within its directory.
pub(crate) const SOCKET: &str = "keeper.sock";

/// A container's OCI runtime configuration, within its bundle.
pub const CONFIG: &str = "config.json";

/// The first message to a new keeper. It answers [`Reply::Ready`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sandbox {
    /// Where the keeper listens. Only root may be able to enter it.
    pub directory: PathBuf,
    pub own_network: bool,
    pub own_ipc: bool,
    /// The name in the pod's own UTS namespace. `None` stays in the host's.
    pub hostname: Option<String>,
    /// By their paths under /proc/sys.
    pub sysctls: BTreeMap<PathBuf, String>,
    /// Asks for a process namespace that the containers share, with its PID 1 in this cgroup.
    pub reaper_cgroup: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered by [`Reply::Started`], and later [`Reply::Exited`]. The container outlives the connection.
    Start(Container),
    /// Answered by [`Reply::Started`] with the command's stdout and stderr, and later [`Reply::Exited`].
    /// Hanging up kills the command.
    Exec { container: String, command: Vec<String> },
    /// Answered by [`Reply::Done`], also when the container has exited.
    Signal { container: String, signal: i32 },
    /// Kills every process, and ends the keeper.
    Quit,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Container {
    pub id: String,
    /// The directory that holds [`CONFIG`].
    pub bundle: PathBuf,
    /// Mounted, for the container alone, as the root that the configuration names.
    pub overlay: Overlay,
    /// `None` discards the output.
    pub log: Option<PathBuf>,
    /// The output is not read while more than this follows the hole at the log's start.
    pub max_unread_log_bytes: Option<u64>,
    /// Gives the program an input that stays open, in place of /dev/null.
    pub stdin: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlay {
    /// Bottom first, and at least one.
    pub layers: Vec<PathBuf>,
    /// An empty directory for what the container writes.
    pub scratch: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// Comes with the keeper's pidfd and its network namespace.
    Ready {
        keeper_pid: i32,
        reaper_pid: Option<i32>,
    },
    /// The program has been executed.
    Started,
    Exited(Exit),
    Done,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// The program's own, or 128 plus the signal that killed it.
    pub code: i32,
    /// Nanoseconds since the Unix epoch.
    pub at: i64,
    pub out_of_memory: bool,
    /// Why some output is missing from the log.
    pub log_error: Option<String>,
}

impl Reply {
    pub(crate) fn failed(error: &anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}
