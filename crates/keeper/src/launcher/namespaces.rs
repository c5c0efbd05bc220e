//! Moves the launcher into a container's namespaces, all but the mount namespace of a new container.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result, bail};
use oci_spec::runtime::{Linux, LinuxNamespaceType as Kind};
use rustix::thread::{ThreadNameSpaceType, UnshareFlags, move_into_link_name_space, move_into_thread_name_spaces};

use crate::sys;

/// The two that only the init can enter: one as it is forked, the other once it is in its cgroup.
pub(super) struct Remaining<'a> {
    pub(super) own_pids: bool,
    pub(super) cgroup: CgroupNamespace<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum CgroupNamespace<'a> {
    Host,
    New,
    /// That of the process whose pidfd this is.
    Of(BorrowedFd<'a>),
}

impl CgroupNamespace<'_> {
    pub(crate) fn enter(self) -> std::io::Result<()> {
        match self {
            Self::Host => Ok(()),
            Self::New => sys::unshare(UnshareFlags::NEWCGROUP),
            Self::Of(process) => Ok(move_into_thread_name_spaces(process, ThreadNameSpaceType::CONTROL_GROUP)?),
        }
    }
}

pub(super) fn enter(linux: &Linux) -> Result<Remaining<'static>> {
    let mut remaining = Remaining { own_pids: false, cgroup: CgroupNamespace::Host };
    for namespace in linux.namespaces().iter().flatten() {
        match (namespace.typ(), namespace.path()) {
            // Every container gets one, when its root is built.
            (Kind::Mount, None) => {}
            // It is the keeper's, and is joined last.
            (Kind::User, Some(_)) => {}
            (Kind::Pid, None) => remaining.own_pids = true,
            (Kind::Cgroup, None) => remaining.cgroup = CgroupNamespace::New,
            (Kind::Pid | Kind::Network | Kind::Ipc | Kind::Uts, Some(path)) => File::open(path)
                .and_then(|file| Ok(move_into_link_name_space(file.as_fd(), None)?))
                .with_context(|| format!("joining the namespace {}", path.display()))?,
            (kind, Some(_)) => bail!("a container cannot join another {kind} namespace"),
            (kind, None) => bail!("a container cannot have a {kind} namespace of its own"),
        }
    }
    Ok(remaining)
}

pub(super) fn enter_those_of(process: BorrowedFd<'_>) -> Result<Remaining<'_>> {
    let kinds = ThreadNameSpaceType::MOUNT
        | ThreadNameSpaceType::NETWORK
        | ThreadNameSpaceType::INTER_PROCESS_COMMUNICATION
        | ThreadNameSpaceType::HOST_NAME_AND_NIS_DOMAIN_NAME
        | ThreadNameSpaceType::PROCESS_ID;
    move_into_thread_name_spaces(process, kinds).context("joining the container's namespaces")?;
    Ok(Remaining { own_pids: false, cgroup: CgroupNamespace::Of(process) })
}
