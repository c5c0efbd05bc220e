//! `--detach`: starts the same command again in a session of its own, and waits for its greeting.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};

use super::{control, greeting};
use crate::layout::Layout;
use crate::machine::make_private_directory;
use crate::terminal;

/// Set for the second process.
const VARIABLE: &str = "MINKE_IS_DETACHED";
/// What a failure begins with, in the log and in place of the greeting.
const FAILURE: &str = "error: ";
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// A log that is larger at a start is put aside, in place of the one before.
const MAX_LOG_BYTES: u64 = 1 << 20;

/// Whether this is the second process.
pub(super) fn is_detached() -> bool {
    std::env::var_os(VARIABLE).is_some()
}

/// The second process calls it once it has read its input and resolved relative paths.
pub(super) fn take_over() -> Result<()> {
    rustix::process::setsid().context("leaving the terminal")?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok(std::env::set_current_dir("/")?)
}

/// In the second process, tells the first why it could not start. The log may be on a full disk.
pub(super) fn report(error: &Error) {
    if is_detached() {
        terminal::print(format_args!("{FAILURE}{error:#}"));
    }
}

pub(super) fn run(layout: &Layout, passes_input: bool) -> Result<ExitCode> {
    let path = layout.log();
    layout.claim()?;
    make_private_directory(&layout.up())?;
    if path.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
        fs::rename(&path, path.with_added_extension("old"))?;
    }
    let log = File::options().create(true).append(true).mode(0o600).open(&path);
    let log = log.with_context(|| format!("cannot open {}", path.display()))?;
    let start = log.metadata()?.len();

    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env(VARIABLE, "1");
    let input = if passes_input { Stdio::inherit() } else { Stdio::null() };
    let started = command.stdin(input).stdout(Stdio::piped()).stderr(log).spawn();
    let mut child = started.context("starting minke in the background")?;
    let (output, (sender, greeting)) = (child.stdout.take(), mpsc::channel());
    std::thread::spawn(move || {
        // It is written at once, and nothing follows it.
        let mut bytes = [0; 4096];
        let length = output.and_then(|mut output| output.read(&mut bytes).ok()).unwrap_or(0);
        sender.send(String::from_utf8_lossy(&bytes[..length]).trim_end().to_owned())
    });
    let greeting = greeting.recv_timeout(TIME_LIMIT);

    let mut logged = Vec::new();
    let mut log = File::open(&path)?;
    log.seek(SeekFrom::Start(start)).and_then(|_| log.read_to_end(&mut logged))?;
    let logged = String::from_utf8_lossy(&logged);
    let failure = greeting.as_ref().ok().and_then(|text| text.strip_prefix(FAILURE));
    // With an answer, a failure in the log is either that one again, or that of a rival start.
    let is_silent = greeting.as_ref().is_ok_and(String::is_empty);
    let lines = logged.lines().take_while(|line| is_silent || !line.starts_with(FAILURE));
    let is_routine = |line: &&str| ["Z INFO ", r#""level":"info""#].iter().any(|mark| line.contains(mark));
    lines.filter(|line| !is_routine(line)).for_each(terminal::relay);
    if let Some(failure) = failure {
        child.wait()?;
        bail!("{failure}");
    }
    match greeting {
        Ok(greeting) if !greeting.is_empty() => {
            terminal::print(format_args!("{greeting}\nIts log is {}.", path.display()));
            Ok(if greeting::tells_of_refusals(&greeting) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        }
        Ok(_) => bail!("minke ended before it was ready ({}); see {}", child.wait()?, path.display()),
        Err(_) => {
            let obstacle = control::status().ok().flatten().and_then(|report| report.obstacle);
            child.kill().and_then(|()| child.wait())?;
            let obstacle = obstacle.as_deref().unwrap_or("it does not answer");
            bail!("minke was not ready within {TIME_LIMIT:?}, and has been stopped: {obstacle}; see {}", path.display())
        }
    }
}
