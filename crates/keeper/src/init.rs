//! The init: the first code inside a container's namespaces. It gives up what it holds, and becomes the program.

mod privileges;
mod program;

use std::convert::Infallible;
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use minke_cgroups::Entrance;
use rustix::process::{DumpableBehavior, Signal};

pub(crate) use self::privileges::Privileges;
pub(crate) use self::program::Program;
use crate::launcher::{CgroupNamespace, ProgramEnds};
use crate::rootfs::{LastMounts, Root};
use crate::{Channel, sys};

pub(crate) struct Init<'a> {
    pub(crate) entrance: Entrance,
    pub(crate) cgroup_namespace: CgroupNamespace<'a>,
    /// `None` in a container that runs already.
    pub(crate) last_mounts: Option<LastMounts<'a>>,
    pub(crate) stdio: &'a ProgramEnds,
}

impl Init<'_> {
    pub(crate) fn become_program(self, program: &Program<'_>, keeper: &Channel) -> Result<Infallible> {
        self.entrance.join()?;
        self.cgroup_namespace.enter().context("entering the cgroup namespace")?;
        if let Some(mounts) = self.last_mounts {
            mounts.finish()?;
        }
        rustix::process::setsid()?;
        self.stdio.install().context("connecting the program's input and output")?;
        // Closed now and not by the exec, or a path through /proc/self/fd could still reach them.
        sys::close_all_except(&[keeper.as_fd()])?;
        let directory = program.working_directory();
        Root::open("/")
            .and_then(|root| Ok(rustix::process::fchdir(root.find(directory)?)?))
            .with_context(|| format!("entering the working directory {}", directory.display()))?;
        sys::join_new_keyring().context("making a session keyring")?;
        sys::unblock_signals();

        program.limit_resources()?;
        program.assume_privileges()?;
        // A change of user clears both of these.
        protect_from_tracing()?;
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        program.execute()
    }
}

/// Until it executes something, a process is minke's, and its neighbours in the pod may not look into it.
pub(crate) fn protect_from_tracing() -> Result<()> {
    Ok(rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}
