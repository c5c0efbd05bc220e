//! Resolves paths inside a container's root, as the container would, and never out of it.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// The kernel's own limit.
const MAX_LINKS: u32 = 40;
/// The kernel gives up on `..` when anything on the machine is renamed or mounted meanwhile.
const MAX_RACES: u32 = 256;

pub(crate) struct Root(OwnedFd);

impl Root {
    pub(crate) fn open(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(rustix::fs::open(path.as_ref(), OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    /// Follows symbolic links, but not those of /proc, which can lead anywhere.
    pub(crate) fn find(&self, path: &Path) -> rustix::io::Result<OwnedFd> {
        self.resolve(path, OFlags::PATH, ResolveFlags::NO_MAGICLINKS)
    }

    pub(super) fn open_without_links(&self, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        self.resolve(path, flags, ResolveFlags::NO_SYMLINKS)
    }

    fn resolve(&self, path: &Path, flags: OFlags, how: ResolveFlags) -> rustix::io::Result<OwnedFd> {
        let attempt =
            |_| rustix::fs::openat2(&self.0, path, flags | OFlags::CLOEXEC, Mode::empty(), how | ResolveFlags::IN_ROOT);
        (0..MAX_RACES).map(attempt).find(|result| !matches!(result, Err(Errno::AGAIN))).unwrap_or(Err(Errno::AGAIN))
    }

    /// Finds `path`, first making it as a directory or an empty file if it is missing. So are its parents, and
    /// whatever a dangling link on the way points to.
    pub(super) fn make(&self, path: &Path, kind: FileType) -> io::Result<OwnedFd> {
        self.make_within(path, kind, &mut { MAX_LINKS })
    }

    fn make_within(&self, path: &Path, kind: FileType, links_left: &mut u32) -> io::Result<OwnedFd> {
        let parent_path = match (self.find(path), path.parent()) {
            (Err(Errno::NOENT), Some(parent)) => parent,
            (found, _) => return Ok(found?),
        };
        let parent = self.make_within(parent_path, FileType::Directory, links_left)?;
        if let Some(name) = path.file_name() {
            if let Ok(target) = rustix::fs::readlinkat(&parent, name, Vec::new()) {
                *links_left = links_left.checked_sub(1).ok_or(Errno::LOOP)?;
                return self.make_within(&parent_path.join(OsStr::from_bytes(target.as_bytes())), kind, links_left);
            }
            let made = match kind {
                FileType::Directory => rustix::fs::mkdirat(&parent, name, 0o755.into()),
                _ => rustix::fs::mknodat(&parent, name, FileType::RegularFile, 0o644.into(), 0),
            };
            // In a shared volume, another container may have got there first.
            made.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
        }
        Ok(self.find(path)?)
    }

    pub(super) fn is(&self, file: BorrowedFd<'_>) -> io::Result<bool> {
        let (root, file) = (rustix::fs::fstat(&self.0)?, rustix::fs::fstat(file)?);
        Ok((root.st_dev, root.st_ino) == (file.st_dev, file.st_ino))
    }
}

impl AsFd for Root {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Makes a file at `path` in a root that holds `links`, and returns where it landed, relative to the root.
    fn landing(links: &[(&str, &str)], path: &str) -> io::Result<String> {
        let outside = tempfile::tempdir().unwrap();
        let inside = outside.path().canonicalize().unwrap().join("root");
        std::fs::create_dir_all(inside.join("etc")).unwrap();
        for (name, target) in links {
            symlink(target, inside.join(name)).unwrap();
        }
        let file = Root::open(&inside).unwrap().make(Path::new(path), FileType::RegularFile)?;
        assert_eq!(std::fs::read_dir(outside.path()).unwrap().count(), 1, "something was made outside the root");
        let real = std::fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file))).unwrap();
        Ok(real.strip_prefix(&inside).unwrap().display().to_string())
    }

    #[test]
    fn missing_parents_and_the_targets_of_dangling_links_are_made() {
        assert_eq!(landing(&[], "/a/b/c").unwrap(), "a/b/c");
        assert_eq!(landing(&[("etc/resolv.conf", "../run/stub.conf")], "/etc/resolv.conf").unwrap(), "run/stub.conf");
        assert_eq!(landing(&[("var", "/real/var")], "/var/run/f").unwrap(), "real/var/run/f");
    }

    #[test]
    fn nothing_leads_out_of_the_root() {
        assert_eq!(landing(&[], "/../../f").unwrap(), "f");
        assert_eq!(landing(&[("out", "../../escaped")], "/out/f").unwrap(), "escaped/f");
        assert_eq!(landing(&[], "/new/../../f").unwrap(), "f");
    }

    #[test]
    fn a_loop_of_links_is_an_error() {
        let error = landing(&[("a", "b"), ("b", "missing/../a")], "/a").unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::ELOOP));
    }
}
