//! A child process that is known by its pidfd.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};

use crate::sys;

/// Readable once it has exited. Its id stays its own until [`Child::wait`], since nothing else reaps it.
pub(crate) struct Child {
    pid: Pid,
    pidfd: OwnedFd,
}

impl Child {
    pub(crate) fn adopt(pid: Pid) -> io::Result<Self> {
        Ok(Self { pid, pidfd: rustix::process::pidfd_open(pid, PidfdFlags::empty())? })
    }

    pub(crate) fn pid(&self) -> Pid {
        self.pid
    }

    pub(crate) fn signal(&self, signal: i32) -> io::Result<()> {
        match sys::send_signal(self.pidfd.as_fd(), signal) {
            Err(error) if error.raw_os_error() != Some(libc::ESRCH) => Err(error),
            _ => Ok(()),
        }
    }

    /// Kills it, and the process group that it leads, if any.
    pub(crate) fn kill(&self) {
        // Either fails only when there is nothing left to kill.
        let _ = rustix::process::kill_process_group(self.pid, Signal::KILL);
        let _ = self.signal(libc::SIGKILL);
    }

    /// Blocks until it exits. Returns its exit code, or 128 plus the signal that killed it.
    pub(crate) fn wait(self) -> i32 {
        const UNKNOWN: i32 = 255;
        let status =
            retry_on_intr(|| rustix::process::waitid(WaitId::PidFd(self.pidfd.as_fd()), WaitIdOptions::EXITED));
        let Ok(Some(status)) = status else { return UNKNOWN };
        status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(UNKNOWN)
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }
}
