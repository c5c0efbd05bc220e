//! Inside the runtime an error is a chain of causes. At the CRI boundary it becomes a kind and a message.

use minke_cri::{Error, ErrorKind};

pub(crate) fn invalid(message: impl Into<String>) -> anyhow::Error {
    Error::new(ErrorKind::InvalidArgument, message).into()
}

pub(crate) fn not_found(message: impl Into<String>) -> anyhow::Error {
    Error::new(ErrorKind::NotFound, message).into()
}

/// The call says nothing about the container, and is worth repeating.
pub(crate) fn silent_keeper() -> anyhow::Error {
    Error::new(ErrorKind::Unavailable, "the pod's keeper does not answer").into()
}

pub(crate) fn to_cri(error: anyhow::Error) -> Error {
    let kind = match (error.downcast_ref::<Error>(), error.downcast_ref::<minke_images::Error>()) {
        (Some(known), _) => known.kind,
        (_, Some(minke_images::Error::InvalidName { .. })) => ErrorKind::InvalidArgument,
        (_, Some(minke_images::Error::NotFound(_))) => ErrorKind::NotFound,
        _ => ErrorKind::Failed,
    };
    Error::new(kind, format!("{error:#}"))
}
