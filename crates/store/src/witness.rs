//! A note, beside the database, of its last commit. SQLite takes a damaged or missing log for one that a power cut tore,
//! and drops its commits without a word; the note shows that they were there.
//!
//! It is written after the commit and never flushed, so it can be behind the database or torn, but never ahead.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::database::beside;

pub(crate) struct Witness {
    pub(crate) path: PathBuf,
    file: Option<File>,
}

impl Witness {
    pub(crate) fn of(database: &Path) -> Self {
        Self { path: beside(database, "-last"), file: None }
    }

    /// The version of a commit that was flushed, or 0.
    pub(crate) fn read(&self) -> u64 {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let version = bytes.first_chunk().copied().map_or(0, u64::from_be_bytes);
        if bytes == note(version) { version } else { 0 }
    }

    /// A failure only leaves it behind.
    pub(crate) fn write(&mut self, version: u64) {
        if self.file.is_none() {
            self.file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&self.path).ok();
        }
        if let Some(file) = &self.file {
            let _ = file.write_all_at(&note(version), 0);
        }
    }
}

fn note(version: u64) -> Vec<u8> {
    [version.to_be_bytes(), (!version).to_be_bytes()].concat()
}
