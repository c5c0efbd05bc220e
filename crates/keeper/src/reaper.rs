//! The reaper: PID 1 of a process namespace that a pod's containers share.
//!
//! The pod can see it, so it has nothing worth taking: no privileges, an empty root, one pipe, the pod's limits, and
//! no system calls but those it needs to sleep and exit.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result, bail};
use minke_cgroups::Entrance;
use oci_spec::runtime::{LinuxSeccompAction, LinuxSeccompBuilder, LinuxSyscallBuilder, UserBuilder};
use rustix::pipe::PipeFlags;
use rustix::thread::UnshareFlags;

use crate::child::Child;
use crate::init::{Privileges, protect_from_tracing};
use crate::spawner::Machine;
use crate::sys::{self, Fork, Forked};
use crate::{Channel, rootfs};

const NOBODY: u32 = 65535;

pub(crate) struct Reaper {
    pub(crate) process: Child,
    /// The reaper reads the other end, so it exits when the keeper does, and takes the namespace with it.
    _lifeline: OwnedFd,
}

impl Reaper {
    pub(crate) fn end(self) {
        self.process.kill();
        self.process.wait();
    }
}

/// Returns once the reaper is confined, so that no container ever sees it otherwise.
pub(crate) fn start(machine: &Machine, cgroup: &str) -> Result<Reaper> {
    let cgroup = machine.cgroups.cgroup(cgroup)?;
    cgroup.create()?;
    let entrance = cgroup.entrance()?;
    let (waiting_end, lifeline) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
    let (report, reporter) = Channel::pair()?;
    let pid = match sys::fork(Fork { own_pids: true, cgroup: entrance.clone_into(), ..Fork::default() })? {
        Forked::Parent(pid) => pid,
        Forked::Child(process) => process.run(|| {
            if let Err(error) = confine(machine, entrance, &waiting_end, &reporter) {
                return drop(reporter.send(&format!("{error:#}"), &[]));
            }
            drop(reporter);
            let _ = rustix::io::retry_on_intr(|| rustix::io::read(rustix::stdio::stdin(), &mut [0]));
        }),
    };
    drop(reporter);
    let process = Child::adopt(pid)?;
    if let Some(failure) = report.receive::<String>()? {
        process.wait();
        bail!(failure.message);
    }
    Ok(Reaper { process, _lifeline: lifeline })
}

fn confine(machine: &Machine, entrance: Entrance, lifeline: &OwnedFd, reporter: &Channel) -> Result<()> {
    entrance.join()?;
    sys::unshare(UnshareFlags::NEWCGROUP)?;
    rustix::thread::set_name(c"minke-reaper")?;
    rootfs::enter_empty_root(machine.empty_mounts.as_fd()).context("entering an empty root")?;
    // The host's /dev/null goes too: a descriptor is enough to change its mode.
    rustix::stdio::dup2_stdin(lifeline)?;
    rustix::stdio::dup2_stdout(lifeline)?;
    rustix::stdio::dup2_stderr(lifeline)?;
    sys::close_all_except(&[reporter.as_fd()])?;
    sys::never_wait_for_children();

    let calls = ["read", "close", "exit_group"].map(String::from);
    let allowed = LinuxSyscallBuilder::default().names(calls).action(LinuxSeccompAction::ScmpActAllow).build()?;
    let profile = LinuxSeccompBuilder::default().default_action(LinuxSeccompAction::ScmpActErrno).syscalls([allowed]);
    let filter = minke_seccomp::compile(&profile.build()?)?;
    let nobody = UserBuilder::default().uid(NOBODY).gid(NOBODY).build()?;
    Privileges::none(&nobody).assume(false)?;
    protect_from_tracing()?;
    sys::load_seccomp(&filter).context("loading the seccomp filter")
}
