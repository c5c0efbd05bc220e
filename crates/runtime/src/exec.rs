//! Runs a command in a container, for probes, hooks and clients.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use futures_util::future::try_join_all;
use minke_cri::{self as cri, ExecSyncResponse};
use minke_keeper::protocol::{Command, Reply, Request, TerminalSize};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;

use crate::container::Container;
use crate::error::{invalid, silent_keeper};
use crate::keeper::{Call, ROLL_CALL_TIMEOUT};
use crate::pipe::Pipe;

/// For each stream that is collected. The rest is read and dropped.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// Enough to empty the largest pipe, and a bound in case something else keeps writing to it.
const MAX_FINAL_BYTES: usize = 2 << 20;

pub(crate) type Sink<'a> = &'a mut (dyn AsyncWrite + Send + Unpin);

/// Dropping it hangs up, and the keeper kills the command.
pub(crate) struct Running {
    call: Call,
    /// Stdout and stderr, or a terminal.
    outputs: Vec<OwnedFd>,
}

/// Also returns the command's input, which ends when that is closed.
pub(crate) async fn begin(
    container: &Container,
    arguments: &[String],
    terminal: Option<TerminalSize>,
) -> Result<(Running, OwnedFd)> {
    if arguments.is_empty() {
        return Err(invalid("there is no command to run"));
    }
    container.sandbox.keeper.ensure_heard().await?;
    container.ensure_running()?;
    let command = Command { arguments: arguments.to_vec(), terminal };
    let call = container.sandbox.keeper.call(&Request::Exec { container: container.id.clone(), command })?;
    let mut outputs = call.answer().await?.fds;
    let input = outputs.pop().context("the keeper sent no streams for the command")?;
    Ok((Running { call, outputs }, input))
}

impl Running {
    /// Returns the exit code, once all that the command wrote before it exited has been passed on.
    pub(crate) async fn finish(self, sinks: [Sink<'_>; 2]) -> Result<i32> {
        let exited = watch::Sender::new(false);
        let relays = self.outputs.into_iter().zip(sinks).map(|(output, sink)| relay(output, sink, exited.subscribe()));
        let relays = try_join_all(relays.collect::<Vec<_>>());
        let exit = async {
            let Some(Reply::Exited(exit)) = self.call.next().await.map(|reply| reply.message) else {
                bail!("the pod's keeper has died");
            };
            exited.send_replace(true);
            Ok(exit.code)
        };
        Ok(tokio::try_join!(exit, relays)?.0)
    }
}

async fn relay(output: OwnedFd, sink: Sink<'_>, mut exited: watch::Receiver<bool>) -> Result<()> {
    let (output, mut chunk) = (Pipe::reading(output)?, Vec::new());
    loop {
        tokio::select! {
            biased;
            _ = exited.wait_for(|exited| *exited) => break,
            () = output.read(&mut chunk) => {}
        }
        if chunk.is_empty() {
            return Ok(());
        }
        sink.write_all(&chunk).await?;
    }
    let mut passed = 0;
    while passed < MAX_FINAL_BYTES {
        match output.read_now(&mut chunk) {
            Ok(count @ 1..) => passed += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Ok(0) | Err(_) => return Ok(()),
        }
        sink.write_all(&chunk).await?;
    }
    // The command left a process behind, as a hook that starts a daemon does. That must neither hold up the answer nor
    // die of a closed pipe.
    tokio::spawn(async move {
        loop {
            output.read(&mut chunk).await;
            if chunk.is_empty() {
                break;
            }
        }
    });
    Ok(())
}

/// Gives the command an empty input, and keeps its output.
pub(crate) async fn collect(
    container: &Container,
    arguments: &[String],
    timeout: Option<Duration>,
) -> Result<ExecSyncResponse> {
    let run = async {
        let (mut stdout, mut stderr) = (Capped(Vec::new()), Capped(Vec::new()));
        let (running, input) = begin(container, arguments, None).await?;
        drop(input);
        let exit_code = running.finish([&mut stdout, &mut stderr]).await?;
        Ok(ExecSyncResponse { stdout: stdout.0, stderr: stderr.0, exit_code })
    };
    let Some(limit) = timeout else { return run.await };
    match tokio::time::timeout(limit, run).await {
        Ok(outcome) => outcome,
        // Or a liveness probe would hold the keeper's fault against the container.
        Err(_) if container.sandbox.keeper.is_silent_for(ROLL_CALL_TIMEOUT).await => Err(silent_keeper()),
        Err(_) => {
            bail!(cri::Error::new(cri::ErrorKind::DeadlineExceeded, format!("the command timed out after {limit:?}")))
        }
    }
}

struct Capped(Vec<u8>);

impl AsyncWrite for Capped {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let room = MAX_OUTPUT_BYTES - self.0.len();
        self.0.extend_from_slice(&bytes[..bytes.len().min(room)]);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
