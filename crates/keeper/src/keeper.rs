//! The keeper: holds one pod's namespaces, starts its processes, writes their logs and reports their exits.
//!
//! It is one `poll` loop. Whatever can be slow, such as reading a configuration or mounting a volume, happens in a
//! launcher, so one container never holds up another's output.

mod attachers;
mod log;
mod namespaces;
mod process;

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::PidfdFlags;

use self::process::{NOT_RUNNING, Process, Source};
use crate::launcher::Pod;
use crate::protocol::{Reply, Request, SOCKET, Sandbox};
use crate::reaper::{self, Reaper};
use crate::spawner::Machine;
use crate::users::UserNamespace;
use crate::{Channel, Received, sys};

/// A client sends its request as soon as it has connected.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const READER_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const BACKLOG: i32 = 1024;

pub(crate) struct Keeper<'a> {
    machine: &'a Machine,
    users: Option<UserNamespace>,
    /// Closed when the keeper is told to quit.
    listener: Option<OwnedFd>,
    reaper: Option<Reaper>,
    processes: Vec<Process>,
}

#[derive(Clone, Copy)]
enum Wake {
    Request,
    ReaperExited,
    Process(usize, Source),
}

impl<'a> Keeper<'a> {
    /// Makes the sandbox that `client` describes, and tells it so.
    pub(crate) fn set_up(machine: &'a Machine, client: &Channel) -> Result<Self> {
        let sandbox: Sandbox = client.receive()?.context("the runtime hung up")?.message;
        Self::make(machine, &sandbox, client).inspect_err(|_| {
            // If the runtime has died, its successor may have looked for this before it was there.
            let made = sandbox.reaper_cgroup.as_deref().filter(|cgroup| *cgroup != machine.own_cgroup.path());
            let _ = made.map(|cgroup| machine.cgroups.cgroup(cgroup)?.remove());
        })
    }

    fn make(machine: &'a Machine, sandbox: &Sandbox, client: &Channel) -> Result<Self> {
        rustix::process::setsid()?;
        rustix::thread::set_name(c"minke-keeper")?;
        sys::wait_for_children();

        let listener = listen(sandbox).context("making the keeper's socket")?;
        let users = sandbox.users.map(|ids| UserNamespace::make(ids, &sandbox.directory)).transpose();
        let users = users.context("making the pod's user namespace")?;
        let network = namespaces::enter(sandbox, users.as_ref())?;
        let start_reaper = |cgroup| reaper::start(machine, users.as_ref(), cgroup);
        let reaper = sandbox.reaper_cgroup.as_deref().map(start_reaper).transpose();
        let reaper = reaper.context("starting the shared process namespace")?;

        let pid = rustix::process::getpid();
        let pidfd = rustix::process::pidfd_open(pid, PidfdFlags::empty())?;
        let reaper_pid = reaper.as_ref().map(|reaper| reaper.process.pid().as_raw_pid());
        let ready = Reply::Ready { keeper_pid: pid.as_raw_pid(), reaper_pid };
        if let Err(error) = client.send(&ready, &[pidfd.as_fd(), network.as_fd()]) {
            reaper.into_iter().for_each(Reaper::end);
            return Err(error.into());
        }
        Ok(Self { machine, users, listener: Some(listener), reaper, processes: Vec::new() })
    }

    pub(crate) fn serve(mut self) {
        let mut buffer = log::ReadBuffer::new();
        while self.listener.is_some() || !self.processes.is_empty() {
            let held_back = self.processes.iter_mut().map(Process::awaits_reader).filter(|waits| *waits).count();
            let Ok(wakes) = self.poll((held_back > 0).then_some(&READER_CHECK)) else { return };
            for wake in wakes {
                match wake {
                    Wake::Request => self.accept(),
                    Wake::ReaperExited => self.quit(),
                    Wake::Process(index, source) => self.processes[index].handle(source, &mut buffer),
                }
            }
            self.processes.retain(|process| !process.is_over());
        }
        // Last, because a PID 1 cannot finish exiting until the other processes in its namespace have been reaped.
        if let Some(reaper) = self.reaper {
            reaper.end();
        }
    }

