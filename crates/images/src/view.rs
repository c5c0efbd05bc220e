//! Reads a stack of layers as overlayfs would show it, without mounting it.

mod copy;
mod lookup;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

pub(crate) use copy::{create_file, file as copy_file};
pub(crate) use lookup::{OPAQUE, is_whiteout, open_directory};

/// The most directories that a path in an image may be nested in.
pub(crate) const MAX_DEPTH: usize = 256;

/// A read-only view of layers. Paths start at the image's root, and no symlink leads out of it.
#[derive(Clone, Debug)]
pub struct MergedView {
    layers: Vec<PathBuf>,
}

impl MergedView {
    /// `layers` are overlayfs lower directories, bottom first.
    pub fn new(layers: &[PathBuf]) -> Self {
        Self { layers: layers.to_vec() }
    }

    pub fn contains(&self, path: impl AsRef<Path>) -> io::Result<bool> {
        Ok(self.resolve(path.as_ref())?.node().is_some())
    }

    /// The content of the file at `path`, if there is one. It is an error for it to be anything but a regular file,
    /// or longer than `limit` bytes.
    pub fn read(&self, path: impl AsRef<Path>, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let path = path.as_ref();
        let Some(node) = self.resolve(path)?.node() else { return Ok(None) };
        if node.kind != FileType::RegularFile {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("{path:?} is not a regular file")));
        }
        let (directory, name) = self.locate(&node)?;
        let mut content = Vec::new();
        copy::open_file(&directory, name)?.take(limit.saturating_add(1)).read_to_end(&mut content)?;
        if content.len() as u64 > limit {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("{path:?} is larger than {limit} bytes")));
        }
        Ok(Some(content))
    }

    /// Makes the empty directory `destination` a copy of the directory at `path`, with its owners, modes, times, links
    /// and extended attributes. If there is nothing at `path`, `destination` stays as it is.
    pub fn copy_dir(&self, path: impl AsRef<Path>, destination: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let Some(node) = self.resolve(path)?.node() else { return Ok(()) };
        if node.kind != FileType::Directory {
            return Err(io::Error::new(io::ErrorKind::NotADirectory, format!("{path:?} is not a directory")));
        }
        copy::tree(self, &node, destination.as_ref())
    }
}
