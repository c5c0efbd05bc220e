//! A path for a pod's network namespace: a bind mount in the directory where `ip netns` and plugins' agents look.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use minke_files::if_present;
use rustix::io::Errno;
use rustix::mount::{MountPropagationFlags, UnmountFlags, mount_bind, mount_bind_recursive, mount_change, unmount};

use crate::error::{Result, Step};

const DIRECTORY: &str = "/var/run/netns";
const NSFS_MAGIC: u32 = u32::from_be_bytes(*b"nsfs");

fn path(id: &str) -> PathBuf {
    Path::new(DIRECTORY).join(format!("minke-{id}"))
}

pub(crate) fn pin(id: &str, netns: BorrowedFd) -> Result<PathBuf> {
    share_directory().step("make a shared mount of", Path::new(DIRECTORY))?;
    let path = path(id);
    File::create_new(&path).step("make", &path)?;
    mount_bind(format!("/proc/self/fd/{}", netns.as_raw_fd()), &path).step("mount a network namespace on", &path)?;
    Ok(path)
}

/// Nothing after a reboot, even where the empty file has stayed.
pub(crate) fn find(id: &str) -> Option<PathBuf> {
    Some(path(id)).filter(|path| rustix::fs::statfs(path).is_ok_and(|it| it.f_type as u32 == NSFS_MAGIC))
}

pub(crate) async fn unpin(id: &str) -> Result<()> {
    let path = path(id);
    // An unmount waits for the kernel's readers.
    let unpin = tokio::task::spawn_blocking(move || {
        match unmount(&path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW) {
            Ok(()) | Err(Errno::INVAL | Errno::NOENT) => {}
            failed => failed.step("unmount", &path)?,
        }
        if_present(fs::remove_file(&path)).map(drop).step("remove", &path)
    });
    unpin.await.step("finish an unmount in", Path::new(DIRECTORY))?
}

/// So an agent that runs in a pod sees later pods' namespaces. It must be a mount of its own: otherwise `ip netns`
/// makes it one, over the mounts that are there, and those can no longer be removed.
fn share_directory() -> std::io::Result<()> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    fs::create_dir_all(DIRECTORY)?;
    let share = || mount_change(DIRECTORY, MountPropagationFlags::SHARED);
    match share() {
        Err(Errno::INVAL) => Ok(mount_bind_recursive(DIRECTORY, DIRECTORY).and_then(|()| share())?),
        shared => Ok(shared?),
    }
}
