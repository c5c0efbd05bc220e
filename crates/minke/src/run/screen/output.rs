//! Standard output and standard error, written in large pieces and in order.

use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};

use minke_cri::Stream;

use crate::terminal;

pub(super) struct Output {
    pub(super) with_names: bool,
    stdout_is_terminal: bool,
    /// The one that `pending` is for.
    stream: Stream,
    pending: Vec<u8>,
    /// The first write that failed.
    pub(super) error: Option<io::Error>,
}

impl Output {
    pub(super) fn new(with_names: bool) -> Self {
        Self {
            with_names,
            stdout_is_terminal: io::stdout().is_terminal(),
            stream: Stream::Stdout,
            pending: Vec::new(),
            error: None,
        }
    }

    pub(super) fn line(&mut self, prefixes: Option<&[String; 2]>, stream: Stream, text: &[u8], ends_line: bool) {
        let prefix = prefixes.map_or("", |prefixes| &prefixes[stream as usize]);
        self.write(stream, &[prefix.as_bytes(), text, if ends_line || self.with_names { b"\n" } else { b"" }]);
    }

    fn write(&mut self, stream: Stream, parts: &[&[u8]]) {
        if stream != self.stream {
            self.flush();
            self.stream = stream;
        }
        parts.iter().for_each(|part| self.pending.extend_from_slice(part));
    }

    pub(super) fn flush(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        let write = || match self.stream {
            Stream::Stdout => io::stdout().write_all(&self.pending).and_then(|()| io::stdout().flush()),
            Stream::Stderr => io::stderr().write_all(&self.pending),
        };
        // While the bars are off the screen, pulls and all else that is printed wait. A pipe could make that for ever.
        let is_among_bars = self.stream == Stream::Stderr || self.stdout_is_terminal;
        let written = if is_among_bars { terminal::without_bars(write) } else { write() };
        self.record(written);
        self.pending.clear();
    }

    pub(super) fn record(&mut self, written: io::Result<()>) {
        self.error = self.error.take().or(written.err());
    }
}

/// Whether standard output and standard error lead to the same place.
pub(super) fn is_one_file() -> bool {
    let identity = |fd: BorrowedFd| rustix::fs::fstat(fd).map(|file| (file.st_dev, file.st_ino));
    identity(io::stdout().as_fd()) == identity(io::stderr().as_fd())
}
