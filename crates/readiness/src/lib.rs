//! Lets async code wait on what tokio has no type for: any descriptor, changes to files, and the `wall_clock`.

pub mod wall_clock;

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::fs::inotify::{self, CreateFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

#[expect(deprecated, reason = "its successor is unsafe, since a bare AsRawFd may not own its descriptor; these all do")]
pub fn watch<T: AsFd + AsRawFd + 'static>(owner: T, interest: Interest) -> io::Result<AsyncFd<T>> {
    AsyncFd::with_interest(owner, interest)
}

/// A new instance, with no watches.
pub fn inotify() -> io::Result<AsyncFd<OwnedFd>> {
    watch(inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?, Interest::READABLE)
}

/// For one who reads the files anew, whatever has happened to them.
pub fn discard_events(inotify: &AsyncFd<OwnedFd>) {
    while rustix::io::read(inotify, &mut [0; 4096]).is_ok() {}
}
