//! Runs a command in a container and collects its output, for probes and hooks.

use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Result, bail};
use minke_cri::{Error, ErrorKind, ExecSyncResponse};
use minke_keeper::protocol::{Reply, Request};
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::container::Container;
use crate::readiness::watch;

/// For each stream. The rest is read and dropped.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
const READ_BYTES: usize = 16 << 10;
/// Enough to empty the largest pipe, and a bound in case something else keeps writing to it.
const MAX_FINAL_READS: usize = 128;

pub(crate) async fn run(
    container: &Container,
    command: &[String],
    timeout: Option<Duration>,
) -> Result<ExecSyncResponse> {
    let Some(limit) = timeout else { return collect(container, command).await };
    // Dropping the call hangs up, and the keeper kills the command.
    tokio::time::timeout(limit, collect(container, command))
        .await
        .map_err(|_| Error::new(ErrorKind::DeadlineExceeded, format!("the command timed out after {limit:?}")))?
}

async fn collect(container: &Container, command: &[String]) -> Result<ExecSyncResponse> {
    let call =
        container.sandbox.keeper.call(&Request::Exec { container: container.id.clone(), command: command.to_vec() })?;
    let Ok([stdout, stderr]) = <[_; 2]>::try_from(call.answer().await?.fds) else {
        bail!("the keeper sent no output for the command");
    };
    let (mut stdout, mut stderr) = (Output::new(stdout)?, Output::new(stderr)?);
    let reply = loop {
        tokio::select! {
            reply = call.next() => break reply,
            () = stdout.read(), if !stdout.ended => {}
            () = stderr.read(), if !stderr.ended => {}
        }
    };
    let Some(Reply::Exited(exit)) = reply.map(|reply| reply.message) else { bail!("the pod's keeper has died") };
    Ok(ExecSyncResponse { stdout: stdout.finish(), stderr: stderr.finish(), exit_code: exit.code })
}

struct Output {
    pipe: AsyncFd<OwnedFd>,
    bytes: Vec<u8>,
    ended: bool,
}

impl Output {
    fn new(pipe: OwnedFd) -> Result<Self> {
        Ok(Self { pipe: watch(pipe, Interest::READABLE)?, bytes: Vec::new(), ended: false })
    }

    async fn read(&mut self) {
        let read = self.pipe.async_io(Interest::READABLE, |pipe| Ok(read_into(&mut self.bytes, pipe)?)).await;
        self.ended = !matches!(read, Ok(1..));
    }

    /// Returns what the command wrote before it exited.
    fn finish(mut self) -> Vec<u8> {
        for _ in 0..MAX_FINAL_READS {
            match read_into(&mut self.bytes, self.pipe.get_ref()) {
                Ok(1..) => {}
                Err(Errno::AGAIN) => break,
                Ok(0) | Err(_) => return self.bytes,
            }
        }
        // The command left a process behind, as a hook that starts a daemon does. That must neither hold up the
        // answer nor die of a closed pipe.
        let bytes = std::mem::take(&mut self.bytes);
        tokio::spawn(async move {
            while !self.ended {
                self.read().await;
                self.bytes.clear();
            }
        });
        bytes
    }
}

fn read_into(bytes: &mut Vec<u8>, pipe: &OwnedFd) -> rustix::io::Result<usize> {
    bytes.reserve(READ_BYTES);
    let count = rustix::io::read(pipe, spare_capacity(bytes))?;
    bytes.truncate(MAX_OUTPUT_BYTES);
    Ok(count)
}
