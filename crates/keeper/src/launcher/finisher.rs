//! Makes the last mounts for an init that is in a user namespace, and so may not.
//!
//! The process namespace must be made from inside the user namespace to belong to it, and /proc must be mounted from
//! inside the process namespace. So a fork of the launcher stays the host's root, and goes in after the init.

use std::os::fd::AsFd;

use anyhow::{Context, Result};
use rustix::process::PidfdFlags;
use rustix::thread::{ThreadNameSpaceType, UnshareFlags};

use crate::child::Child;
use crate::rootfs::LastMounts;
use crate::sys::{self, Fork, Forked};
use crate::{Channel, errand};

pub(crate) struct Finisher {
    process: Child,
    channel: Channel,
}

impl Finisher {
    pub(super) fn start(mounts: LastMounts<'_>) -> Result<Self> {
        let (channel, init) = Channel::pair()?;
        match sys::fork(Fork::default()).context("forking for the last mounts")? {
            Forked::Parent(pid) => Ok(Self { process: Child::adopt(pid)?, channel }),
            Forked::Child(process) => process.run(|| {
                drop(channel);
                let finish = || {
                    let pidfd = init.receive::<()>()?.and_then(|mut it| it.fds.pop()).context("there is no init")?;
                    rustix::thread::move_into_thread_name_spaces(pidfd.as_fd(), ThreadNameSpaceType::PROCESS_ID)?;
                    errand::run(|| mounts.finish().map(|()| ((), Vec::new())))
                };
                errand::answer(&init, finish());
            }),
        }
    }

    /// For the init, which ends up in a copy of the mount namespace that the pod owns. There the kernel locks every
    /// mount, so no capability of the pod's can lift a mask or make a read-only volume writable.
    pub(crate) fn finish(&self) -> Result<()> {
        let own = rustix::process::pidfd_open(rustix::process::getpid(), PidfdFlags::empty())?;
        self.channel.send(&(), &[own.as_fd()])?;
        errand::outcome::<()>(&self.channel)?;
        sys::unshare(UnshareFlags::NEWNS).context("making the pod's copy of the mount namespace")
    }

    /// For the launcher. With no init to ask it, the finisher exits at once.
    pub(super) fn reap(self) {
        drop(self.channel);
        self.process.wait();
    }
}
