//! The signals that ask a command to stop.

use std::io;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use tokio::signal::unix::{Signal, SignalKind, signal};

/// `timeout` and service managers signal a process and then its whole group, which is one request.
const ECHO: Duration = Duration::from_millis(100);

pub(crate) struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Option<Signal>,
    last: Option<Instant>,
}

impl Interrupts {
    /// From here on they no longer kill the process.
    pub(crate) fn catch() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: (!is_under_nohup()).then(|| signal(SignalKind::hangup())).transpose()?,
            last: None,
        })
    }

    pub(crate) async fn next(&mut self) -> SignalKind {
        loop {
            let kind = tokio::select! {
                _ = self.interrupt.recv() => SignalKind::interrupt(),
                _ = self.terminate.recv() => SignalKind::terminate(),
                Some(()) = async { self.hang_up.as_mut()?.recv().await } => SignalKind::hangup(),
            };
            let is_echo = self.last.replace(Instant::now()).is_some_and(|last| last.elapsed() < ECHO);
            // Ctrl-C has no echo, however quickly it is repeated, unless it is `timeout -s INT` that sends it.
            if !is_echo || kind == SignalKind::interrupt() && !is_under_timeout() {
                return kind;
            }
        }
    }
}

/// As a shell reports a death by that signal.
pub(crate) fn exit_status(signal: SignalKind) -> ExitCode {
    u8::try_from(128 + signal.as_raw_value()).map_or(ExitCode::FAILURE, ExitCode::from)
}

fn is_under_timeout() -> bool {
    let name = std::fs::read(format!("/proc/{}/comm", std::os::unix::process::parent_id()));
    name.is_ok_and(|name| name == b"timeout\n")
}

/// Whether SIGHUP, the first signal, was ignored when minke started.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & 1 != 0)
}
