//! Reads and writes the kernel's control files.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use crate::{Error, Result};

pub(crate) fn read(path: &Path) -> Result<String> {
    let mut text = String::with_capacity(1024);
    // Through `take`, std does not first ask for the file's size, which these files do not have.
    File::open(path)
        .and_then(|file| file.take(u64::MAX).read_to_string(&mut text))
        .map_err(|cause| Error::io("read", path, cause))?;
    Ok(text)
}

/// The number after `key` in a file of `key number` lines.
pub(crate) fn read_counter(path: &Path, key: &str) -> Result<u64> {
    read(path)?
        .lines()
        .find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
        .ok_or_else(|| Error::io(format!("find {key} in"), path, std::io::ErrorKind::InvalidData))
}

pub(crate) fn write(path: &Path, value: &str) -> Result<()> {
    write_each(path, [value])
}

/// One write for each value, since the kernel takes one setting at a time.
pub(crate) fn write_each<'a>(path: &Path, values: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut file = open_to_write(path)?;
    values.into_iter().try_for_each(|value| {
        file.write_all(value.as_bytes()).map_err(|cause| Error::io(format!("write {value:?} to"), path, cause))
    })
}

pub(crate) fn open_to_write(path: &Path) -> Result<File> {
    File::options().write(true).open(path).map_err(|cause| Error::io("open", path, cause))
}
