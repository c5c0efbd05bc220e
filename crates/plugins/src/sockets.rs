//! The sockets in a directory and below it.

use std::collections::HashSet;
use std::fs::DirBuilder;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, WatchFlags};
use tokio::io::unix::AsyncFd;

const MAX_DEPTH: usize = 8;

/// One that is made anew at the same path is another, though it may get the same inode.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Socket {
    pub path: PathBuf,
    inode: u64,
    made_at: (i64, i64),
}

pub(crate) struct Sockets {
    directory: PathBuf,
    inotify: AsyncFd<OwnedFd>,
}

impl Sockets {
    pub(crate) fn watch(directory: &Path) -> io::Result<Self> {
        Ok(Self { directory: directory.into(), inotify: minke_readiness::inotify()? })
    }

    /// It makes the directory if that is missing.
    pub(crate) fn list(&self) -> io::Result<HashSet<Socket>> {
        DirBuilder::new().recursive(true).mode(0o750).create(&self.directory)?;
        let mut found = HashSet::new();
        self.walk(&self.directory, 0, &mut found)?;
        Ok(found)
    }

    fn walk(&self, directory: &Path, depth: usize, found: &mut HashSet<Socket>) -> io::Result<()> {
        let of_itself = WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF | WatchFlags::ONLYDIR;
        // Before the reading, so that nothing comes in between.
        inotify::add_watch(
            &self.inotify,
            directory,
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | of_itself,
        )?;
        for entry in directory.read_dir()?.flatten().filter(|entry| !entry.file_name().as_bytes().starts_with(b".")) {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if depth < MAX_DEPTH {
                    // It may have gone already, and that is an event of its own.
                    let _ = self.walk(&path, depth + 1, found);
                }
            } else if let Some(file) = path.metadata().ok().filter(|file| file.file_type().is_socket()) {
                found.insert(Socket { path, inode: file.ino(), made_at: (file.mtime(), file.mtime_nsec()) });
            }
        }
        Ok(())
    }

    /// Waits until the last list may be out of date.
    pub(crate) async fn changed(&self) -> io::Result<()> {
        self.inotify.readable().await?.clear_ready();
        minke_readiness::discard_events(&self.inotify);
        Ok(())
    }
}
