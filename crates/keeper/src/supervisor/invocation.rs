//! Runs an OCI runtime's program, and finds out why it failed.

use std::ffi::{CString, OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, WaitId, WaitIdOptions};
use serde::Deserialize;

use super::{Reap, wait};
use crate::launcher::stdio::Streams;
use crate::protocol::Handler;
use crate::sys::{self, CStrings, Fork, Forked};

const LOG: &str = "log.json";
const MAX_LOG_BYTES: u64 = 64 << 10;
const MAX_MESSAGE_BYTES: usize = 4 << 10;
const NOT_EXECUTED: i32 = 127;

/// A directory in the bundle, for the files that one supervisor exchanges with the program. Removed when dropped.
pub(super) struct Workspace<'a> {
    handler: &'a Handler,
    directory: PathBuf,
}

pub(super) struct Invocation<'a> {
    workspace: &'a Workspace<'a>,
    verb: &'static str,
    words: Vec<OsString>,
}

#[derive(Deserialize)]
struct LogEntry {
    level: String,
    msg: String,
}

impl<'a> Workspace<'a> {
    pub(super) fn make(handler: &'a Handler, bundle: &Path) -> Result<Self> {
        let directory = bundle.join(format!("supervisor-{}", rustix::process::getpid().as_raw_pid()));
        // One of the same name is a killed supervisor's, and its pid file would mislead.
        let _ = fs::remove_dir_all(&directory);
        rustix::fs::mkdir(&directory, 0o700.into()).with_context(|| format!("making {}", directory.display()))?;
        Ok(Self { handler, directory })
    }

    pub(super) fn directory(&self) -> &Path {
        &self.directory
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub(super) fn pid_file(&self) -> PathBuf {
        self.file("pid")
    }

    /// The process that the pid file names, if it is the caller's child.
    pub(super) fn process(&self) -> Option<Pid> {
        let number: u32 = fs::read_to_string(self.pid_file()).ok()?.trim().parse().ok()?;
        let pid = Pid::from_raw(number.try_into().ok()?)?;
        let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        rustix::process::waitid(WaitId::Pid(pid), only_look).is_ok().then_some(pid)
    }

    pub(super) fn invoke(&self, verb: &'static str) -> Invocation<'_> {
        let options = self.handler.options.iter().map(OsString::from);
        let words = std::iter::once(self.handler.program.clone().into()).chain(options).collect();
        Invocation { workspace: self, verb, words }
            .option("--root", &self.handler.state)
            .option("--log", self.file(LOG))
            .option("--log-format", "json")
            .word(verb)
    }

    fn logged_error(&self) -> Option<String> {
        let mut bytes = Vec::new();
        File::open(self.file(LOG)).ok()?.take(MAX_LOG_BYTES).read_to_end(&mut bytes).ok()?;
        let entries = serde_json::Deserializer::from_slice(&bytes).into_iter::<LogEntry>().map_while(Result::ok);
        entries.filter(|entry| entry.level == "error").last().map(|entry| entry.msg)
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        // Otherwise it goes with the bundle.
        let _ = fs::remove_dir_all(&self.directory);
    }
}

impl Invocation<'_> {
    pub(super) fn word(mut self, word: impl AsRef<OsStr>) -> Self {
        self.words.push(word.as_ref().to_owned());
        self
    }

    pub(super) fn option(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.word(name).word(value)
    }

    /// Returns once the program has exited. A process that it leaves inherits `streams`, which must be pipes.
    pub(super) fn run(self, streams: &Streams) -> Result<()> {
        let name = self.workspace.handler.program.as_path();
        let program = CString::new(name.as_os_str().as_bytes())?;
        let words = self.words.iter().map(|word| CString::new(word.as_bytes())).collect::<Result<_, _>>()?;
        let environment = CStrings::new(vec![CString::new(format!("PATH={}", Handler::PATH))?]);
        let pid = match sys::fork(Fork::default()).with_context(|| format!("forking for {}", name.display()))? {
            Forked::Parent(pid) => pid,
            Forked::Child(child) => child.run(|| {
                rustix::process::umask(0o022.into());
                sys::unblock_signals();
                // Some leave a command in their own process group, from where it could signal the keeper.
                if rustix::process::setsid().and_then(|_| streams.program.install()).is_ok() {
                    let error = sys::execute(&program, &CStrings::new(words), &environment);
                    let _ = rustix::io::write(rustix::stdio::stderr(), error.to_string().as_bytes());
                }
                sys::exit(NOT_EXECUTED)
            }),
        };
        let ended = wait(pid, Reap::ItAlone);
        if ended.on_request {
            bail!("stopped before it had started");
        }
        if ended.code != 0 {
            let cause = self.workspace.logged_error().unwrap_or_else(|| errors_written(streams));
            bail!("`{} {}` failed with code {}: {}", name.display(), self.verb, ended.code, cause.trim());
        }
        Ok(())
    }
}

fn errors_written(streams: &Streams) -> String {
    let mut bytes = vec![0; MAX_MESSAGE_BYTES];
    let count = streams.keeper.outputs.last().and_then(|stderr| rustix::io::read(stderr, &mut bytes[..]).ok());
    bytes.truncate(count.unwrap_or(0));
    String::from_utf8_lossy(&bytes).into_owned()
}
