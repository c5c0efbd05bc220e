//! Why a call to a runtime failed.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

/// The distinctions that a caller acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// No such sandbox, container or image.
    NotFound,
    /// The request can never succeed as written.
    InvalidArgument,
    /// The work outlasted the timeout given in the request.
    DeadlineExceeded,
    /// The runtime did not answer, which says nothing about the container.
    Unavailable,
    /// The runtime has no such call.
    Unimplemented,
    /// The runtime tried, and failed.
    Failed,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}
