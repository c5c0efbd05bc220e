//! What can go wrong with an image.

use std::fmt::Display;
use std::io;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is complete: there is no chain of sources to print.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("invalid image name {name:?}: {reason}")]
    InvalidName { name: String, reason: &'static str },
    /// The store or the registry has no such image, or none for this machine.
    #[error("{0}")]
    NotFound(String),
    /// The registry wants credentials, or other ones.
    #[error("{0}")]
    Denied(String),
    /// The registry cannot be reached, or misbehaves.
    #[error("{0}")]
    Registry(String),
    /// An image or archive is corrupt, unsafe or of a kind that cannot be run.
    #[error("{0}")]
    Refused(String),
    /// The store cannot be read or written.
    #[error("{0}")]
    Store(String),
}

impl Error {
    /// Ends work whose result nobody waits for any more.
    pub(crate) fn cancelled() -> Self {
        Self::Registry("the pull was cancelled".into())
    }

    /// Says which part of the work failed.
    pub(crate) fn within(self, part: impl Display) -> Self {
        self.reword(|message| format!("{part}: {message}"))
    }

    pub(crate) fn reword(mut self, change: impl FnOnce(&str) -> String) -> Self {
        match &mut self {
            Self::InvalidName { .. } => {}
            Self::NotFound(message)
            | Self::Denied(message)
            | Self::Registry(message)
            | Self::Refused(message)
            | Self::Store(message) => *message = change(message),
        }
        self
    }
}

/// For errors met while reading a layer or an archive, where readers, decoders and files all speak `io::Error`.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast() {
            Ok(own) => own,
            Err(error) if error.raw_os_error().is_some() => Self::Store(error.to_string()),
            Err(error) => Self::Refused(error.to_string()),
        }
    }
}

/// The error for bad content, in code that speaks `io::Error`.
pub(crate) fn malformed(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

pub(crate) trait Doing<T> {
    /// Names the operation on the store that failed.
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Display> Doing<T> for Result<T, E> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Store(format!("cannot {verb} {}: {error}", path.display())))
    }
}
