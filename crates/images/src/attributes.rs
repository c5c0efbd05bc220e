//! Everything about a file but its name and content.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, Stat, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::Errno;

/// Extended attributes that steer overlayfs. Taken from an image, they could redirect a path or forge a whiteout.
const OVERLAY_XATTRS: &[u8] = b"trusted.overlay.";
/// The kernel's limit on one extended attribute, and on the list of their names.
const MAX_XATTR_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct Attributes {
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) mode: u32,
    pub(crate) modified: Timespec,
    pub(crate) xattrs: Vec<(OsString, Vec<u8>)>,
}

impl Attributes {
    /// Those of a directory that no layer describes.
    pub(crate) const PLAIN_DIRECTORY: Self =
        Self { uid: 0, gid: 0, mode: 0o755, modified: Timespec { tv_sec: 0, tv_nsec: 0 }, xattrs: Vec::new() };

    /// Reads those of `name` in `directory`, whose status is `stat`.
    pub(crate) fn read(directory: impl AsFd, name: &OsStr, stat: &Stat) -> io::Result<Self> {
        let path = path_through(directory.as_fd(), name);
        let mut buffer = vec![0; MAX_XATTR_BYTES];
        let names = match fs::llistxattr(&path, &mut buffer[..]) {
            Err(Errno::NOTSUP) => Vec::new(),
            length => buffer[..length?].to_vec(),
        };
        let mut xattrs = Vec::new();
        for name in names.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(OsStr::from_bytes) {
            let length = fs::lgetxattr(&path, name, &mut buffer[..])?;
            xattrs.push((name.into(), buffer[..length].to_vec()));
        }
        let modified = Timespec { tv_sec: stat.st_mtime as _, tv_nsec: stat.st_mtime_nsec as _ };
        Ok(Self { uid: stat.st_uid, gid: stat.st_gid, mode: stat.st_mode, modified, xattrs })
    }

    /// Gives them to `name` in `directory`, which is a `kind`. A symlink is not followed.
    pub(crate) fn apply(&self, directory: impl AsFd, name: &OsStr, kind: FileType) -> io::Result<()> {
        let directory = directory.as_fd();
        // The owner comes first, since changing it clears setuid bits and capabilities.
        let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
        fs::chownat(directory, name, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW)?;
        if kind != FileType::Symlink {
            fs::chmodat(directory, name, Mode::from_raw_mode(self.mode), AtFlags::empty())?;
        }
        for (key, value) in self.xattrs.iter().filter(|(key, _)| !key.as_bytes().starts_with(OVERLAY_XATTRS)) {
            match fs::lsetxattr(path_through(directory, name), key, value, XattrFlags::empty()) {
                // Linux has `user.` attributes only on files and directories.
                Err(Errno::PERM) if key.as_bytes().starts_with(b"user.") => {}
                // Labels of other systems, such as `com.apple.provenance`, mean nothing here.
                Err(Errno::NOTSUP) if !key.as_bytes().starts_with(b"security.") => {}
                Err(Errno::NOTSUP) => tracing::warn!("the filesystem cannot hold an image's attribute {key:?}"),
                result => result?,
            }
        }
        let times = Timestamps { last_access: self.modified, last_modification: self.modified };
        Ok(fs::utimensat(directory, name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}

/// A path to `name` in `directory`, for the calls that cannot take a directory's descriptor.
pub(crate) fn path_through(directory: BorrowedFd<'_>, name: &OsStr) -> PathBuf {
    PathBuf::from(format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name)
}
