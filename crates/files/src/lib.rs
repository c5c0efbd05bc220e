//! The care that minke takes over its own files. Every call blocks.
//!
//! | Module | Has |
//! |---|---|
//! | `reading` | a whole file, within a limit |
//! | `replacing` | a file's new contents, of which neither a reader nor a crash leaves a part |
//! | `locking` | a bounded wait for another process's lock |
//! | `spreading` | a hint to the filesystem, for a directory whose subdirectories come and go |

mod locking;
mod reading;
mod replacing;
mod spreading;

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

pub use locking::lock_within;
pub use reading::{read_open_within, read_within};
pub use replacing::{Flush, PRIVATE, PUBLIC, flush, replace, replace_by_way_of, write_secret};
pub use spreading::spread_subdirectories;

/// Turns the absence of a file into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Removes a file, a link or an empty directory, if there is one. The kernel refuses a mount.
pub fn remove_entry(path: &Path) -> io::Result<()> {
    match if_present(fs::remove_file(path)) {
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => fs::remove_dir(path),
        removed => removed.map(drop),
    }
}

/// With its parents, unless it is there, and for its owner alone.
pub fn make_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
