//! What the runtime and a keeper say to each other.
//!
//! A connection carries one request and its replies, so nothing is multiplexed, and hanging up cancels.

#[cfg(test)]
mod samples;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The first byte of every message and record. A keeper can be older than the runtime that talks to it.
///
/// Within a version a field may be added, with a default, if an older keeper can safely ignore it.
pub const VERSION: u8 = 2;

/// A keeper's socket, within its directory.
pub(crate) const SOCKET: &str = "keeper.sock";

/// A container's OCI runtime configuration, within its bundle.
pub const CONFIG: &str = "config.json";

/// The root that the configuration names, within the bundle. It is mounted there only for a [`Handler`], and whoever
/// removes the bundle must unmount it first.
pub const ROOT: &str = "rootfs";

/// Leads to the pod's user namespace, if it has one, within its keeper's directory.
pub const USER_NAMESPACE: &str = "userns";

/// Begins the name that the configuration gives as an image volume's source, within the bundle. It is mounted there as
/// [`ROOT`] is. There is nothing at that name otherwise, so a keeper that knows no image volumes fails.
pub const IMAGE_VOLUME_PREFIX: &str = "image-";

/// The most that come with one message, which is the kernel's limit.
pub const MAX_DESCRIPTORS: usize = 253;

/// How much of each output may wait for an attached client, before that client is cut off.
pub const MAX_SPOOLED_BYTES: u64 = 32 << 20;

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
    /// Asks for a user namespace, which owns the others. The pod must then have all of those of its own.
    pub users: Option<Users>,
}

/// The host's ids that a pod sees as 0 and up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Users {
    pub uids: IdRange,
    pub gids: IdRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdRange {
    pub first: u32,
    pub length: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a connection has one request, which is never stored")]
pub enum Request {
    /// Answered by [`Reply::Started`], and later [`Reply::Exited`]. The container outlives the connection. Any
    /// descriptor that comes with this is held for as long as it runs.
    Start(Container),
    /// Takes the place of the connection that started a container. Answered at once by [`Reply::Absent`], or by
    /// [`Reply::Done`] and then as that one was.
    Watch { container: String },
    /// Answered by [`Reply::Started`] with the command's outputs and then its input, and later [`Reply::Exited`].
    /// Hanging up kills the command.
    Exec { container: String, command: Command },
    /// Comes with an empty file for stdout, one for stderr, and an eventfd. The output from now on is written to the
    /// files, and the eventfd is raised each time. A file's offset says how far the client has read.
    ///
    /// Answered by [`Reply::Done`], with the container's input if it is asked for and there is one. A second
    /// [`Reply::Done`] follows the last of the output.
    Attach { container: String, input: bool },
    /// Answered by [`Reply::Done`] once the output goes to a file opened anew.
    ReopenLog { container: String },
    /// Answered by [`Reply::Done`], also when the container has exited. Under a [`Handler`] every signal kills.
    Signal { container: String, signal: i32 },
    /// Answered by [`Reply::Done`] with a non-blocking TCP socket of the pod's network.
    Socket { ipv6: bool },
    /// Kills every process, and ends the keeper.
    Quit,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Container {
    pub id: String,
    /// The directory that holds [`CONFIG`].
    pub bundle: PathBuf,
    /// Mounted as the root that the configuration names.
    pub overlay: Overlay,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_volumes: Vec<ImageVolume>,
    /// `None` discards the output.
    pub log: Option<PathBuf>,
    /// The output is not read while more than this follows the hole at the log's start.
    pub max_unread_log_bytes: Option<u64>,
    pub stdin: Stdin,
    /// The container whose process namespace the configuration names by a process id. It must still run once that
    /// namespace is joined, which proves that the id was still its own.
    pub pids_of: Option<String>,
    /// `None` is the keeper's own launcher.
    pub handler: Option<Handler>,
    /// Keeps the last reply in the bundle, for [`last_report`](crate::last_report).
    pub keep_record: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stdin {
    Empty,
    /// It never ends.
    Open,
    /// It is handed to the first client that attaches to it, and ends when that one closes it.
    Once,
}

/// A program with the command line of an OCI runtime, such as crun.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handler {
    /// An absolute path.
    pub program: PathBuf,
    /// The directory that it is given as `--root`.
    pub state: PathBuf,
    /// Given before every verb.
    #[serde(default)]
    pub options: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub arguments: Vec<String>,
    /// Asks for a terminal, which is then both its input and its one output.
    pub terminal: Option<TerminalSize>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TerminalSize {
    pub columns: u16,
    pub rows: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlay {
    /// Bottom first, and at least one.
    pub layers: Vec<PathBuf>,
    /// An empty directory for what the container writes.
    pub scratch: PathBuf,
}

/// An image, or a part of it, that is mounted read-only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImageVolume {
    /// What the configuration's mount calls it. See [`IMAGE_VOLUME_PREFIX`].
    pub source: PathBuf,
    /// Bottom first.
    pub layers: Vec<PathBuf>,
    /// Within the image.
    pub path: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// Comes with the keeper's pidfd and its network namespace.
    Ready {
        keeper_pid: i32,
        reaper_pid: Option<i32>,
    },
    /// The program has been executed.
    Started {
        pid: i32,
        /// Nanoseconds since the Unix epoch, as are the other times.
        at: i64,
    },
    Exited(Exit),
    Done,
    /// No such container is running or being launched.
    Absent,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// The program's own, or 128 plus the signal that killed it.
    pub code: i32,
    pub started_at: i64,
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

impl IdRange {
    /// `None` for an id that the pod does not have.
    pub fn on_host(self, id: u32) -> Option<u32> {
        self.first.checked_add(id).filter(|_| id < self.length)
    }
}

impl Handler {
    /// All of the program's environment.
    pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
}

impl TerminalSize {
    pub fn apply_to(self, terminal: impl std::os::fd::AsFd) -> io::Result<()> {
        let size = rustix::termios::Winsize { ws_col: self.columns, ws_row: self.rows, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(rustix::termios::tcsetwinsize(terminal, size)?)
    }
}

pub(crate) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![VERSION];
    serde_json::to_writer(&mut bytes, message)?;
    Ok(bytes)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    match bytes.split_first() {
        Some((&VERSION, json)) => Ok(serde_json::from_slice(json)?),
        Some((other, _)) => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!("it is in version {other} of the keeper protocol, and this minke speaks {VERSION}"),
        )),
        None => Err(io::Error::new(io::ErrorKind::InvalidData, "it is empty")),
    }
}
