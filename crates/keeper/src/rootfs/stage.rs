//! The empty mount namespace, and the way from it to a container's root.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountAttrFlags, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space};

use super::Root;
use crate::sys::{self, MountChange};

/// The one entry in the empty namespace's read-only root.
const STAGE: &str = "/stage";

/// Leaves the calling process where it was.
pub(crate) fn make_empty_namespace() -> Result<OwnedFd> {
    let own_namespaces = File::open("/proc/self/ns")?;
    let current = || rustix::fs::openat(&own_namespaces, "mnt", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty());
    let host = current()?;
    sys::unshare(UnshareFlags::NEWNS)?;
    let empty = current()?;
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    // Any directory will do to mount on, and this one is sure to exist.
    mount_tmpfs("/proc")?;
    let root = Root::open("/proc")?;
    rustix::fs::mkdirat(&root, STAGE.trim_start_matches('/'), 0o555.into())?;
    sys::change_mount(root.as_fd(), MountChange::set(MountAttrFlags::MOUNT_ATTR_RDONLY), false)?;
    pivot(&root).context("pivot_root (it cannot leave an initramfs)")?;
    join(host.as_fd())?;
    Ok(empty)
}

/// Gives the process a root with nothing in it, which it cannot write to.
pub(crate) fn enter_empty_root(empty_mounts: BorrowedFd<'_>) -> Result<()> {
    join(empty_mounts)?;
    rustix::process::chroot(STAGE)?;
    Ok(rustix::process::chdir("/")?)
}

/// Moves the process to a copy of the empty namespace, with a fresh tmpfs as its working directory.
pub(super) fn enter(empty_mounts: BorrowedFd<'_>) -> Result<()> {
    join(empty_mounts)?;
    sys::unshare(UnshareFlags::NEWNS)?;
    mount_tmpfs(STAGE)?;
    Ok(rustix::process::chdir(STAGE)?)
}

/// Makes `root` the namespace's root, and drops everything outside it.
pub(super) fn pivot(root: &Root) -> Result<()> {
    rustix::process::fchdir(root)?;
    // This stacks the old root on the new one, so that no directory is needed to hold it.
    rustix::process::pivot_root(".", ".")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH)?;
    Ok(rustix::process::chdir("/")?)
}

pub(super) fn join(namespace: BorrowedFd<'_>) -> rustix::io::Result<()> {
    move_into_link_name_space(namespace, Some(LinkNameSpaceType::Mount))
}

fn mount_tmpfs(at: &str) -> rustix::io::Result<()> {
    rustix::mount::mount("tmpfs", at, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, c"mode=755")
}
