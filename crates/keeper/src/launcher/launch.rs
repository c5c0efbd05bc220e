//! A launch in flight, as the keeper sees it.

use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result, anyhow};
use minke_cgroups::{Cgroup, Hierarchies};
use rustix::process::Pid;

use super::{KeeperEnds, Pod, Report, Task, launch, report_failure};
use crate::child::Child;
use crate::protocol::Container;
use crate::sys::{self, Fork, Forked};
use crate::{Channel, Received, supervisor};

/// Readable when there is a report to read.
pub(crate) struct Launch {
    launcher: Child,
    /// Whether the launcher is a supervisor, which stays.
    is_supervised: bool,
    reports: Channel,
    cgroups: Hierarchies,
    /// The init, unless it is a supervisor's.
    init: Option<Child>,
    program: Option<Launched>,
    failure: Option<anyhow::Error>,
}

pub(crate) struct Launched {
    pub(crate) pid: i32,
    pub(crate) cgroup: Cgroup,
    pub(crate) ends: KeeperEnds,
}

impl Launch {
    pub(crate) fn begin(pod: Pod<'_>, container: &Container, task: Task<'_>) -> Result<Self> {
        let machine = pod.machine;
        let (reports, keeper) = Channel::pair()?;
        let launcher = match sys::fork(Fork::default()).context("forking a launcher")? {
            Forked::Parent(pid) => Child::adopt(pid)?,
            Forked::Child(process) => process.run(|| {
                let needed = match task {
                    Task::Container { pids_of } => [Some(machine.empty_mounts.as_fd()), pids_of],
                    Task::Exec { beside, .. } => [Some(beside), None],
                };
                let mut needed: Vec<_> = needed.into_iter().flatten().chain([keeper.as_fd()]).collect();
                needed.extend(pod.users.map(AsFd::as_fd));
                if container.handler.is_some() {
                    needed.extend(machine.descriptors());
                }
                if let Err(error) = sys::close_all_except(&needed) {
                    report_failure(&keeper, &error.into());
                } else if let Some(handler) = &container.handler {
                    supervisor::run(pod, handler, container, task, keeper);
                } else if let Err(error) = launch(pod, container, task, &keeper) {
                    report_failure(&keeper, &error);
                }
            }),
        };
        let (is_supervised, cgroups) = (container.handler.is_some(), machine.cgroups.clone());
        Ok(Self { launcher, is_supervised, reports, cgroups, init: None, program: None, failure: None })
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
                if !self.is_supervised {
                    let init = Child::adopt(Pid::from_raw(pid).context("the launcher reported no process")?)?;
                    if self.failure.is_some() {
                        init.kill();
                    }
                    self.init = Some(init);
                }
                let input = if fds.len() > outputs { fds.pop() } else { None };
                let ends = KeeperEnds { outputs: fds, input };
                self.program = Some(Launched { pid, cgroup: self.cgroups.cgroup(&cgroup)?, ends });
                Ok(())
            }
        }
    }

    pub(crate) fn abort(&mut self) {
        self.failure.get_or_insert(anyhow!("stopped before it had started"));
        // Not SIGKILL: a launcher that has forked an init must live to report it, or nothing would know to reap it.
        // So it blocks this signal from just before the fork.
        let _ = self.launcher.signal(libc::SIGTERM);
        self.init.iter().for_each(Child::kill);
    }

    /// For when [`Launch::read_report`] has returned false. Returns the child whose exit is the program's. After a
    /// failure no process is left.
    pub(crate) fn outcome(self) -> Result<(Child, Launched)> {
        let child = if self.is_supervised {
            Some(self.launcher.into_supervisor())
        } else {
            self.launcher.wait();
            self.init
        };
        match (child, self.program, self.failure) {
            (Some(child), Some(program), None) => Ok((child, program)),
            (child, _, failure) => {
                if let Some(child) = child {
                    child.kill();
                    child.wait();
                }
                Err(failure.unwrap_or_else(|| anyhow!("the launcher was killed")))
            }
        }
    }
}

impl AsFd for Launch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reports.as_fd()
    }
}
