//! Places where something may be mounted whose server has stopped answering. Nothing here looks into one.

use std::io;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags, open, openat2};
use rustix::io::Errno;
use rustix::mount::{MountPropagationFlags, UnmountFlags, mount_change, unmount};

use crate::failed;

/// How many mounts may lie on one another.
const MAX_STACK: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unmounting {
    Gentle,
    /// Requests that wait for the server fail.
    Forced,
}

/// Whether something is mounted just there.
pub fn is_mount(path: &Path) -> bool {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return false };
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    open(Path::new(".").join(parent), flags, Mode::empty()).is_ok_and(|parent| {
        let found = openat2(parent, name, flags | OFlags::NOFOLLOW, Mode::empty(), ResolveFlags::NO_XDEV);
        matches!(found, Err(Errno::XDEV))
    })
}

/// Unmounts what is at `path`, and removes the file or the directory that was under it. It fails if that holds anything.
pub fn remove_mount_point(path: &Path, how: Unmounting) -> io::Result<()> {
    let mut flags = UnmountFlags::DETACH | UnmountFlags::NOFOLLOW;
    flags.set(UnmountFlags::FORCE, how == Unmounting::Forced);
    for _ in (0..MAX_STACK).take_while(|_| is_mount(path)) {
        unmount(path, flags).map_err(failed("unmount", path))?;
    }
    minke_files::remove_entry(path).map_err(failed("remove", path))
}

/// Unmounts all that is within `directory`, and deletes nothing.
pub fn detach_all_below(directory: &Path) -> io::Result<()> {
    let Ok(directory) = directory.canonicalize() else { return Ok(()) };
    let points = minke_mounts::all()?.into_iter().map(|mount| mount.point);
    let mut points = Vec::from_iter(points.filter(|it| it.starts_with(&directory) && *it != directory));
    // The outermost first, which takes the rest with it.
    points.sort();
    for point in points.iter().filter(|point| is_mount(point)) {
        // A bind mount is a peer of its source: unless it is made private, mounts beneath the source would go as well.
        mount_change(point, MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
            .and_then(|()| unmount(point, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW))
            .map_err(failed("unmount", point))?;
    }
    Ok(())
}
