//! A launch in flight, as the keeper sees it.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use minke_cgroups::{Cgroup, Hierarchies};
use rustix::process::Pid;

use super::{Report, Task, launch, report_failure};
use crate::child::Child;
use crate::spawner::Machine;
use crate::sys::{self, Fork, Forked};
use crate::{Channel, Received};

/// Readable when there is a report to read.
pub(crate) struct Launch {
    launcher: Child,
    reports: Channel,
    cgroups: Hierarchies,
    launched: Option<Launched>,
    failure: Option<anyhow::Error>,
}

pub(crate) struct Launched {
    pub(crate) child: Child,
    pub(crate) cgroup: Cgroup,
    /// Stdout and stderr, or a terminal. They do not block.
    pub(crate) outputs: Vec<OwnedFd>,
    pub(crate) stdin: Option<OwnedFd>,
}

impl Launch {
    pub(crate) fn begin(machine: &Machine, bundle: &Path, task: Task<'_>) -> Result<Self> {
        let (reports, keeper) = Channel::pair()?;
        let launcher = match sys::fork(Fork::default()).context("forking a launcher")? {
            Forked::Parent(pid) => Child::adopt(pid)?,
            Forked::Child(process) => process.run(|| {
                let needed = match task {
                    Task::Container(_) => machine.empty_mounts.as_fd(),
                    Task::Exec { beside, .. } => beside,
                };
                let closed = sys::close_all_except(&[keeper.as_fd(), needed]).map_err(Into::into);
                if let Err(error) = closed.and_then(|()| launch(machine, bundle, task, &keeper)) {
                    report_failure(&keeper, &error);
                }
            }),
        };
        Ok(Self { launcher, reports, cgroups: machine.cgroups.clone(), launched: None, failure: None })
    }

    /// Returns whether more may come.
    pub(crate) fn read_report(&mut self) -> bool {
        match self.reports.receive() {
            Ok(Some(report)) => {
                if let Err(error) = self.take(report) {
                    self.failure.get_or_insert(error);
                }
                true
            }
            Ok(None) => false,
            Err(error) => {
                self.failure.get_or_insert(error.into());
                false
            }
        }
    }

    fn take(&mut self, Received { message, mut fds }: Received<Report>) -> Result<()> {
        match message {
            Report::Failed(cause) => Err(anyhow!(cause)),
            Report::Forked { pid, cgroup, outputs } => {
                let child = Child::adopt(Pid::from_raw(pid).context("the launcher reported no process")?)?;
                if self.failure.is_some() {
                    child.kill();
                }
                let stdin = if fds.len() > outputs { fds.pop() } else { None };
                self.launched = Some(Launched { child, cgroup: self.cgroups.cgroup(&cgroup)?, outputs: fds, stdin });
                Ok(())
            }
        }
    }

    pub(crate) fn abort(&mut self) {
        self.failure.get_or_insert(anyhow!("stopped before it had started"));
        // Not SIGKILL: a launcher that has forked an init must live to report it, or nothing would know to reap it.
        // So it blocks this signal from just before the fork.
        let _ = self.launcher.signal(libc::SIGTERM);
        if let Some(launched) = &self.launched {
            launched.child.kill();
        }
    }

    /// For when [`Launch::read_report`] has returned false. After a failure no process is left.
    pub(crate) fn outcome(self) -> Result<Launched> {
        let code = self.launcher.wait();
        match (self.launched, self.failure) {
            (Some(launched), None) => Ok(launched),
            (launched, failure) => {
                if let Some(Launched { child, .. }) = launched {
                    child.kill();
                    child.wait();
                }
                Err(failure.unwrap_or_else(|| anyhow!("the launcher ended with code {code}")))
            }
        }
    }
}

impl AsFd for Launch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reports.as_fd()
    }
}
