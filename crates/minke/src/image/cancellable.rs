//! An input whose reader can be told to give up, even while it waits on a silent pipe.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};

use rustix::event::{PollFd, PollFlags};

pub(super) struct Cancellable {
    input: File,
    cancelled: PipeReader,
}

impl Cancellable {
    /// Every read fails once the second of these has been dropped.
    pub(super) fn new(input: File) -> io::Result<(Self, PipeWriter)> {
        let (cancelled, permission) = io::pipe()?;
        Ok((Self { input, cancelled }, permission))
    }
}

impl Read for Cancellable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut sources = [PollFd::new(&self.cancelled, PollFlags::IN), PollFd::new(&self.input, PollFlags::IN)];
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut sources, None))?;
        if sources[0].revents().is_empty() { self.input.read(buffer) } else { Err(io::Error::other("cancelled")) }
    }
}