    fn poll(&self, timeout: Option<&Timespec>) -> rustix::io::Result<Vec<Wake>> {
        let mut watched = Vec::new();
        for (index, process) in self.processes.iter().enumerate() {
            watched.extend(process.sources().into_iter().map(|(source, fd)| (Wake::Process(index, source), fd)));
        }
        if let Some(listener) = &self.listener {
            watched.push((Wake::Request, listener.as_fd()));
            watched.extend(self.reaper.iter().map(|reaper| (Wake::ReaperExited, reaper.process.as_fd())));
        }
        let mut fds: Vec<_> = watched.iter().map(|(_, fd)| PollFd::new(fd, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, timeout))?;
        Ok(watched.iter().zip(&fds).filter(|(_, fd)| !fd.revents().is_empty()).map(|((wake, _), _)| *wake).collect())
    }

    fn accept(&mut self) {
        let Some(listener) = &self.listener else { return };
        let Ok(socket) = rustix::net::accept_with(listener, SocketFlags::CLOEXEC) else { return };
        let client = Channel::from(socket);
        let outcome = sockopt::set_socket_timeout(&client, Timeout::Recv, Some(REQUEST_TIMEOUT))
            .map_err(Into::into)
            .and_then(|()| client.receive()?.context("no request came"))
            .and_then(|request| self.carry_out(request, &client));
        if let Err(error) = outcome {
            // A client that has gone needs no reply.
            let _ = client.send(&Reply::failed(&error), &[]);
        }
    }

    /// Answers, or leaves that to the process concerned.
    fn carry_out(&mut self, Received { message, fds }: Received<Request>, client: &Channel) -> Result<()> {
        let pod = Pod { machine: self.machine, users: self.users.as_ref() };
        let done = |fds: &[BorrowedFd<'_>]| Ok(client.send(&Reply::Done, fds)?);
        match message {
            Request::Start(container) => {
                let target = self.processes.iter().find(|it| container.pids_of.as_ref().is_some_and(|id| it.is(id)));
                let process = Process::start(pod, container, target, fds, client.try_clone()?)?;
                self.processes.push(process);
                Ok(())
            }
            Request::Watch { container } => match self.container(&container) {
                Ok(process) => process.report_to(client.try_clone()?),
                Err(_) => Ok(client.send(&Reply::Absent, &[])?),
            },
            Request::Exec { container, command } => {
                let beside = self.processes.iter().find(|process| process.is(&container)).context(NOT_RUNNING)?;
                let process = beside.exec(pod, &command, client.try_clone()?)?;
                self.processes.push(process);
                Ok(())
            }
            Request::Attach { container, input } => self.container(&container)?.attach(client.try_clone()?, fds, input),
            Request::ReopenLog { container } => self.container(&container)?.reopen_log().and_then(|()| done(&[])),
            Request::Signal { container, signal } => {
                self.container(&container).map_or(Ok(()), |process| process.signal(signal))?;
                done(&[])
            }
            Request::Socket { ipv6 } => {
                let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
                let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
                done(&[rustix::net::socket_with(family, SocketType::STREAM, flags, None)?.as_fd()])
            }
            Request::Quit => {
                self.quit();
                done(&[])
            }
        }
    }

    fn container(&mut self, id: &str) -> Result<&mut Process> {
        self.processes.iter_mut().find(|process| process.is(id)).context(NOT_RUNNING)
    }

    /// The loop goes on until every exit has been reported.
    fn quit(&mut self) {
        self.listener = None;
        self.processes.iter_mut().for_each(Process::kill);
    }
}

fn listen(sandbox: &Sandbox) -> Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let listener = rustix::net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
    rustix::fs::fchmod(&listener, 0o600.into())?;
    // By a relative name, since an address holds only 107 bytes.
    rustix::process::chdir(&sandbox.directory)?;
    rustix::net::bind(&listener, &SocketAddrUnix::new(SOCKET)?)?;
    rustix::process::chdir("/")?;
    rustix::net::listen(&listener, BACKLOG)?;
    Ok(listener)
}
