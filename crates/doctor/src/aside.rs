//! Places in which to try things, and that go without a trace.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change, mount_move};
use rustix::thread::UnshareFlags;
use tempfile::TempDir;

/// The path if it exists, or else the ancestor in which it would be made.
pub(crate) fn nearest(path: &Path) -> &Path {
    path.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(path)
}

/// A directory on the filesystem that `path` is on, or would be.
pub(crate) fn scratch_for(path: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".minke-doctor-").permissions(Permissions::from_mode(0o700)).tempdir_in(nearest(path))
}

/// Works on a thread that has a network and mounts of its own, as do the programs that it starts.
pub(crate) fn in_namespaces<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let work = || {
        minke_keeper::unshare(UnshareFlags::NEWNET | UnshareFlags::NEWNS).context("cannot make namespaces")?;
        mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
            .context("cannot make mounts private (in a chroot, the root must be a mount)")?;
        work()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work).context("cannot start a thread")?;
        thread.join().unwrap_or_else(|_| Err(anyhow!("the check has crashed")))
    })
}

/// Under [`in_namespaces`], makes it seem that there is no such directory, and keeps one that is made to these mounts.
/// A mount on the directory itself would need it to exist. Its siblings stay, since systemd answers in one of them.
pub(crate) fn hide(directory: &Path, scratch: &Path) -> io::Result<()> {
    let (parent, stage) = (directory.parent().unwrap_or(directory), scratch.join("stage"));
    fs::create_dir(&stage)?;
    mount("tmpfs", &stage, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=755")?;
    for sibling in parent.read_dir()?.flatten().filter(|entry| entry.path() != directory) {
        let (path, place) = (sibling.path(), stage.join(sibling.file_name()));
        // One that has gone meanwhile, or cannot be bound, is not one that a pod needs.
        let _ = match fs::read_link(&path) {
            Ok(target) => symlink(target, place),
            Err(_) if path.is_dir() => fs::create_dir(&place).and_then(|()| Ok(mount_bind_recursive(path, place)?)),
            Err(_) => continue,
        };
    }
    Ok(mount_move(stage, parent)?)
}
