//! What can go wrong.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::database::FORMAT;

/// Why a store or a backup could not be opened or made.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the store in {} is in use by another process", .0.display())]
    InUse(PathBuf),
    #[error(
        "{} has format {format}, and this minke reads format {FORMAT}: use a newer minke. The file was left as it is",
        path.display()
    )]
    Newer { path: PathBuf, format: i64 },
    #[error("{} is damaged: {cause}. The file was left as it is; a backup can be restored", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: String },
}

impl OpenError {
    pub(crate) fn damaged(path: &Path, cause: impl Display) -> Self {
        Self::Damaged { path: path.into(), cause: cause.to_string() }
    }

    pub(crate) fn io(path: &Path, cause: impl Display) -> Self {
        Self::Io { path: path.into(), cause: cause.to_string() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    #[error("the object is not at the expected version")]
    Conflict,
    #[error("the object is too large or too deeply nested to store")]
    TooLarge,
    #[error("cannot write to the store: {0}")]
    Disk(String),
}

/// The history no longer reaches back to a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("too old resource version: the oldest is {oldest}")]
pub struct Gone {
    /// The earliest version from which the resource can still be watched or listed.
    pub oldest: u64,
}
