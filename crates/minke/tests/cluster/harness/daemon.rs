//! One of a cluster's long-running programs.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use super::wait_until;

/// It is killed when dropped, with no chance to tidy up.
pub(crate) struct Daemon {
    name: &'static str,
    process: Child,
}

impl Daemon {
    pub(crate) fn start(name: &'static str, command: &mut Command) -> Self {
        let log = File::options().create(true).append(true).open(log_path(name)).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).current_dir("/").process_group(0);
        Self { name, process: command.spawn().unwrap_or_else(|error| panic!("start {command:?}: {error}")) }
    }

    pub(crate) fn until(mut self, what: &str, mut condition: impl FnMut() -> bool) -> Self {
        wait_until(what, || {
            self.pid();
            condition()
        });
        self
    }

    /// Fails if it has ended.
    pub(crate) fn pid(&mut self) -> u32 {
        if let Some(status) = self.process.try_wait().unwrap() {
            panic!("the {} ended ({status}):\n{}", self.name, tail(self.name, ""));
        }
        self.process.id()
    }

    /// The most memory that it has held, in MiB.
    pub(crate) fn peak_memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
        peak.unwrap_or_else(|| panic!("the {} has ended", self.name)).parse::<u64>().unwrap() / 1024
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// All that the daemons of this name have written.
pub(super) fn log(name: &str) -> String {
    String::from_utf8_lossy(&fs::read(log_path(name)).unwrap_or_default()).into_owned()
}

/// The last lines that have `word` in them.
pub(crate) fn tail(name: &str, word: &str) -> String {
    let log = log(name);
    let lines: Vec<_> = log.lines().filter(|line| line.contains(word)).collect();
    lines[lines.len().saturating_sub(8)..].iter().map(|line| format!("  {name}: {line:.400}\n")).collect()
}

fn log_path(name: &str) -> String {
    format!("/var/log/{name}.log")
}
