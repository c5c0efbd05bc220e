//! Turns a layer's bytes into a lower directory for overlayfs, in two steps.
//!
//! What a layer means depends on the layers beneath it: its entries inherit parent directories from them, follow
//! their symlinks and link to their files. Yet layers arrive in parallel, or in an archive in any order. So `spool`
//! does all the costly work that needs no other layer, writing each file once under a number, and `build` later
//! renames the files into place, bottom layer first. No name from a layer reaches the filesystem before the layer's
//! digests are checked.

mod build;
mod spool;

use std::path::PathBuf;

use rustix::fs::{Dev, FileType};

use crate::attributes::Attributes;
use crate::digest::Digest;

pub(crate) use build::Reuse;

/// A layer that has been read.
pub(crate) struct Spool {
    /// Holds the regular files, each named by its place in `changes`.
    directory: PathBuf,
    /// With paths that are relative and free of `..`.
    changes: Vec<(PathBuf, Change)>,
    /// Of the bytes as they came.
    pub(crate) digest: Digest,
    /// Of the bytes after decompression.
    pub(crate) diff_id: Digest,
}

enum Change {
    File,
    Directory(Attributes),
    Symlink(PathBuf, Attributes),
    HardLink(PathBuf),
    Special(FileType, Dev, Attributes),
    /// Hides what lower layers have at the path.
    Whiteout,
    /// Hides what lower layers have in the path's parent.
    Opaque,
}
