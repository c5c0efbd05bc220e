//! The launcher: a short-lived fork of the keeper that prepares one process's surroundings and forks its init.
//!
//! Everything that touches the host happens here, outside the container's process namespace. By the time that an init
//! can be seen from a container, the host's filesystem is out of its reach.

mod launch;
mod namespaces;
mod stdio;

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use oci_spec::runtime::{Linux, Process, Spec};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

pub(crate) use self::launch::{Launch, Launched};
pub(crate) use self::namespaces::CgroupNamespace;
pub(crate) use self::stdio::ProgramEnds;
use crate::init::{Init, Program};
use crate::protocol::{CONFIG, Container};
use crate::rootfs::Sources;
use crate::spawner::Machine;
use crate::sys::{self, Fork, Forked};
use crate::{Channel, cgroup};

#[derive(Clone, Copy)]
pub(crate) enum Task<'a> {
    Container(&'a Container),
    /// A command beside the container whose pidfd this is.
    Exec {
        beside: BorrowedFd<'a>,
        command: &'a [String],
    },
}

/// From the launcher or the init to the keeper. The channel closes when the program is executed.
#[derive(Serialize, Deserialize)]
enum Report {
    /// Comes with the keeper's ends of the program's outputs, and then of its input.
    Forked {
        pid: i32,
        cgroup: String,
        outputs: usize,
    },
    Failed(String),
}

fn report_failure(keeper: &Channel, error: &anyhow::Error) {
    // If this fails too, the keeper still sees the process exit.
    let _ = keeper.send(&Report::Failed(format!("{error:#}")), &[]);
}

fn launch(machine: &Machine, bundle: &Path, task: Task<'_>, keeper: &Channel) -> Result<()> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let spec = read_config(bundle).context("reading the container's configuration")?;
    let (process, linux) = supported_parts(&spec)?;
    if let Some(score) = process.oom_score_adj() {
        std::fs::write("/proc/self/oom_score_adj", score.to_string()).context("setting the OOM score")?;
    }

    let (cgroup, entrance, namespaces, last_mounts, arguments, streams);
    match task {
        Task::Container(container) => {
            cgroup = cgroup::create(&machine.cgroups, linux)?;
            entrance = cgroup.entrance()?;
            let sources = Sources::open(&spec, &container.overlay, &cgroup)?;
            namespaces = namespaces::enter(linux)?;
            last_mounts = Some(sources.build_root(machine.empty_mounts.as_fd(), process.cwd())?);
            arguments = process.args().as_deref().unwrap_or_default();
            streams =
                stdio::for_container(process, container.stdin).context("making the program's input and output")?;
        }
        Task::Exec { beside, command } => {
            cgroup = cgroup::locate(&machine.cgroups, linux)?;
            entrance = cgroup.entrance()?;
            namespaces = namespaces::enter_those_of(beside)?;
            last_mounts = None;
            arguments = command;
            streams = stdio::for_exec(process).context("making the command's input and output")?;
        }
    }
    let program = Program::prepare(process, arguments, linux.seccomp().as_ref())?;

    sys::block_signals();
    let fork = Fork { sibling: true, own_pids: namespaces.own_pids, cgroup: entrance.clone_into() };
    let pid = match sys::fork(fork).context("forking the container's process")? {
        Forked::Parent(pid) => pid.as_raw_pid(),
        Forked::Child(child) => child.run(|| {
            let init = Init { entrance, cgroup_namespace: namespaces.cgroup, last_mounts, stdio: &streams.program };
            let Err(error) = init.become_program(&program, keeper);
            report_failure(keeper, &error);
        }),
    };
    let ends: Vec<_> = streams.outputs.iter().chain(&streams.input).map(AsFd::as_fd).collect();
    Ok(keeper.send(&Report::Forked { pid, cgroup: cgroup.path().to_owned(), outputs: streams.outputs.len() }, &ends)?)
}

fn read_config(bundle: &Path) -> Result<Spec> {
    Ok(serde_json::from_slice(&std::fs::read(bundle.join(CONFIG))?)?)
}

/// A container never starts without a restriction that it asked for.
fn supported_parts(spec: &Spec) -> Result<(&Process, &Linux)> {
    let process = spec.process().as_ref().context("the configuration has no process")?;
    let linux = spec.linux().as_ref().context("the configuration has no linux section")?;
    ensure!(process.apparmor_profile().is_none(), "AppArmor profiles are not supported");
    ensure!(process.selinux_label().is_none() && linux.mount_label().is_none(), "SELinux labels are not supported");
    ensure!(spec.hooks().is_none(), "OCI hooks are not supported");
    ensure!(spec.hostname().is_none() && linux.sysctl().is_none(), "host names and sysctls belong to the sandbox");
    Ok((process, linux))
}
