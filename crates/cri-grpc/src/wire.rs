//! CRI's errors as gRPC's statuses, and back.

use minke_cri::{Error, ErrorKind};
use minke_grpc::{Code, Status, describe};

pub(crate) fn to_status(error: Error) -> Status {
    let code = match error.kind {
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::InvalidArgument => Code::InvalidArgument,
        ErrorKind::DeadlineExceeded => Code::DeadlineExceeded,
        ErrorKind::Unavailable => Code::Unavailable,
        ErrorKind::Unimplemented => Code::Unimplemented,
        ErrorKind::Failed => Code::Unknown,
    };
    Status::new(code, error.message)
}

pub(crate) fn to_error(status: Status) -> Error {
    let kind = match status.code() {
        Code::NotFound => ErrorKind::NotFound,
        Code::InvalidArgument => ErrorKind::InvalidArgument,
        Code::DeadlineExceeded => ErrorKind::DeadlineExceeded,
        Code::Unavailable => ErrorKind::Unavailable,
        Code::Unimplemented => ErrorKind::Unimplemented,
        // containerd listens before it has found its containers again.
        Code::Unknown if status.message() == "server is not initialized yet" => ErrorKind::Unavailable,
        _ => ErrorKind::Failed,
    };
    Error::new(kind, describe(&status))
}
