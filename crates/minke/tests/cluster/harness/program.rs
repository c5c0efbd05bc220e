//! Runs a client, such as kubectl, and never waits for it without a limit.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

use super::{wait_for, wait_until};

/// A program that is running. It is killed when dropped.
pub(crate) struct Session {
    command: String,
    process: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Session {
    pub(crate) fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
        let words = words.join(" ".as_ref()).display().to_string();
        Self { command: words, process: command.spawn().unwrap(), stdout, stderr }
    }

    pub(crate) fn send(&mut self, text: &str) {
        self.process.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub(crate) fn stdout(&self) -> String {
        read(&self.stdout)
    }

    /// Waits for `text` in its output.
    #[track_caller]
    pub(crate) fn expect(&mut self, text: &str) {
        wait_until(&format!("{text:?} from `{}`", self.command), || {
            let ended = self.process.try_wait().unwrap();
            let output = self.stdout();
            let found = output.contains(text);
            assert!(
                found || ended.is_none(),
                "`{}` ended before {text:?}: {output}{}",
                self.command,
                read(&self.stderr)
            );
            found
        });
    }

    /// Closes its input, and waits for its end.
    #[track_caller]
    pub(crate) fn finish(mut self) -> Ended {
        self.process.stdin = None;
        self.wait()
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Ended {
        let status = wait_for(&format!("`{}` to end", self.command), || self.process.try_wait().unwrap());
        Ended { code: status.code(), stdout: self.stdout(), stderr: read(&self.stderr) }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The output of a command that must succeed.
#[track_caller]
pub(crate) fn output_of(command: &mut Command) -> String {
    let ended = Session::start(command).finish();
    assert_eq!(ended.code, Some(0), "{:?}: {ended:?}", command.get_args().collect::<Vec<_>>());
    ended.stdout
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
