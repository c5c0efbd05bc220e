//! Who may use what a persistent volume holds.

use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use rustix::fs::{
    AtFlags, Dir, FileType, Gid, Mode, OFlags, ResolveFlags, Stat, chmod, chownat, fstat, open, openat, openat2,
};
use rustix::io::Errno;

use crate::directory::SET_GROUP_ID;
use crate::failed;

/// Each level takes a descriptor, and some of the stack.
const MAX_DEPTH: usize = 256;
const OF_FILE: u32 = 0o660;
const OF_DIRECTORY: u32 = 0o770 | SET_GROUP_ID;

/// When a volume's files are given to a pod's `fsGroup`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupChange {
    Always,
    /// If its top folder has another group, or lacks the group's bits.
    OnRootMismatch,
    /// If its top folder has another group. So modes that a program has narrowed stay as they are.
    OnNewGroup,
}

/// Lets `group` read and write all in `volume`. It follows no link and enters no mount.
///
/// A file that cannot be changed, as on a share that squashes root, is passed over. Returns why the first one was.
pub fn give_to_group(volume: &Path, group: u32, when: GroupChange) -> io::Result<Option<io::Error>> {
    let mut refusal = None;
    let mut change = || {
        let top = open(volume, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let found = fstat(&top)?;
        match when {
            GroupChange::OnNewGroup if found.st_gid == group => Ok(()),
            GroupChange::OnRootMismatch if found.st_gid == group && found.st_mode & OF_DIRECTORY == OF_DIRECTORY => {
                Ok(())
            }
            _ => give(&top, group, 0, &mut refusal),
        }
    };
    change().map_err(failed("apply fsGroup to", volume))?;
    Ok(refusal)
}

/// A directory comes after what it holds, so the top shows that all is done.
fn give(file: &OwnedFd, group: u32, depth: usize, refusal: &mut Option<io::Error>) -> io::Result<()> {
    let found = fstat(file)?;
    if FileType::from_raw_mode(found.st_mode).is_dir() {
        if depth == MAX_DEPTH {
            refusal.get_or_insert(io::Error::other(format!("its folders are more than {MAX_DEPTH} deep")));
            return Ok(());
        }
        for entry in Dir::new(openat(file, c".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)? {
            let (entry, flags) = (entry?, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC);
            if [c".", c".."].contains(&entry.file_name()) {
                continue;
            }
            match openat2(file, entry.file_name(), flags, Mode::empty(), ResolveFlags::NO_XDEV) {
                Err(Errno::NOENT | Errno::XDEV) => {}
                inner => give(&inner?, group, depth + 1, refusal)?,
            }
        }
    }
    if let Err(errno) = give_one(file, &found, group) {
        refusal.get_or_insert(errno.into());
    }
    Ok(())
}

fn give_one(file: &OwnedFd, found: &Stat, group: u32) -> Result<(), Errno> {
    let kind = FileType::from_raw_mode(found.st_mode);
    let (mode, is_of_group) = (found.st_mode & 0o7777, found.st_gid == group);
    if !is_of_group {
        chownat(file, c"", None, Some(Gid::from_raw(group)), AtFlags::EMPTY_PATH | AtFlags::SYMLINK_NOFOLLOW)?;
    }
    let wanted = mode | if kind.is_dir() { OF_DIRECTORY } else { OF_FILE };
    // A change of group takes the set-id bits off a file.
    if !kind.is_symlink() && (wanted != mode || !is_of_group) {
        chmod(format!("/proc/self/fd/{}", file.as_raw_fd()), Mode::from_raw_mode(wanted))?;
    }
    Ok(())
}

/// Gives `volume` to `user` if it is root's and empty, as it was made. Databases refuse a folder that is not their own.
pub fn give_if_unused(volume: &Path, user: u32) -> io::Result<()> {
    let change = || match fs::metadata(volume)?.uid() == 0 && fs::read_dir(volume)?.next().is_none() {
        true => chown(volume, Some(user), None),
        false => Ok(()),
    };
    change().map_err(failed("set the owner of", volume))
}
