//! Lets the async runtime wait on a descriptor.

use std::os::fd::{AsFd, AsRawFd};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

#[expect(
    deprecated,
    reason = "its successor is unsafe, because a bare AsRawFd may not own its descriptor; these all do"
)]
pub(crate) fn watch<T: AsFd + AsRawFd + 'static>(owner: T, interest: Interest) -> std::io::Result<AsyncFd<T>> {
    AsyncFd::with_interest(owner, interest)
}
