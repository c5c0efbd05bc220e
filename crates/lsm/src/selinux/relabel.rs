//! Gives a label to all that is in a volume. A running container may be changing it, so no link is followed.

use std::ffi::{CStr, OsStr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustix::fs::{Dir, Mode, OFlags, ResolveFlags, XattrFlags};
use rustix::io::Errno;

const ATTRIBUTE: &str = "security.selinux";
/// Each directory on the way down holds a descriptor.
const MAX_DEPTH: usize = 2048;
/// With a container's label on one of these, the machine would no longer work.
const SYSTEM_DIRECTORIES: &str = "/ /bin /boot /dev /dev/shm /etc /etc/pki /etc/ssh /etc/ssl /home /lib /lib64 /media \
    /mnt /opt /proc /root /run /sbin /srv /sys /tmp /usr /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local /usr/sbin \
    /usr/share /var /var/lib /var/log /var/tmp";
const DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// It stays within one mount. A filesystem that keeps no labels, or is read-only, is left as it is.
pub fn relabel(path: &Path, label: &str) -> Result<()> {
    // The kernel gives labels with their NUL.
    mark_tree(path, ATTRIBUTE, &[label.as_bytes(), b"\0"].concat())
        .with_context(|| format!("giving {} the SELinux label {label}", path.display()))
}

fn mark_tree(path: &Path, attribute: &str, value: &[u8]) -> Result<()> {
    // By identity, since a volume may be a bind mount of one.
    let identity = |path: &Path| rustix::fs::stat(path).map(|found| (found.st_dev, found.st_ino));
    let own = identity(path)?;
    let is_system = SYSTEM_DIRECTORIES.split(' ').any(|system| identity(Path::new(system)) == Ok(own));
    ensure!(!is_system, "it is one of the system's own directories");
    match mark(&path.canonicalize()?, attribute, value) {
        Err(Errno::OPNOTSUPP | Errno::ROFS) => return Ok(()),
        marked => marked?,
    }
    let mut trail = match rustix::fs::open(path, DIRECTORY, Mode::empty()) {
        Err(Errno::NOTDIR) => return Ok(()),
        top => vec![Dir::new(top?)?],
    };
    while let Some(directory) = trail.last_mut() {
        let Some(entry) = directory.next().transpose()? else {
            trail.pop();
            continue;
        };
        let name = entry.file_name();
        if name != c"." && name != c".." {
            let below = mark_entry(directory.fd()?, name, attribute, value).with_context(|| format!("at {name:?}"))?;
            trail.extend(below);
            ensure!(trail.len() <= MAX_DEPTH, "its directories are nested more than {MAX_DEPTH} deep");
        }
    }
    Ok(())
}

/// Returns the entry if it is a directory.
fn mark_entry(parent: BorrowedFd<'_>, name: &CStr, attribute: &str, value: &[u8]) -> rustix::io::Result<Option<Dir>> {
    let how = ResolveFlags::NO_XDEV | ResolveFlags::NO_SYMLINKS;
    let directory = match rustix::fs::openat2(parent.as_fd(), name, DIRECTORY, Mode::empty(), how) {
        Err(Errno::XDEV | Errno::NOENT) => return Ok(None),
        Err(Errno::NOTDIR | Errno::LOOP) => None,
        opened => Some(Dir::new(opened?)?),
    };
    let path = Path::new("/proc/self/fd").join(parent.as_raw_fd().to_string()).join(OsStr::from_bytes(name.to_bytes()));
    match mark(&path, attribute, value) {
        Ok(()) | Err(Errno::NOENT) => Ok(directory),
        Err(error) => Err(error),
    }
}

/// A file that has the value is not written to.
fn mark(path: &Path, attribute: &str, value: &[u8]) -> rustix::io::Result<()> {
    let mut found = [0; 256];
    if rustix::fs::lgetxattr(path, attribute, &mut found).is_ok_and(|length| found.get(..length) == Some(value)) {
        return Ok(());
    }
    rustix::fs::lsetxattr(path, attribute, value, XattrFlags::empty())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Anyone may set it, on any machine.
    const STAND_IN: &str = "user.label";

    #[test]
    fn every_file_and_directory_is_marked() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir_all(top.path().join("volume/a/b")).unwrap();
        for file in ["volume/a/b/c", "volume/d", "beside", "alone"] {
            fs::write(top.path().join(file), "").unwrap();
        }
        if mark(top.path(), STAND_IN, b"top") == Err(Errno::OPNOTSUPP) {
            return eprintln!("skipped: {} keeps no attributes", top.path().display());
        }
        ["volume", "alone"].iter().for_each(|name| mark_tree(&top.path().join(name), STAND_IN, b"x").unwrap());
        let is_marked = |name: &&str| rustix::fs::getxattr(top.path().join(name), STAND_IN, &mut [0; 8]) == Ok(1);
        assert!(["volume", "volume/a", "volume/a/b", "volume/a/b/c", "volume/d", "alone"].iter().all(is_marked));
        assert!(!is_marked(&"beside"));
    }
}
