//! Keeps files quick to make on an ext4 that has no journal, as many short-lived virtual machines have.
//!
//! There, for each new inode, the kernel looks at every one of its block group that was freed in the last minute. A
//! directory's files share its group, so pods that have gone would slow those that come.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{IFlags, ioctl_getflags, ioctl_setflags, major, minor};

/// Has each new subdirectory put in a group of its own, as `chattr +T` does. On any other filesystem it does nothing.
pub fn spread_subdirectories(path: &Path) -> io::Result<()> {
    let directory = File::open(path)?;
    if is_ext4_without_journal(Path::new("/sys"), directory.metadata()?.dev()) {
        ioctl_setflags(&directory, ioctl_getflags(&directory)? | IFlags::TOPDIR)?;
    }
    Ok(())
}

fn is_ext4_without_journal(sys: &Path, device: u64) -> bool {
    let disk = fs::read_link(sys.join(format!("dev/block/{}:{}", major(device), minor(device)))).unwrap_or_default();
    let journal_task = disk.file_name().map(|name| sys.join("fs/ext4").join(name).join("journal_task"));
    journal_task.and_then(|file| fs::read_to_string(file).ok()).is_some_and(|task| task.trim() == "<none>")
}

#[cfg(test)]
mod tests {
    use rustix::fs::makedev;

    use super::*;

    #[test]
    fn only_an_ext4_with_no_journal_counts() {
        let sys = tempfile::tempdir().unwrap();
        fs::create_dir_all(sys.path().join("dev/block")).unwrap();
        for (part, journal_task) in [(1, Some("<none>\n")), (2, Some("312\n")), (3, None)] {
            let link = sys.path().join(format!("dev/block/8:{part}"));
            std::os::unix::fs::symlink(format!("../../devices/block/sda/sda{part}"), link).unwrap();
            if let Some(task) = journal_task {
                let directory = sys.path().join(format!("fs/ext4/sda{part}"));
                fs::create_dir_all(&directory).unwrap();
                fs::write(directory.join("journal_task"), task).unwrap();
            }
        }
        let counts = [1, 2, 3, 4].map(|part| is_ext4_without_journal(sys.path(), makedev(8, part)));
        assert_eq!(counts, [true, false, false, false]);
    }
}
