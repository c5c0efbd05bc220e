//! The runtime's end of a process's pipe or terminal.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use minke_readiness::watch;
use rustix::buffer::spare_capacity;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// All that a pipe holds.
pub(crate) const CHUNK_BYTES: usize = 64 << 10;

/// Its descriptor must not block.
pub(crate) struct Pipe(AsyncFd<OwnedFd>);

impl Pipe {
    pub(crate) fn reading(fd: OwnedFd) -> io::Result<Self> {
        watch(fd, Interest::READABLE).map(Self)
    }

    pub(crate) fn writing(fd: OwnedFd) -> io::Result<Self> {
        watch(fd, Interest::WRITABLE).map(Self)
    }

    /// Replaces the content of `chunk`, and leaves it empty at the end. A terminal's end is an error, so any error is
    /// taken for the end.
    pub(crate) async fn read(&self, chunk: &mut Vec<u8>) {
        let _ = self.0.async_io(Interest::READABLE, |_| self.read_now(chunk)).await;
    }

    pub(crate) fn read_now(&self, chunk: &mut Vec<u8>) -> io::Result<usize> {
        chunk.clear();
        chunk.reserve(CHUNK_BYTES);
        Ok(rustix::io::read(&self.0, spare_capacity(chunk))?)
    }

    pub(crate) async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut ready = self.0.writable().await?;
            // A terminal that nothing has open any more stays both ready and full.
            if ready.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            if let Ok(written) = ready.try_io(|fd| Ok(rustix::io::write(fd, bytes)?)) {
                bytes = &bytes[written?..];
            }
        }
        Ok(())
    }
}

impl AsFd for Pipe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
