//! Removes a tree without ever entering a mount or following a link, so that nothing of the host goes with it.

use std::ffi::{CStr, CString, OsStr};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, Dir, Mode, OFlags, ResolveFlags, fstat, open, openat2, renameat, unlinkat};
use rustix::io::Errno;
use rustix::mount::{MountPropagationFlags, UnmountFlags, mount_change, unmount};

use crate::failed;

/// Anything deeper is first moved to the top, so that no tree exhausts the stack or the descriptors.
const MAX_DEPTH: usize = 32;
/// How often one name may turn out to be still mounted, or to have new entries.
const MAX_TRIES: usize = 4096;

/// What to do about a name that something is mounted at.
type AtMount = fn(BorrowedFd<'_>, &CStr) -> Result<(), Errno>;

/// Removes a file or a directory with all that it holds, unmounting what is mounted there. It need not exist.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    remove_path(path, detach)
}

/// The same, but a mount is somebody else's, and stops it.
pub(crate) fn remove_unless_mounted(path: &Path) -> io::Result<()> {
    remove_path(path, |_, _| Err(Errno::BUSY)).map_err(|error| match error.kind() {
        ErrorKind::ResourceBusy => {
            io::Error::other(format!("cannot remove {}: something is mounted in it", path.display()))
        }
        _ => error,
    })
}

fn remove_path(path: &Path, at_mount: AtMount) -> io::Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(failed("remove", path)(ErrorKind::InvalidInput));
    };
    let name = CString::new(name.as_bytes())?;
    match open(Path::new(".").join(parent), OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) {
        Err(Errno::NOENT) => Ok(()),
        parent => {
            parent.and_then(|parent| remove(parent.as_fd(), &name, None, 0, at_mount)).map_err(failed("remove", path))
        }
    }
}

fn remove(
    parent: BorrowedFd<'_>,
    name: &CStr,
    top: Option<BorrowedFd<'_>>,
    depth: usize,
    at_mount: AtMount,
) -> Result<(), Errno> {
    let mut flags = AtFlags::empty();
    for _ in 0..MAX_TRIES {
        match unlinkat(parent, name, flags) {
            Ok(()) | Err(Errno::NOENT) => return Ok(()),
            Err(Errno::ISDIR) => flags = AtFlags::REMOVEDIR,
            Err(Errno::BUSY) => at_mount(parent, name)?,
            Err(Errno::NOTEMPTY | Errno::EXIST) => {
                let resolve = ResolveFlags::NO_XDEV | ResolveFlags::NO_SYMLINKS;
                let directory = openat2(parent, name, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty(), resolve)?;
                let top = top.unwrap_or(directory.as_fd());
                if depth == MAX_DEPTH {
                    return renameat(parent, name, top, format!(".deep-{}", fstat(&directory)?.st_ino));
                }
                for entry in Dir::read_from(&directory)? {
                    let entry = entry?;
                    if ![c".", c".."].contains(&entry.file_name()) {
                        remove(directory.as_fd(), entry.file_name(), Some(top), depth + 1, at_mount)?;
                    }
                }
            }
            Err(errno) => return Err(errno),
        }
    }
    Err(Errno::NOTEMPTY)
}

fn detach(parent: BorrowedFd<'_>, name: &CStr) -> Result<(), Errno> {
    // A bind mount is a peer of its source: unless it is made private, mounts beneath the source would go as well.
    let mount = openat2(parent, name, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    mount_change(
        format!("/proc/self/fd/{}", mount.as_raw_fd()),
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?;
    let path = Path::new("/proc/self/fd").join(parent.as_raw_fd().to_string()).join(OsStr::from_bytes(name.to_bytes()));
    unmount(path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW)
}
