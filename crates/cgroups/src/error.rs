//! What can go wrong, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::io::Errno;

use crate::Version;

pub type Result<T> = std::result::Result<T, Error>;

/// Each message is complete: it includes the system's own error, if there is one.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no cgroups are mounted at /sys/fs/cgroup; mount them with `mount -t cgroup2 none /sys/fs/cgroup`")]
    NotMounted,
    #[error("invalid {what} {value:?}: {reason}")]
    Invalid { what: &'static str, value: String, reason: &'static str },
    #[error("cgroup {cgroup} has no {controller} controller: {}", controller_advice(*.version))]
    NoController { cgroup: String, controller: String, version: Version },
    #[error(
        "cannot limit swap: this machine has swap, but its kernel does not account for it; \
         boot with swapaccount=1, or turn swap off with `swapoff -a`"
    )]
    NoSwapAccounting,
    #[error("cgroup {cgroup} still has processes {waited:?} after SIGKILL; they may be stuck on a disk or a mount")]
    StillPopulated { cgroup: String, waited: Duration },
    #[error("cannot {action} {}: {cause}{}", path.display(), io_advice(cause))]
    Io { action: String, path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(action: impl Into<String>, path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Io { action: action.into(), path: path.to_owned(), cause: cause.into() }
    }

    pub(crate) fn invalid(what: &'static str, value: impl ToString, reason: &'static str) -> Self {
        Self::Invalid { what, value: value.to_string(), reason }
    }

    pub(crate) fn errno(&self) -> Option<Errno> {
        match self {
            Self::Io { cause, .. } => Errno::from_io_error(cause),
            _ => None,
        }
    }

    /// Whether the file is not there, or went with its cgroup while it was open.
    pub(crate) fn is_absent(&self) -> bool {
        matches!(self.errno(), Some(Errno::NOENT | Errno::NODEV))
    }
}

/// Turns the absence of a file into `None`.
pub(crate) fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_absent() => Ok(None),
        other => other.map(Some),
    }
}

fn controller_advice(version: Version) -> &'static str {
    match version {
        Version::V1 => "mount it under /sys/fs/cgroup, or enable it on the kernel's command line",
        Version::V2 => {
            "either /sys/fs/cgroup/cgroup.controllers does not list it (enable it on the kernel's command line, or \
             delegate it to this container), or a parent cgroup holds processes, which keeps it from passing \
             controllers on (in a container, first move every process from /sys/fs/cgroup to a child cgroup)"
        }
    }
}

fn io_advice(cause: &io::Error) -> &'static str {
    match Errno::from_io_error(cause) {
        Some(Errno::ROFS) => "; cgroups must be mounted writable (in a container, make it privileged)",
        _ => "",
    }
}
