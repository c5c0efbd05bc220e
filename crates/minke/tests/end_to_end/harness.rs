//! Starts `minke` and reads what it prints.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Instant;

use minke_testbed::{Image, Snapshot, isolated, patience};
use rustix::process::{Pid, Signal};

/// What [`Image::busybox`] is imported as.
pub(crate) const BUSYBOX: &str = "example.test/busybox:1";

/// Runs `body` on a throwaway machine that has [`BUSYBOX`], and fails if anything is left on it afterwards.
pub(crate) fn on_machine(body: impl FnOnce()) {
    isolated(|| {
        import(BUSYBOX, &Image::busybox());
        let before = Snapshot::take();
        body();
        before.assert_unchanged();
    });
}

pub(crate) fn minke(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_minke"));
    command.args(arguments);
    command
}

pub(crate) fn import(name: &str, image: &Image) {
    Run::of(minke(&["image", "import", "-"]), &image.oci_archive(name)).finish().assert_code(0);
}

/// A manifest of one pod. `spec` is YAML at any one indentation, in which `BUSYBOX` stands for that image.
pub(crate) fn pod(name: &str, spec: &str) -> String {
    let spec: String = spec.replace("BUSYBOX", BUSYBOX).lines().map(|line| format!("  {line}\n")).collect();
    format!("---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\nspec:\n{spec}")
}

/// Runs manifests to their end.
pub(crate) fn run(manifests: &str) -> Transcript {
    Run::start(manifests).finish()
}

/// A `minke` in progress. It is killed if it is dropped.
pub(crate) struct Run {
    process: Child,
    incoming: Receiver<String>,
    transcript: Transcript,
    /// How many lines [`Run::wait_for`] has gone past.
    passed: usize,
}

/// Standard output and standard error as one, in the order written.
#[derive(Default)]
pub(crate) struct Transcript {
    /// With the padding after a name removed, as in `app | hello` and `app * Started [0.010s]`.
    pub(crate) lines: Vec<String>,
    pub(crate) code: Option<i32>,
}

impl Run {
    pub(crate) fn start(manifests: &str) -> Self {
        Self::of(minke(&["run", "-"]), manifests.as_bytes())
    }

    pub(crate) fn of(mut command: Command, input: &[u8]) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let mut process =
            command.stdin(Stdio::piped()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let (sender, incoming) = channel();
        let lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
        std::thread::spawn(move || {
            lines.map(|line| unpadded(&String::from_utf8_lossy(&line))).try_for_each(|line| sender.send(line))
        });
        // A command that refuses its input may not read all of it.
        let _ = process.stdin.take().unwrap().write_all(input);
        Self { process, incoming, transcript: Transcript::default(), passed: 0 }
    }

    /// Returns the next line that contains `text`, after the one that the last call returned.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) -> String {
        let deadline = Instant::now() + patience();
        loop {
            if let Some(line) = self.transcript.lines.get(self.passed) {
                self.passed += 1;
                if line.contains(text) {
                    return line.clone();
                }
            } else if !self.read_line(deadline) {
                panic!("minke ended without printing {text:?}:\n{}", self.transcript);
            }
        }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// Presses Ctrl-C, and waits for the end.
    #[track_caller]
    pub(crate) fn interrupt(self) -> Transcript {
        self.signal(Signal::INT);
        self.finish()
    }

    #[track_caller]
    pub(crate) fn finish(mut self) -> Transcript {
        let deadline = Instant::now() + patience();
        while self.read_line(deadline) {}
        self.transcript.code = self.process.wait().unwrap().code();
        std::mem::take(&mut self.transcript)
    }

    /// Returns false at the end of the output.
    #[track_caller]
    fn read_line(&mut self, deadline: Instant) -> bool {
        match self.incoming.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => self.transcript.lines.push(line),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => panic!("minke is taking too long. So far:\n{}", self.transcript),
        }
        true
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Transcript {
    /// The lines that a container printed.
    pub(crate) fn output(&self, container: &str) -> Vec<&str> {
        let prefix = format!("{container} | ");
        self.lines.iter().filter_map(|line| line.strip_prefix(&prefix)).collect()
    }

    pub(crate) fn count(&self, text: &str) -> usize {
        self.lines.iter().filter(|line| line.contains(text)).count()
    }

    #[track_caller]
    pub(crate) fn assert_code(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "the exit status of:\n{self}");
        self
    }

    /// Each text is in a later line than the one before.
    #[track_caller]
    pub(crate) fn assert_in_order(&self, texts: &[&str]) -> &Self {
        let mut lines = self.lines.iter();
        for text in texts {
            assert!(lines.any(|line| line.contains(text)), "no {text:?} where {texts:?} would have it, in:\n{self}");
        }
        self
    }
}

impl std::fmt::Display for Transcript {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.lines.join("\n"))
    }
}

fn unpadded(line: &str) -> String {
    match [" | ", " * "].into_iter().filter_map(|mark| line.find(mark)).min() {
        Some(mark) => format!("{}{}", line[..mark].trim_end(), &line[mark..]),
        None => line.to_owned(),
    }
}
