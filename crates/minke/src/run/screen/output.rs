//! Standard output and standard error, written in large pieces and in order.

use std::io::{self, Write};

use minke_cri::Stream;

use crate::terminal;

pub(super) struct Output {
    pub(super) with_names: bool,
    /// The one that `pending` is for.
    stream: Stream,
    pending: Vec<u8>,
    /// The first write that failed.
    pub(super) error: Option<io::Error>,
}

impl Output {
    pub(super) fn new(with_names: bool) -> Self {
        Self { with_names, stream: Stream::Stdout, pending: Vec::new(), error: None }
    }

    pub(super) fn line(&mut self, prefixes: Option<&[String; 2]>, stream: Stream, text: &[u8], ends_line: bool) {
        let prefix = prefixes.map_or("", |prefixes| &prefixes[stream as usize]);
        self.write(stream, &[prefix.as_bytes(), text, if ends_line || self.with_names { b"\n" } else { b"" }]);
    }

    pub(super) fn write(&mut self, stream: Stream, parts: &[&[u8]]) {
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
        let written = terminal::without_bars(|| match self.stream {
            Stream::Stdout => io::stdout().write_all(&self.pending).and_then(|()| io::stdout().flush()),
            Stream::Stderr => io::stderr().write_all(&self.pending),
        });
        self.error = self.error.take().or(written.err());
        self.pending.clear();
    }
}
