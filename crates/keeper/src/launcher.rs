//! The launcher: a short-lived fork of the keeper that prepares one process's surroundings and forks its init.
//!
//! Everything that touches the host happens here, outside the container's process namespace. By the time that an init
//! can be seen from a container, the host's filesystem is out of its reach.

mod finisher;
mod labels;
mod launch;
mod namespaces;
pub(crate) mod stdio;

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use minke_cgroups::Cgroup;
use oci_spec::runtime::{BoxBuilder, Linux, Process, Spec};
use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};

pub(crate) use self::finisher::Finisher;
use self::labels::Labels;
pub(crate) use self::launch::{Launch, Launched};
pub(crate) use self::namespaces::CgroupNamespace;
pub(crate) use self::stdio::{KeeperEnds, ProgramEnds};
use crate::child::is_readable;
use crate::init::{Init, Program, Unfinished};
use crate::protocol::{Command, Container};
use crate::rootfs::Sources;
use crate::spawner::Machine;
use crate::sys::{self, Fork, Forked};
use crate::users::UserNamespace;
use crate::{Channel, cgroup};

pub(crate) const NO_TARGET: &str = "the container whose processes it is to share is not running";

/// What a keeper has for every launch.
#[derive(Clone, Copy)]
pub(crate) struct Pod<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) users: Option<&'a UserNamespace>,
}

/// Who else is concerned is given by a pidfd.
#[derive(Clone, Copy)]
pub(crate) enum Task<'a> {
    Container { pids_of: Option<BorrowedFd<'a>> },
    Exec { beside: BorrowedFd<'a>, command: &'a Command },
}

/// From the launcher, the init or a supervisor to the keeper. The channel closes when the program is executed.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// Comes with the keeper's ends of the program's outputs, and then of its input.
    Forked {
        pid: i32,
        cgroup: String,
        outputs: usize,
    },
    Failed(String),
}

pub(crate) fn report_failure(keeper: &Channel, error: &anyhow::Error) {
    // If this fails too, the keeper still sees the process exit.
    let _ = keeper.send(&Report::Failed(format!("{error:#}")), &[]);
}

pub(crate) fn report_fork(keeper: &Channel, pid: Pid, cgroup: &Cgroup, ends: &KeeperEnds) -> Result<()> {
    let fds: Vec<_> = ends.outputs.iter().chain(&ends.input).map(AsFd::as_fd).collect();
    let (pid, cgroup) = (pid.as_raw_pid(), cgroup.path().to_owned());
    Ok(keeper.send(&Report::Forked { pid, cgroup, outputs: ends.outputs.len() }, &fds)?)
}

/// For after a process namespace has been joined by the id of the process whose pidfd this is.
pub(crate) fn check_target(pids_of: Option<BorrowedFd<'_>>) -> Result<()> {
    ensure!(!pids_of.is_some_and(is_readable), NO_TARGET);
    Ok(())
}

fn launch(pod: Pod<'_>, container: &Container, task: Task<'_>, keeper: &Channel) -> Result<()> {
    let Pod { machine, users } = pod;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let spec = read_config(&container.bundle, task)?;
    let (process, linux) = supported_parts(&spec)?;
    if let Some(score) = process.oom_score_adj() {
        std::fs::write("/proc/self/oom_score_adj", score.to_string()).context("setting the OOM score")?;
    }
    let labels = Labels::open(process)?;

    let (cgroup, entrance, namespaces, last_mounts, streams);
    match task {
        Task::Container { pids_of } => {
            cgroup = cgroup::create(&machine.cgroups, linux)?;
            entrance = cgroup.entrance()?;
            let sources = Sources::open(pod, &spec, container, &cgroup)?;
            namespaces = namespaces::enter(linux)?;
            check_target(pids_of)?;
            last_mounts = Some(sources.build_root(machine.empty_mounts.as_fd(), process.cwd())?);
            streams = stdio::for_container(process, users, container.stdin)
                .context("making the program's input and output")?;
        }
        Task::Exec { beside, command } => {
            cgroup = cgroup::locate(&machine.cgroups, linux)?;
            entrance = cgroup.entrance()?;
            namespaces = namespaces::enter_those_of(beside)?;
            last_mounts = None;
            streams =
                stdio::for_exec(process, users, command.terminal).context("making the command's input and output")?;
        }
    }
    let program = Program::prepare(process, linux.seccomp().as_ref())?;
    // Raising a limit takes the host's root.
    program.limit_resources()?;

    sys::block_signals();
    let mounts = match last_mounts {
        None => Unfinished::Nothing,
        Some(mounts) if users.is_some() => Unfinished::Delegated(Finisher::start(mounts)?),
        Some(mounts) => Unfinished::Own(mounts),
    };
    let fork = Fork { sibling: true, own_pids: namespaces.own_pids, cgroup: entrance.clone_into(), ..Fork::default() };
    let born_in = users.filter(|_| matches!(task, Task::Container { .. }));
    let ready = labels.pass_on().and_then(|()| born_in.map_or(Ok(()), UserNamespace::join));
    let reported = match ready.and_then(|()| sys::fork(fork).context("forking the container's process")) {
        Ok(Forked::Parent(pid)) => report_fork(keeper, pid, &cgroup, &streams.keeper),
        Ok(Forked::Child(child)) => child.run(|| {
            let init = Init { entrance, cgroup_namespace: namespaces.cgroup, users, mounts, stdio: &streams.program };
            let Err(error) = init.become_program(&program, keeper);
            report_failure(keeper, &error);
        }),
        Err(error) => Err(error),
    };
    if let Unfinished::Delegated(finisher) = mounts {
        finisher.reap();
    }
    reported
}

/// For a command, the process is described as that command's.
pub(crate) fn read_config(bundle: &Path, task: Task<'_>) -> Result<Spec> {
    let mut spec = crate::read_config(bundle).context("reading the container's configuration")?;
    if let (Task::Exec { command, .. }, Some(process)) = (task, spec.process_mut()) {
        process.set_args(Some(command.arguments.clone())).set_terminal(Some(command.terminal.is_some()));
        if let Some(size) = command.terminal {
            process.set_console_size(Some(BoxBuilder::default().width(size.columns).height(size.rows).build()?));
        }
        let environment = process.env_mut().get_or_insert_default();
        if command.terminal.is_some() && !environment.iter().any(|entry| entry.starts_with("TERM=")) {
            environment.push("TERM=xterm".to_owned());
        }
    }
    Ok(spec)
}

/// A container never starts without a restriction that it asked for.
pub(crate) fn supported_parts(spec: &Spec) -> Result<(&Process, &Linux)> {
    let process = spec.process().as_ref().context("the configuration has no process")?;
    let linux = spec.linux().as_ref().context("the configuration has no linux section")?;
    ensure!(spec.hostname().is_none() && linux.sysctl().is_none(), "host names and sysctls belong to the sandbox");
    Ok((process, linux))
}
