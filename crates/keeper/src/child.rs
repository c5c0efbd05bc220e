//! A child process that is known by its pidfd.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};

use crate::sys;

pub(crate) const UNKNOWN_CODE: i32 = 255;

/// Readable once it has exited. Its id stays its own until [`Child::wait`], since nothing else reaps it.
pub(crate) struct Child {
    pid: Pid,
    pidfd: OwnedFd,
    /// It stands for another process, which it kills on SIGTERM, and whose exit code it exits with.
    is_supervisor: bool,
}

impl Child {
    pub(crate) fn adopt(pid: Pid) -> io::Result<Self> {
        Ok(Self { pid, pidfd: rustix::process::pidfd_open(pid, PidfdFlags::empty())?, is_supervisor: false })
    }

    pub(crate) fn into_supervisor(self) -> Self {
        Self { is_supervisor: true, ..self }
    }

    pub(crate) fn pid(&self) -> Pid {
        self.pid
    }

    pub(crate) fn signal(&self, signal: i32) -> io::Result<()> {
        match sys::send_signal(self.pidfd.as_fd(), if self.is_supervisor { libc::SIGTERM } else { signal }) {
            Err(error) if error.raw_os_error() != Some(libc::ESRCH) => Err(error),
            _ => Ok(()),
        }
    }

    /// Kills it, and the process group that it leads, if any.
    pub(crate) fn kill(&self) {
        // Either fails only when there is nothing left to kill.
        if !self.is_supervisor {
            let _ = rustix::process::kill_process_group(self.pid, Signal::KILL);
        }
        let _ = self.signal(libc::SIGKILL);
    }

    /// Blocks until it exits. Returns its exit code, or 128 plus the signal that killed it.
    pub(crate) fn wait(self) -> i32 {
        let status =
            retry_on_intr(|| rustix::process::waitid(WaitId::PidFd(self.pidfd.as_fd()), WaitIdOptions::EXITED));
        let Ok(Some(status)) = status else { return UNKNOWN_CODE };
        exit_code(status.exit_status(), status.terminating_signal())
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }
}

pub(crate) fn exit_code(own: Option<i32>, signal: Option<i32>) -> i32 {
    own.or(signal.map(|signal| 128 + signal)).unwrap_or(UNKNOWN_CODE)
}

/// Without waiting. A pidfd is readable once its process has exited, and a socket once its peer has hung up.
pub(crate) fn is_readable(fd: BorrowedFd<'_>) -> bool {
    rustix::event::poll(&mut [PollFd::new(&fd, PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}
