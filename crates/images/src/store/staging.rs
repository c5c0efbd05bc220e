//! A directory for work in progress, which is garbage once its process lets go of it or dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use minke_files::if_present;

use super::{Lock, STAGING, Store};
use crate::Result;
use crate::error::Doing;

/// The file in a staging directory that lists the layers which its work needs.
pub(super) const USES: &str = "uses.json";

pub(super) struct Staging {
    pub(super) path: PathBuf,
    pub(super) directory: Lock,
}

impl Staging {
    /// Takes the store's lock as proof that no collection can see the directory before it is locked.
    pub(super) fn create(store: &Store, _: &Lock) -> Result<Self> {
        let path = store.root.join(STAGING).join(format!("{:016x}", fastrand::u64(..)));
        let directory = fs::create_dir(&path).and_then(|()| File::open(&path)).doing("create", &path)?;
        directory.lock().doing("lock", &path)?;
        Ok(Self { path, directory: Lock(directory) })
    }

    /// Whether the staging directory at `path` exists and its owner still works in it.
    pub(super) fn is_live(path: &Path) -> Result<bool> {
        let Some(directory) = if_present(File::open(path)).doing("open", path)? else { return Ok(false) };
        // Shared, so that two who ask at once do not take each other for the owner.
        Ok(!acquired(directory.try_lock_shared()).doing("lock", path)?)
    }
}

pub(super) fn acquired(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
