//! One container, or one command run inside a container, from its launch to its exit.

use std::mem;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result, bail};
use minke_cgroups::Cgroup;

use super::log::{Log, ReadBuffer};
use crate::child::Child;
use crate::launcher::{KeeperEnds, Launch, Launched, NO_TARGET, Pod, Task};
use crate::protocol::{Command, Container, Exit, Reply, Stdin};
use crate::{Channel, record, sys};

pub(super) const NOT_RUNNING: &str = "the container is not running";

pub(super) struct Process {
    /// `None` for a command.
    container: Option<Box<Kept>>,
    stage: Stage,
    started_at: i64,
    client: Option<Channel>,
}

/// What a container has and a command has not.
struct Kept {
    request: Container,
    log: Log,
    /// Held so that the program's input does not end.
    input: Option<OwnedFd>,
    _held: Vec<OwnedFd>,
}

enum Stage {
    Launching(Launch),
    Running {
        child: Child,
        pid: i32,
        cgroup: Cgroup,
        /// A program may close its terminal and open it again. Were this not held, the output would end in between.
        _terminal: Option<OwnedFd>,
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
    AttacherLeft,
}

impl Process {
    /// `target` is the container that `request.pids_of` names, if there is one.
    pub(super) fn start(
        pod: Pod<'_>,
        request: Container,
        target: Option<&Self>,
        held: Vec<OwnedFd>,
        client: Channel,
    ) -> Result<Self> {
        let started_at = now();
        let begin = || -> Result<_> {
            let pids_of = request.pids_of.as_ref().map(|_| target.and_then(Self::pidfd).context(NO_TARGET));
            let log = Log::open(request.log.as_deref(), request.max_unread_log_bytes)?;
            Ok((log, Launch::begin(pod, &request, Task::Container { pids_of: pids_of.transpose()? })?))
        };
        let (log, launch) = begin().inspect_err(|error| keep_record(&request, &Reply::failed(error)))?;
        let container = Some(Box::new(Kept { request, log, input: None, _held: held }));
        Ok(Self { container, stage: Stage::Launching(launch), started_at, client: Some(client) })
    }

    /// Runs `command` inside this container.
    pub(super) fn exec(&self, pod: Pod<'_>, command: &Command, client: Channel) -> Result<Self> {
        let (Some(container), Some(beside)) = (&self.container, self.pidfd()) else { bail!(NOT_RUNNING) };
        let launch = Launch::begin(pod, &container.request, Task::Exec { beside, command })?;
        Ok(Self { container: None, stage: Stage::Launching(launch), started_at: now(), client: Some(client) })
    }

    pub(super) fn report_to(&mut self, client: Channel) -> Result<()> {
        client.send(&Reply::Done, &[])?;
        if let Stage::Running { pid, .. } = self.stage {
            client.send(&Reply::Started { pid, at: self.started_at }, &[])?;
        }
        self.client = Some(client);
        Ok(())
    }

    pub(super) fn attach(&mut self, client: Channel, fds: Vec<OwnedFd>, wants_input: bool) -> Result<()> {
        let Kept { request, log, input, .. } = self.running_container()?;
        log.attachers.add(client, fds, input.as_ref().filter(|_| wants_input))?;
        input.take_if(|_| wants_input && request.stdin == Stdin::Once);
        Ok(())
    }

    pub(super) fn reopen_log(&mut self) -> Result<()> {
        let Kept { request, log, .. } = self.running_container()?;
        request.log.as_deref().map_or(Ok(()), |path| log.reopen(path))
    }

    fn running_container(&mut self) -> Result<&mut Kept> {
        self.container.as_deref_mut().filter(|_| matches!(self.stage, Stage::Running { .. })).context(NOT_RUNNING)
    }

    fn pidfd(&self) -> Option<BorrowedFd<'_>> {
        if let Stage::Running { child, .. } = &self.stage { Some(child.as_fd()) } else { None }
    }

    /// Whether it is that container, with its exit still to be reported.
    pub(super) fn is(&self, id: &str) -> bool {
        !self.is_over() && self.container.as_ref().is_some_and(|container| container.request.id == id)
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
        self.container.as_mut().is_some_and(|container| container.log.check_reader())
    }

    pub(super) fn sources(&self) -> Vec<(Source, BorrowedFd<'_>)> {
        let mut sources = Vec::new();
        if let Some(Kept { log, .. }) = self.container.as_deref() {
            sources.extend(log.open_streams().map(|(index, fd)| (Source::Output(index), fd)));
            sources.extend(log.attachers.clients().map(|fd| (Source::AttacherLeft, fd)));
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
        match (source, &mut self.container) {
            (Source::Output(index), Some(container)) => drop(container.log.copy(index, buffer)),
            (Source::AttacherLeft, Some(container)) => container.log.attachers.forget_those_that_left(),
            (Source::Output(_) | Source::AttacherLeft, None) => {}
            (Source::ClientLeft, Some(_)) => self.client = None,
            (Source::ClientLeft, None) => {
                self.client = None;
                self.kill();
            }
            (Source::Launch | Source::Exit, _) => {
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
            Ok((child, Launched { pid, cgroup, ends: KeeperEnds { outputs, input } })) => {
                let started = Reply::Started { pid, at: self.started_at };
                // It can fail once the program has exited, when there is no need for it.
                let terminal = if let [master] = &outputs[..] { sys::open_terminal(master.as_fd()).ok() } else { None };
                if let Some(container) = &mut self.container {
                    container.log.read_from(outputs);
                    container.input = input;
                    self.reply(&started, &[]);
                } else {
                    self.reply(&started, &outputs.iter().chain(&input).map(AsFd::as_fd).collect::<Vec<_>>());
                }
                Stage::Running { child, pid, cgroup, _terminal: terminal }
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
        let mut exit = Exit { code, started_at: self.started_at, at: now(), out_of_memory: false, log_error: None };
        if let Some(container) = &mut self.container {
            // In a shared process namespace the program's children outlive it. The runtime tries again, and reports
            // any failure, when it removes the cgroup.
            let _ = cgroup.kill();
            exit.out_of_memory = code != 0 && cgroup.oom_kills().is_ok_and(|kills| kills > 0);
            exit.log_error = container.log.finish(buffer).map(|error| error.to_string());
        }
        self.reply(&Reply::Exited(exit), &[]);
        Stage::Over
    }

    fn reply(&self, reply: &Reply, fds: &[BorrowedFd<'_>]) {
        if let Some(container) = &self.container {
            keep_record(&container.request, reply);
        }
        if let Some(client) = &self.client {
            // It fails when the client has left, which `Source::ClientLeft` deals with.
            let _ = client.send(reply, fds);
        }
    }
}

fn keep_record(container: &Container, reply: &Reply) {
    if container.keep_record {
        // A failure must not keep the news from a runtime that listens. One that starts later finds the container lost.
        let _ = record::keep(&container.bundle, reply);
    }
}

fn now() -> i64 {
    i64::try_from(jiff::Timestamp::now().as_nanosecond()).unwrap_or(i64::MAX)
}
