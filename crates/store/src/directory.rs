//! The store's directory: its lock, a new store, backup and restore. A database takes its name only when it is whole,
//! so a crash leaves either the old one or the new.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use minke_files::{flush, if_present, lock_within, make_private_directory};

use crate::OpenError;
use crate::database::{Contents, Database, Reading, Versions, beside, log_of};
use crate::witness::Witness;

const DATABASE: &str = "store.db";
/// A whole database that is to replace the other, and its log.
const RESTORED: &str = "restored.db";
/// A process that was killed, or a child between its fork and its exec, holds the lock a moment longer.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct Directory {
    path: PathBuf,
    _lock: File,
}

impl Directory {
    pub(crate) fn lock(path: &Path) -> Result<Self, OpenError> {
        let lock =
            make_private_directory(path).and_then(|()| File::open(path)).map_err(|error| OpenError::io(path, error))?;
        match lock_within(&lock, LOCK_PATIENCE).map_err(|error| OpenError::io(path, error))? {
            true => Ok(Self { path: path.into(), _lock: lock }),
            false => Err(OpenError::InUse(path.into())),
        }
    }

    pub(crate) fn open(&self) -> Result<(Database, Contents), OpenError> {
        self.finish_restore()?;
        let path = self.path.join(DATABASE);
        let log = log_of(&path);
        let contents = if is_there(&path)? {
            // A killed process may have logged a commit that it had not flushed yet, and it is about to be shown.
            if is_there(&log)? {
                flush(&log).map_err(|error| OpenError::io(&log, error))?;
            }
            Database::read(&path, Reading::Alone)?
        } else if is_there(&log)? || is_there(&Witness::of(&path).path)? {
            return Err(OpenError::damaged(&path, "it is missing, though the files beside it are there"));
        } else {
            let empty = Contents { versions: Versions::starting_at(1), objects: Vec::new() };
            install(&path, &empty, true)?;
            // The directory may be new too, and so may the data directory that it is in.
            let absolute = fs::canonicalize(&self.path).map_err(|error| OpenError::io(&self.path, error))?;
            absolute.ancestors().skip(1).take(2).for_each(|above| drop(flush(above)));
            empty
        };
        Ok((Database::at(path), contents))
    }

    fn finish_restore(&self) -> Result<(), OpenError> {
        let (restored, path) = (self.path.join(RESTORED), self.path.join(DATABASE));
        if !is_there(&restored)? {
            return Ok(());
        }
        let replace = || {
            [log_of(&path), beside(&path, "-shm"), Witness::of(&path).path].iter().try_for_each(|old| remove(old))?;
            flush(&self.path)?;
            rename(&restored, &path)
        };
        replace().map_err(|error| OpenError::io(&path, error))
    }
}

/// Whether a directory has a store, be it whole or damaged.
pub fn exists(directory: &Path) -> bool {
    [DATABASE, RESTORED].iter().any(|name| directory.join(name).exists())
}

/// Copies the store, as of one moment, to a file, which it replaces. The store may be open, in any process.
pub fn backup(directory: &Path, to: &Path) -> Result<(), OpenError> {
    let is_inside = fs::canonicalize(parent(to)).is_ok_and(|to| fs::canonicalize(directory).is_ok_and(|it| it == to));
    let is_ours = |name: &str| [DATABASE, RESTORED].iter().any(|ours| name.starts_with(ours));
    if is_inside && to.file_name().is_some_and(|name| is_ours(&name.to_string_lossy())) {
        return Err(OpenError::io(to, "it is one of the store's own files"));
    }
    if fs::symlink_metadata(to).is_ok_and(|found| !found.is_file()) {
        return Err(OpenError::io(to, "it is not a regular file"));
    }
    let restored = directory.join(RESTORED);
    let path = if is_there(&restored)? { restored } else { directory.join(DATABASE) };
    install(to, &Database::read(&path, Reading::Shared)?, false)
}

/// Replaces the store, which must not be open, with a backup. Every object gets a version later than any before.
pub fn restore(from: &Path, directory: &Path) -> Result<(), OpenError> {
    let Contents { versions, objects } = Database::read(from, Reading::Shared)?;
    let locked = Directory::lock(directory)?;
    locked.finish_restore()?;
    let replaced = Database::read(&directory.join(DATABASE), Reading::Alone).map_or(0, |old| old.versions.reserved);
    // The store that went on after the backup may be damaged or gone. It used less than one version a microsecond.
    let clock = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64);
    let first = versions.reserved.max(replaced).max(clock) + 1;
    let objects: Vec<_> =
        objects.into_iter().zip(first..).map(|(object, version)| object.renumbered(version)).collect();
    let versions = Versions::starting_at(first + objects.len() as u64);
    install(&directory.join(RESTORED), &Contents { versions, objects }, true)?;
    locked.finish_restore()
}

fn install(path: &Path, contents: &Contents, has_log: bool) -> Result<(), OpenError> {
    let partial = beside(path, ".partial");
    remove(&partial).map_err(|error| OpenError::io(&partial, error))?;
    Database::create(&partial, contents, has_log)?;
    rename(&partial, path).map_err(|error| OpenError::io(path, error))
}

fn is_there(path: &Path) -> Result<bool, OpenError> {
    path.try_exists().map_err(|error| OpenError::io(path, error))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn remove(path: &Path) -> io::Result<()> {
    if_present(fs::remove_file(path)).map(drop)
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    flush(parent(to))
}
