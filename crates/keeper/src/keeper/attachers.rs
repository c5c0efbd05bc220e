//! Passes a container's output on to the clients that are attached to it.
//!
//! It goes through files, not pipes. A file takes a burst whatever the client is doing, so the container never waits
//! and no memory is held. A client that falls too far behind is told so and cut off, and never gets output with gaps.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};

use crate::Channel;
use crate::child::is_readable;
use crate::protocol::{MAX_SPOOLED_BYTES, Reply};

const MAX_ATTACHERS: usize = 32;

#[derive(Default)]
pub(super) struct Attachers(Vec<Attacher>);

struct Attacher {
    client: Channel,
    /// For stdout and stderr, each with its length.
    spools: [(File, u64); 2],
    bell: OwnedFd,
}

impl Attachers {
    /// `fds` are those of [`Request::Attach`](crate::protocol::Request::Attach), and `input` goes with the answer.
    pub(super) fn add(&mut self, client: Channel, fds: Vec<OwnedFd>, input: Option<&OwnedFd>) -> Result<()> {
        ensure!(self.0.len() < MAX_ATTACHERS, "{MAX_ATTACHERS} clients are attached already, which is the limit");
        let Ok([stdout, stderr, bell]) = <[_; 3]>::try_from(fds) else { bail!("the request lacks its descriptors") };
        client.send(&Reply::Done, input.map(AsFd::as_fd).as_slice())?;
        self.0.push(Attacher { client, spools: [(stdout.into(), 0), (stderr.into(), 0)], bell });
        Ok(())
    }

    /// One is readable once it has left.
    pub(super) fn clients(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.0.iter().map(|attacher| attacher.client.as_fd())
    }

    pub(super) fn forget_those_that_left(&mut self) {
        self.0.retain(|attacher| !is_readable(attacher.client.as_fd()));
    }

    pub(super) fn pass_on(&mut self, stream: usize, bytes: &[u8]) {
        self.0.retain_mut(|attacher| {
            let written = attacher.write(stream, bytes);
            written.inspect_err(|error| drop(attacher.client.send(&Reply::failed(error), &[]))).is_ok()
        });
    }

    pub(super) fn finish(&mut self) {
        for attacher in self.0.drain(..) {
            let _ = attacher.client.send(&Reply::Done, &[]);
        }
    }
}

impl Attacher {
    fn write(&mut self, stream: usize, bytes: &[u8]) -> Result<()> {
        let Some((spool, length)) = self.spools.get_mut(stream) else { return Ok(()) };
        let unread = length.saturating_sub(rustix::fs::tell(&spool)?);
        ensure!(unread < MAX_SPOOLED_BYTES, "the client fell {} MiB behind the output", MAX_SPOOLED_BYTES >> 20);
        spool.write_all_at(bytes, *length).context("keeping the output for the client")?;
        *length += bytes.len() as u64;
        rustix::io::write(&self.bell, &1u64.to_ne_bytes())?;
        Ok(())
    }
}
