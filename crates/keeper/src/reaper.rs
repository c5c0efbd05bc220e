//! The reaper: PID 1 of a process namespace that a pod's containers share.
//!
//! The pod can see it, so it has nothing worth taking: no privileges, an empty root, one pipe, the pod's limits, and
//! no system calls but those it needs to sleep and exit.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result, bail};
use minke_cgroups::Entrance;
use oci_spec::runtime::{LinuxSeccompAction, LinuxSeccompBuilder, LinuxSyscallBuilder, UserBuilder};
use rustix::pipe::PipeFlags;
use rustix::process::Pid;
use rustix::thread::UnshareFlags;

use crate::child::Child;
use crate::init::{Privileges, protect_from_tracing};
use crate::spawner::Machine;
use crate::sys::{self, Fork, Forked};
use crate::users::UserNamespace;
use crate::{Channel, errand, rootfs};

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
pub(crate) fn start(machine: &Machine, users: Option<&UserNamespace>, cgroup: &str) -> Result<Reaper> {
    let cgroup = machine.cgroups.cgroup(cgroup)?;
    cgroup.create()?;
    let entrance = cgroup.entrance()?;
    let (waiting_end, lifeline) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
    let (report, reporter) = Channel::pair()?;
    let nobody = users.map_or(NOBODY, |it| NOBODY.min(it.ids.uids.length.min(it.ids.gids.length).saturating_sub(1)));
    let enter_empty_root = || rootfs::enter_empty_root(machine.empty_mounts.as_fd()).context("entering an empty root");
    let how = Fork { own_pids: true, ..Fork::default() };
    let fork = |sibling| match sys::fork(Fork { sibling, cgroup: entrance.clone_into(), ..how })? {
        Forked::Parent(pid) => anyhow::Ok(pid),
        Forked::Child(process) => process.run(|| {
            let entered = if users.is_some() { Ok(()) } else { enter_empty_root() };
            if let Err(error) = entered.and_then(|()| confine(entrance, nobody, &waiting_end, &reporter)) {
                return drop(reporter.send(&format!("{error:#}"), &[]));
            }
            drop(reporter);
            let _ = rustix::io::retry_on_intr(|| rustix::io::read(rustix::stdio::stdin(), &mut [0]));
        }),
    };
    let pid = match users {
        None => fork(false)?,
        // The process namespace belongs to the user namespace that it is made from, where the empty root is out of reach.
        Some(users) => {
            let forked = || enter_empty_root().and_then(|()| users.join()).and_then(|()| fork(true));
            let (pid, _) = errand::run(|| Ok((forked()?.as_raw_pid(), Vec::new())))?;
            Pid::from_raw(pid).context("no reaper was forked")?
        }
    };
    let process = Child::adopt(pid)?;
    if let Some(failure) = report.receive::<String>()? {
        process.wait();
        bail!(failure.message);
    }
    Ok(Reaper { process, _lifeline: lifeline })
}

fn confine(entrance: Entrance, nobody: u32, lifeline: &OwnedFd, reporter: &Channel) -> Result<()> {
    entrance.join()?;
    sys::unshare(UnshareFlags::NEWCGROUP)?;
    rustix::thread::set_name(c"minke-reaper")?;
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
    let nobody = UserBuilder::default().uid(nobody).gid(nobody).build()?;
    Privileges::none(&nobody).assume(false)?;
    protect_from_tracing()?;
    sys::load_seccomp(&filter).context("loading the seccomp filter")
}
