//! What a directory takes of its filesystem, however a container has arranged it.
//!
//! The walk follows no link and enters no mount. It has no recursion, no paths, and three descriptors at any depth: it
//! climbs back by `..`, and checks that this leads to where it came from.

use std::ffi::{CStr, CString};
use std::iter::Sum;
use std::mem::MaybeUninit;
use std::ops::Add;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::{io, mem};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawDir, ResolveFlags, Statx, StatxAttributes, StatxFlags};
use rustix::io::Errno;

const BLOCK_BYTES: f64 = 512.0;
const LISTING_BYTES: usize = 32 << 10;
const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Space that is allocated, so holes in files do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub bytes: u64,
    pub inodes: u64,
}

impl Footprint {
    /// Of a directory and all in it, or of a single file. What changes during the walk may or may not be counted.
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut walk = Walk { bytes: 0.0, inodes: 0.0, buffer: vec![MaybeUninit::uninit(); LISTING_BYTES] };
        walk.count(&rustix::fs::statx(rustix::fs::CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BASIC_STATS)?);
        match rustix::fs::open(path, DIRECTORY, Mode::empty()) {
            Err(Errno::NOTDIR | Errno::LOOP) => {}
            top => walk.descend(top?)?,
        }
        Ok(Self { bytes: walk.bytes.round() as u64, inodes: walk.inodes.round() as u64 })
    }
}

impl Add for Footprint {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), inodes: self.inodes.saturating_add(other.inodes) }
    }
}

impl Sum for Footprint {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Self::add)
    }
}

struct Walk {
    bytes: f64,
    inodes: f64,
    buffer: Vec<MaybeUninit<u8>>,
}

/// A directory on the way from the top to the present one.
struct Level {
    name: CString,
    inode: u64,
    unvisited: Vec<CString>,
}

impl Walk {
    /// Each of a file's links counts for its share, so that no set of inodes has to be kept.
    fn count(&mut self, file: &Statx) {
        let links = if is_directory(file) { 1.0 } else { f64::from(file.stx_nlink.max(1)) };
        self.bytes += file.stx_blocks as f64 * BLOCK_BYTES / links;
        self.inodes += 1.0 / links;
    }

    fn descend(&mut self, top: OwnedFd) -> io::Result<()> {
        let mut levels = vec![Level { name: CString::default(), inode: inode(&top)?, unvisited: self.list(&top)? }];
        let mut present = top.try_clone()?;
        while let Some(level) = levels.last_mut() {
            if let Some(name) = level.unvisited.pop() {
                let Some(child) = enter(&present, &name)? else { continue };
                let unvisited = self.list(&child)?;
                if !unvisited.is_empty() {
                    levels.push(Level { name, inode: inode(&child)?, unvisited });
                    present = child;
                }
                continue;
            }
            levels.pop();
            let Some(parent) = levels.last() else { break };
            present = match enter(&present, c"..")? {
                Some(above) if inode(&above)? == parent.inode => above,
                _ => retrace(&top, &mut levels)?,
            };
        }
        Ok(())
    }

    /// Counts a directory's entries, and returns the directories among them.
    fn list(&mut self, directory: &OwnedFd) -> io::Result<Vec<CString>> {
        let mut buffer = mem::take(&mut self.buffer);
        let mut entries = RawDir::new(directory, &mut buffer);
        let mut directories = Vec::new();
        while let Some(entry) = entries.next() {
            let Some(entry) = unless_changed(entry)? else { break };
            let name = entry.file_name();
            if name == c"." || name == c".." {
                continue;
            }
            let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::STATX_DONT_SYNC;
            let file = unless_changed(rustix::fs::statx(directory, name, flags, StatxFlags::BASIC_STATS))?;
            if let Some(file) = file.filter(|file| !file.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)) {
                self.count(&file);
                directories.extend(is_directory(&file).then(|| name.to_owned()));
            }
        }
        self.buffer = buffer;
        Ok(directories)
    }
}

/// After a directory was moved from under the walk: goes down from the top again, as far as the way still exists.
fn retrace(top: &OwnedFd, levels: &mut Vec<Level>) -> io::Result<OwnedFd> {
    let (mut present, mut reached) = (top.try_clone()?, 1);
    for level in levels.iter().skip(1) {
        match enter(&present, &level.name)? {
            Some(child) if inode(&child)? == level.inode => (present, reached) = (child, reached + 1),
            _ => break,
        }
    }
    levels.truncate(reached);
    Ok(present)
}

fn enter(parent: &OwnedFd, name: &CStr) -> io::Result<Option<OwnedFd>> {
    let resolve = ResolveFlags::NO_XDEV | ResolveFlags::NO_SYMLINKS;
    unless_changed(rustix::fs::openat2(parent, name, DIRECTORY, Mode::empty(), resolve))
}

/// An entry that has gone, become something else, or is a mount (perhaps a dead one) is passed over.
fn unless_changed<T>(result: Result<T, Errno>) -> io::Result<Option<T>> {
    match result {
        Err(
            Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::XDEV | Errno::STALE | Errno::NOTCONN | Errno::ACCESS,
        ) => Ok(None),
        other => Ok(Some(other?)),
    }
}

fn inode(directory: &OwnedFd) -> io::Result<u64> {
    Ok(rustix::fs::fstat(directory)?.st_ino)
}

fn is_directory(file: &Statx) -> bool {
    FileType::from_raw_mode(file.stx_mode.into()) == FileType::Directory
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn the_way_back_ends_where_a_directory_was_replaced() {
        let top = tempfile::tempdir().unwrap();
        let at = |path| top.path().join(path);
        fs::create_dir_all(at("a/b/c")).unwrap();
        let level = |(name, path): (&CStr, _)| Level {
            name: name.to_owned(),
            inode: fs::metadata(at(path)).unwrap().ino(),
            unvisited: Vec::new(),
        };
        let mut levels = Vec::from([(c"", ""), (c"a", "a"), (c"b", "a/b"), (c"c", "a/b/c")].map(level));
        fs::rename(at("a/b"), at("moved")).unwrap();
        fs::create_dir_all(at("a/b/c")).unwrap();
        let present = retrace(&File::open(top.path()).unwrap().into(), &mut levels).unwrap();
        assert_eq!((levels.len(), inode(&present).unwrap()), (2, levels[1].inode));
    }
}
