//! Writes a draft beside a file, and renames it. Readers see the old contents or the new.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub const PRIVATE: u32 = 0o600;
pub const PUBLIC: u32 = 0o644;

/// What is waited for, and so what a power cut can leave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    /// Anything, even an empty file.
    Nothing,
    /// The old contents or the new.
    Contents,
    /// The new contents.
    ContentsAndName,
}

/// The draft has `.tmp` added to its name. Only one writer at a time may replace a file.
pub fn replace(path: &Path, contents: &[u8], mode: u32, flush: Flush) -> io::Result<()> {
    replace_by_way_of(&path.with_added_extension("tmp"), path, contents, mode, flush)
}

/// The same, where it matters what a crash leaves the draft called.
pub fn replace_by_way_of(draft: &Path, path: &Path, contents: &[u8], mode: u32, what: Flush) -> io::Result<()> {
    let create = || File::options().write(true).create_new(true).mode(mode).open(draft);
    let mut file = match create() {
        // A crash has left it, and it may have another mode.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => fs::remove_file(draft).and_then(|()| create())?,
        created => created?,
    };
    file.write_all(contents)?;
    if what != Flush::Nothing {
        file.sync_all()?;
    }
    fs::rename(draft, path)?;
    if what == Flush::ContentsAndName { flush_directories_above(path, 1) } else { Ok(()) }
}

/// For a key, which must outlast a power cut. So must the names of the two directories above, which may be just as new.
pub fn write_secret(path: &Path, contents: &[u8]) -> io::Result<()> {
    replace(path, contents, PRIVATE, Flush::Contents)?;
    flush_directories_above(path, 3)
}

/// Waits until a file's contents, or a directory's names, are on the disk.
pub fn flush(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

fn flush_directories_above(path: &Path, count: usize) -> io::Result<()> {
    std::path::absolute(path)?.ancestors().skip(1).take(count).try_for_each(flush)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_draft_that_a_crash_left_is_neither_followed_nor_kept() {
        let directory = tempfile::tempdir().unwrap();
        let [path, draft, other] = ["key", "key.tmp", "other"].map(|name| directory.path().join(name));
        fs::write(&other, "other").unwrap();
        symlink(&other, &draft).unwrap();
        write_secret(&path, b"new").unwrap();
        assert_eq!([&path, &other].map(|file| fs::read_to_string(file).unwrap()), ["new", "other"]);
        assert_eq!(path.symlink_metadata().unwrap().permissions().mode() & 0o777, PRIVATE);
        assert!(!draft.exists());
    }

    #[test]
    fn a_failure_leaves_the_old_contents() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("record");
        replace(&path, b"old", PUBLIC, Flush::ContentsAndName).unwrap();
        fs::create_dir(path.with_added_extension("tmp")).unwrap();
        assert!(replace(&path, b"new", PUBLIC, Flush::Nothing).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
    }
}
