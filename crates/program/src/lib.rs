//! Runs an operator's program, such as a credential plugin, for its answer. It may hang, flood or leave children.
//!
//! `blocking` has the time limit alone, for callers that are not async.

mod blocking;

use std::io;
use std::pin::pin;
use std::process::{Output, Stdio};
use std::time::Duration;

pub use blocking::wait_within;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// For each of its two outputs.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// For the rest of its standard error, once it has ended.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Each reads on from the program's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot be started: {0}")]
    NotStarted(io::Error),
    #[error("did not finish within {0:?}, and was killed")]
    Late(Duration),
    #[error("wrote over {} MiB", MAX_OUTPUT_BYTES >> 20)]
    TooMuchOutput,
    #[error("failed: {0}")]
    Io(#[from] io::Error),
}

/// What becomes of a program that writes too much to its standard error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chatter {
    Fatal,
    /// It runs on, and the rest is dropped.
    Ignored,
}

/// On an error, or if this future is dropped, the program is killed with all that it has started.
pub async fn run(command: &mut Command, input: &[u8], limit: Duration) -> Result<Output, Error> {
    run_in_foreground(command.process_group(0), input, limit).await
}

/// The same for one that may ask the user something at the terminal. What it has started is left alone.
pub async fn run_in_foreground(command: &mut Command, input: &[u8], limit: Duration) -> Result<Output, Error> {
    let running = Running::start(command.stdin(Stdio::piped())).map_err(Error::NotStarted)?;
    timeout(limit, running.finish(input, Chatter::Fatal)).await.map_err(|_| Error::Late(limit))?
}

/// Dropped before it has ended, it is killed, and so is its process group if it has one of its own.
pub struct Running(Child);

impl Running {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn().map(Self)
    }

    /// `input` is for one whose standard input is a pipe. The time limit is the caller's.
    pub async fn finish(mut self, input: &[u8], chatter: Chatter) -> Result<Output, Error> {
        converse(&mut self.0, input, chatter).await
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // It has an id only until it is reaped, so a group of that id can only be its own.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

async fn converse(child: &mut Child, input: &[u8], chatter: Chatter) -> Result<Output, Error> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let status = {
        let (inlet, outlet) = (child.stdin.take(), child.stdout.take());
        let mut complaints = pin!(read(child.stderr.take(), &mut stderr, chatter));
        let write = async {
            if let Some(mut inlet) = inlet {
                // It need not read its input.
                let _ = inlet.write_all(input).await;
            }
            Ok(())
        };
        let mut end = pin!(async {
            tokio::try_join!(write, read(outlet, &mut stdout, Chatter::Fatal))?;
            Ok::<_, Error>(child.wait().await?)
        });
        tokio::select! {
            outcome = &mut complaints => {
                outcome?;
                end.await?
            }
            status = &mut end => {
                // An agent that it has started may keep its standard error open for good.
                let _ = timeout(LAST_WORDS, complaints).await;
                status?
            }
        }
    };
    Ok(Output { status, stdout, stderr })
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>, excess: Chatter) -> Result<(), Error> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    if (&mut pipe).take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(bytes).await? <= MAX_OUTPUT_BYTES {
        return Ok(());
    }
    match excess {
        Chatter::Fatal => Err(Error::TooMuchOutput),
        Chatter::Ignored => Ok(tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await.map(drop)?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn shell(script: &str) -> Result<Output, Error> {
        run(Command::new("sh").args(["-c", script]), b"question", Duration::from_secs(60)).await
    }

    #[tokio::test]
    async fn an_answer_does_not_wait_for_a_child_that_holds_standard_error() {
        let agent = "(while echo >&2; do sleep .1; done) >/dev/null &";
        let output = shell(&format!("cat; {agent} exit 3")).await.unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(3), &b"question"[..]));
    }

    #[tokio::test]
    async fn a_flood_on_either_output_is_cut_off() {
        for script in ["yes", "yes >&2"] {
            assert!(matches!(shell(script).await, Err(Error::TooMuchOutput)), "{script}");
        }
    }

    #[tokio::test]
    async fn a_program_may_be_allowed_to_chatter() {
        let running = Running::start(Command::new("sh").args(["-c", "head -c 3000000 /dev/zero >&2; echo done"]));
        let output = running.unwrap().finish(b"", Chatter::Ignored).await.unwrap();
        assert_eq!((&output.stdout[..], output.stderr.len()), (&b"done\n"[..], MAX_OUTPUT_BYTES + 1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_program_that_hangs_is_given_up() {
        assert!(matches!(shell("sleep 600").await, Err(Error::Late(_))));
    }
}
