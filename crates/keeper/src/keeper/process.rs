//! One container, or one command run inside a container, from its launch to its exit.

use std::mem;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use anyhow::{Result, bail};
use minke_cgroups::Cgroup;

use super::log::{Log, ReadBuffer};
use crate::Channel;
use crate::child::Child;
use crate::launcher::{Launch, Launched, Task};
use crate::protocol::{Container, Exit, Reply};
use crate::spawner::Machine;

pub(super) struct Process {
    role: Role,
    stage: Stage,
    client: Option<Channel>,
}

enum Role {
    Container { id: String, bundle: PathBuf, log: Log },
    Exec,
}

enum Stage {
    Launching(Launch),
    Running {
        child: Child,
        cgroup: Cgroup,
        /// Held so that the program's input does not end.
        _stdin: Option<OwnedFd>,
    },
    Over,
}

/// What a process is woken by.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Launch,
    Output(usize),
    Exit,
    ClientLeft,
}

impl Process {
    pub(super) fn start(machine: &Machine, container: Container) -> Result<Self> {
        let log = Log::open(container.log.as_deref(), container.max_unread_log_bytes)?;
        let launch = Launch::begin(machine, &container.bundle, Task::Container(&container))?;
        let role = Role::Container { id: container.id, bundle: container.bundle, log };
        Ok(Self { role, stage: Stage::Launching(launch), client: None })
    }

    /// Runs `command` inside this container.
    pub(super) fn exec(&self, machine: &Machine, command: &[String]) -> Result<Self> {
        let (Role::Container { bundle, .. }, Stage::Running { child, .. }) = (&self.role, &self.stage) else {
            bail!("the container is not running");
        };
        let launch = Launch::begin(machine, bundle, Task::Exec { beside: child.as_fd(), command })?;
        Ok(Self { role: Role::Exec, stage: Stage::Launching(launch), client: None })
    }

    pub(super) fn reporting_to(self, client: Channel) -> Self {
        Self { client: Some(client), ..self }
    }

    pub(super) fn is_container(&self, wanted: &str) -> bool {
        matches!(&self.role, Role::Container { id, .. } if id == wanted)
    }

    pub(super) fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over)
    }

    /// Any signal ends a launch, since there is no program yet to handle it.
    pub(super) fn signal(&mut self, signal: i32) -> Result<()> {
        match &mut self.stage {
            Stage::Launching(launch) => launch.abort(),
            Stage::Running { child, .. } => child.signal(signal)?,
            Stage::Over => {}
        }
        Ok(())
    }

    pub(super) fn kill(&mut self) {
        match &mut self.stage {
            Stage::Launching(launch) => launch.abort(),
            Stage::Running { child, .. } => child.kill(),
            Stage::Over => {}
        }
    }

    /// Whether its output is held back for the log's reader, who gives no sign when it has caught up.
    pub(super) fn awaits_reader(&mut self) -> bool {
        match &mut self.role {
            Role::Container { log, .. } => log.check_reader(),
            Role::Exec => false,
        }
    }

    pub(super) fn sources(&self) -> Vec<(Source, BorrowedFd<'_>)> {
        let mut sources = Vec::new();
        if let Role::Container { log, .. } = &self.role {
            sources.extend(log.open_streams().map(|(index, fd)| (Source::Output(index), fd)));
        }
        match &self.stage {
            Stage::Launching(launch) => sources.push((Source::Launch, launch.as_fd())),
            Stage::Running { child, .. } => sources.push((Source::Exit, child.as_fd())),
            Stage::Over => {}
        }
        sources.extend(self.client.iter().map(|client| (Source::ClientLeft, client.as_fd())));
        sources
    }

    pub(super) fn handle(&mut self, source: Source, buffer: &mut ReadBuffer) {
        match source {
            Source::Output(index) => {
                if let Role::Container { log, .. } = &mut self.role {
                    log.copy(index, buffer);
                }
            }
            Source::ClientLeft => {
                self.client = None;
                if matches!(self.role, Role::Exec) {
                    self.kill();
                }
            }
            Source::Launch | Source::Exit => {
                self.stage = match mem::replace(&mut self.stage, Stage::Over) {
                    Stage::Launching(launch) => self.follow(launch),
                    Stage::Running { child, cgroup, .. } => self.finish(child, &cgroup, buffer),
                    Stage::Over => Stage::Over,
                }
            }
        }
    }

    fn follow(&mut self, mut launch: Launch) -> Stage {
        if launch.read_report() {
            return Stage::Launching(launch);
        }
        match launch.outcome() {
            Ok(Launched { child, cgroup, outputs, stdin }) => {
                match &mut self.role {
                    Role::Container { log, .. } => {
                        log.attach(outputs);
                        self.reply(&Reply::Started, &[]);
                    }
                    Role::Exec => self.reply(&Reply::Started, &outputs.iter().map(AsFd::as_fd).collect::<Vec<_>>()),
                }
                Stage::Running { child, cgroup, _stdin: stdin }
            }
            Err(error) => {
                self.reply(&Reply::failed(&error), &[]);
                Stage::Over
            }
        }
    }

    /// Reports the exit only once the log is whole.
    fn finish(&mut self, child: Child, cgroup: &Cgroup, buffer: &mut ReadBuffer) -> Stage {
        let code = child.wait();
        let at = i64::try_from(jiff::Timestamp::now().as_nanosecond()).unwrap_or(i64::MAX);
        let mut exit = Exit { code, at, out_of_memory: false, log_error: None };
        if let Role::Container { log, .. } = &mut self.role {
            // In a shared process namespace the program's children outlive it. The runtime tries again, and reports
            // any failure, when it removes the cgroup.
            let _ = cgroup.kill();
            exit.out_of_memory = code != 0 && cgroup.oom_kills().is_ok_and(|kills| kills > 0);
            exit.log_error = log.finish(buffer).map(|error| error.to_string());
        }
        self.reply(&Reply::Exited(exit), &[]);
        Stage::Over
    }

    fn reply(&self, reply: &Reply, fds: &[BorrowedFd<'_>]) {
        if let Some(client) = &self.client {
            // It fails when the client has left, which `Source::ClientLeft` deals with.
            let _ = client.send(reply, fds);
        }
    }
}
