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
use crate::launcher::{CgroupNamespace, Finisher, ProgramEnds};
use crate::rootfs::{LastMounts, Root};
use crate::users::UserNamespace;
use crate::{Channel, sys, users};

pub(crate) struct Init<'a> {
    pub(crate) entrance: Entrance,
    pub(crate) cgroup_namespace: CgroupNamespace<'a>,
    /// A container's first process is born in it. A command joins it, once it is in the container's cgroup namespace,
    /// which may be the host's.
    pub(crate) users: Option<&'a UserNamespace>,
    pub(crate) mounts: Unfinished<'a>,
    pub(crate) stdio: &'a ProgramEnds,
}

/// The mounts that could not be made before there was an init.
pub(crate) enum Unfinished<'a> {
    /// In a container that runs already.
    Nothing,
    Own(LastMounts<'a>),
    Delegated(Finisher),
}

impl Init<'_> {
    pub(crate) fn become_program(self, program: &Program<'_>, keeper: &Channel) -> Result<Infallible> {
        self.entrance.join()?;
        self.cgroup_namespace.enter().context("entering the cgroup namespace")?;
        if let Some(users) = self.users {
            if matches!(self.mounts, Unfinished::Nothing) {
                users.join()?;
            }
            users::become_root()?;
        }
        let reopened = match self.mounts {
            Unfinished::Nothing => None,
            Unfinished::Own(mounts) => mounts.finish().map(|()| None)?,
            Unfinished::Delegated(finisher) => finisher.finish().map(|()| self.stdio.opened_again())?,
        };
        rustix::process::setsid()?;
        reopened.as_ref().unwrap_or(self.stdio).install().context("connecting the program's input and output")?;
        drop(reopened);
        // Closed now and not by the exec, or a path through /proc/self/fd could still reach them.
        sys::close_all_except(&[keeper.as_fd()])?;
        let directory = program.working_directory();
        Root::open("/")
            .and_then(|root| Ok(rustix::process::fchdir(root.find(directory)?)?))
            .with_context(|| format!("entering the working directory {}", directory.display()))?;
        sys::join_new_keyring().context("making a session keyring")?;
        sys::unblock_signals();

        program.set_umask();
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
