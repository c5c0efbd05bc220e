//! The machine's own programs for filesystems. Each argument is one word: no shell reads it.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

const TIME_LIMIT: Duration = Duration::from_secs(120);
/// A helper may leave a daemon behind that keeps the output open, and a killed one may be stuck in the kernel.
const AFTERMATH: Duration = Duration::from_secs(1);
const MAX_OUTPUT_BYTES: usize = 2048;

pub(super) struct Ended {
    pub code: Option<i32>,
    pub output: String,
}

/// Kills it and its helpers if it takes too long, or at `stop`.
pub(super) async fn run(program: &str, arguments: &[&OsStr], stop: impl Future<Output = ()>) -> Result<Ended, String> {
    let mut command = Command::new(program);
    command.args(arguments).process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!("the program {program} is not installed on the node"),
        _ => format!("cannot run {program}: {error}"),
    })?;
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let (stdout, stderr, mut said, mut complained) = (child.stdout.take(), child.stderr.take(), Vec::new(), Vec::new());
    let outcome = {
        let mut reading = Box::pin(async { tokio::join!(keep(stdout, &mut said), keep(stderr, &mut complained)) });
        let (mut is_read, mut stop, mut limit) = (false, Box::pin(stop), Box::pin(sleep(TIME_LIMIT)));
        loop {
            tokio::select! {
                _ = &mut reading, if !is_read => is_read = true,
                status = child.wait() => {
                    if !is_read {
                        let _ = timeout(AFTERMATH, reading).await;
                    }
                    break status.map_err(|error| format!("cannot wait for {program}: {error}"));
                }
                () = &mut limit => break Err(format!("{program} did not end within {TIME_LIMIT:?}")),
                () = &mut stop => break Err(format!("{program} was stopped")),
            }
        }
    };
    if let (Err(_), Some(group)) = (&outcome, group) {
        let _ = kill_process_group(group, Signal::KILL);
        let _ = timeout(AFTERMATH, child.wait()).await;
    }
    Ok(Ended { code: outcome?.code(), output: String::from_utf8_lossy(&[said, complained].concat()).trim().into() })
}

/// The same, for one that must succeed.
pub(super) async fn check(program: &str, arguments: &[&OsStr], stop: impl Future<Output = ()>) -> Result<(), String> {
    match run(program, arguments, stop).await? {
        Ended { code: Some(0), .. } => Ok(()),
        Ended { code: Some(code), output } => Err(format!("{program} failed: exit status {code}: {output}")),
        Ended { code: None, output } => Err(format!("{program} was killed: {output}")),
    }
}

/// `source` must not look like an option.
pub(super) async fn mount(
    (kind, options): (&str, &[String]),
    (source, target): (&OsStr, &OsStr),
    stop: impl Future<Output = ()>,
) -> Result<(), String> {
    let options = options.join(",");
    let mut arguments = vec![OsStr::new("-t"), OsStr::new(kind)];
    if !options.is_empty() {
        arguments.extend([OsStr::new("-o"), OsStr::new(&options)]);
    }
    arguments.extend([source, target]);
    check("mount", &arguments, stop).await
}

/// Reads to the end, and keeps the beginning.
async fn keep(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let (Some(mut stream), mut piece) = (stream, [0; 512]) else { return };
    while let Ok(length @ 1..) = stream.read(&mut piece).await {
        kept.extend(piece.iter().take(length.min(MAX_OUTPUT_BYTES.saturating_sub(kept.len()))));
    }
}
