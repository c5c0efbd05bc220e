//! The store's own files: JSON with a format version, replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use minke_files::if_present;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::{Error, Result};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = if_present(fs::read(path)).doing("read", path)? else { return Ok(None) };
    decode(path, &bytes).map(Some)
}

pub(super) fn decode<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    let damaged = |error| {
        Error::Store(format!("{} is damaged ({error}); delete the image store to start afresh", path.display()))
    };
    let Versioned { version, content: serde::de::IgnoredAny } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version != FORMAT {
        let path = path.display();
        return Err(Error::Store(format!("{path} has format {version}, and this minke reads {FORMAT}; upgrade it")));
    }
    serde_json::from_slice(bytes).map(|file: Versioned<T>| file.content).map_err(damaged)
}

/// Writes a file that need not outlive its process.
pub(super) fn write_in_place(path: &Path, content: &impl Serialize) -> io::Result<()> {
    fs::write(path, serde_json::to_vec(&Versioned { version: FORMAT, content })?)
}

/// Replaces a file so that a power cut leaves the old one or the new one. The caller holds the store's lock.
pub(super) fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let draft = path.with_extension("new");
    write_through(&draft, path, content).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// The same by way of `draft`. If that exists, its blocks are used before any new ones.
pub(super) fn write_through(draft: &Path, path: &Path, content: &impl Serialize) -> Result<()> {
    let replace = || {
        let bytes = serde_json::to_vec(&Versioned { version: FORMAT, content })?;
        let mut file = File::options().write(true).create(true).truncate(false).open(draft)?;
        file.write_all(&bytes)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()?;
        fs::rename(draft, path)?;
        minke_files::flush(path.parent().unwrap_or(path))
    };
    replace().doing("write", path)
}

/// What is in `directory`, which need not exist.
pub(super) fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = if_present(fs::read_dir(directory)).doing("list", directory)?;
    entries.into_iter().flatten().map(|entry| Ok(entry.doing("list", directory)?.path())).collect()
}
