//! Copies a container's output to its log, in CRI's format: `<time> <stream> <F|P> <text>`.
//!
//! `F` ends a line. `P` is a part of one: the line was too long for one record, or the stream ended without a newline.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::buffer::spare_capacity;
use rustix::fs::SeekFrom;
use rustix::io::Errno;

use super::attachers::Attachers;

const MAX_RECORD_TEXT: usize = 16 << 10;
const READ_BYTES: usize = 64 << 10;
/// More than a pipe holds. It ends the last drain even if another container was handed the pipe and keeps writing.
const MAX_FINAL_BYTES: usize = 2 << 20;

/// One for all of a keeper's streams. Its pages cost nothing until a container writes that much at once.
pub(super) struct ReadBuffer(Vec<u8>);

impl ReadBuffer {
    pub(super) fn new() -> Self {
        Self(Vec::with_capacity(READ_BYTES))
    }
}

pub(super) struct Log {
    file: Option<File>,
    /// They get the output as it comes, and not cut into records.
    pub(super) attachers: Attachers,
    streams: Vec<Stream>,
    max_unread: Option<u64>,
    /// At least as many bytes as the reader has yet to read.
    unread: u64,
    /// The first write that failed. The output is still read, so that a full disk does not freeze the container.
    error: Option<io::Error>,
    /// Whether the file ends in the middle of a record, as it may when the disk has been full.
    is_torn: bool,
}

struct Stream {
    /// Kept open after its end, since closing a terminal's master hangs up on the program.
    source: OwnedFd,
    ended: bool,
    records: Records,
}

impl Log {
    pub(super) fn open(path: Option<&Path>, max_unread: Option<u64>) -> Result<Self> {
        let (file, attachers) = (path.map(open).transpose()?, Attachers::default());
        Ok(Self { file, attachers, streams: Vec::new(), max_unread, unread: 0, error: None, is_torn: false })
    }

    /// The start of a line whose end has not come is still pending, so it goes whole to the new file.
    pub(super) fn reopen(&mut self, path: &Path) -> Result<()> {
        self.file = Some(open(path)?);
        (self.unread, self.is_torn) = (0, false);
        Ok(())
    }

    /// Takes stdout and stderr, or a terminal alone. They must not block.
    pub(super) fn read_from(&mut self, outputs: Vec<OwnedFd>) {
        let stream = |(source, name)| Stream { source, ended: false, records: Records::new(name) };
        self.streams = outputs.into_iter().zip(["stdout", "stderr"]).map(stream).collect();
    }

    /// Returns whether the reader is too far behind for more to be written.
    pub(super) fn check_reader(&mut self) -> bool {
        if let Some(file) = self.file.as_ref().filter(|_| self.is_full()) {
            let offset = |whence| rustix::fs::seek(file, whence).unwrap_or(0);
            self.unread = offset(SeekFrom::End(0)).saturating_sub(offset(SeekFrom::Data(0)));
        }
        self.is_full()
    }

    fn is_full(&self) -> bool {
        self.max_unread.is_some_and(|limit| self.unread > limit)
    }

    /// Those to be read from now.
    pub(super) fn open_streams(&self) -> impl Iterator<Item = (usize, BorrowedFd<'_>)> {
        self.streams
            .iter()
            .enumerate()
            .filter(|(_, stream)| !stream.ended && !self.is_full())
            .map(|(i, stream)| (i, stream.source.as_fd()))
    }

    /// Reads once, and returns how many bytes that gave.
    pub(super) fn copy(&mut self, index: usize, ReadBuffer(buffer): &mut ReadBuffer) -> usize {
        let Some(stream) = self.streams.get_mut(index) else { return 0 };
        buffer.clear();
        match rustix::io::read(&stream.source, spare_capacity(buffer)) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            // A terminal ends with EIO.
            Ok(0) | Err(_) => self.end(index),
            Ok(_) => {
                self.write(index, |records, out, time| records.push(out, time, buffer));
                self.attachers.pass_on(index, buffer);
            }
        }
        buffer.len()
    }

    /// Writes all that the container left, and returns why anything was lost.
    pub(super) fn finish(&mut self, buffer: &mut ReadBuffer) -> Option<io::Error> {
        for index in 0..self.streams.len() {
            let mut copied = 0;
            while let (bytes @ 1.., true) = (self.copy(index, buffer), copied < MAX_FINAL_BYTES) {
                copied += bytes;
            }
            self.end(index);
        }
        self.attachers.finish();
        self.error.take()
    }

    fn end(&mut self, index: usize) {
        self.streams[index].ended = true;
        self.write(index, |records, out, time| records.end(out, time));
    }

    fn write(
        &mut self,
        index: usize,
        with: impl FnOnce(&mut Records, &mut BufWriter<Counted<'_>>, &str) -> io::Result<()>,
    ) {
        let Some(file) = &self.file else { return };
        let time = format!("{:.9}", jiff::Timestamp::now());
        let mend: &[u8] = if self.is_torn { b"\n" } else { b"" };
        let counted = Counted { file, bytes: &mut self.unread, is_torn: &mut self.is_torn };
        let mut out = BufWriter::with_capacity(READ_BYTES, counted);
        let written = out.write_all(mend).and_then(|()| with(&mut self.streams[index].records, &mut out, &time));
        if let Err(error) = written.and_then(|()| out.flush()) {
            self.error.get_or_insert(error);
        }
    }
}

fn open(path: &Path) -> Result<File> {
    let file = OpenOptions::new().append(true).create(true).mode(0o640).open(path);
    file.with_context(|| format!("opening the log {}", path.display()))
}

struct Counted<'a> {
    file: &'a File,
    bytes: &'a mut u64,
    is_torn: &'a mut bool,
}

impl Write for Counted<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let count = self.file.write(buffer)?;
        *self.bytes += count as u64;
        *self.is_torn = buffer[..count].last().map_or(*self.is_torn, |last| *last != b'\n');
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Cuts one stream into records.
struct Records {
    stream: &'static str,
    /// The start of a line whose end has not come.
    pending: Vec<u8>,
}

impl Records {
    fn new(stream: &'static str) -> Self {
        Self { stream, pending: Vec::new() }
    }

    fn push(&mut self, out: &mut impl Write, time: &str, mut bytes: &[u8]) -> io::Result<()> {
        loop {
            let room = MAX_RECORD_TEXT - self.pending.len();
            if let Some(end) = memchr::memchr(b'\n', &bytes[..bytes.len().min(room + 1)]) {
                self.emit(out, time, " F ", &bytes[..end])?;
                bytes = &bytes[end + 1..];
            } else if bytes.len() > room {
                self.emit(out, time, " P ", &bytes[..room])?;
                bytes = &bytes[room..];
            } else {
                self.pending.extend_from_slice(bytes);
                return Ok(());
            }
        }
    }

    fn end(&mut self, out: &mut impl Write, time: &str) -> io::Result<()> {
        if self.pending.is_empty() { Ok(()) } else { self.emit(out, time, " P ", b"") }
    }

    fn emit(&mut self, out: &mut impl Write, time: &str, tag: &str, rest: &[u8]) -> io::Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let parts = [time.as_bytes(), b" ", self.stream.as_bytes(), tag.as_bytes(), &pending, rest, b"\n"];
        parts.into_iter().try_for_each(|part| out.write_all(part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(reads: &[&str], expected: &[&str]) {
        let (mut records, mut out) = (Records::new("stdout"), Vec::new());
        for read in reads {
            records.push(&mut out, "T", read.as_bytes()).unwrap();
        }
        records.end(&mut out, "T").unwrap();
        let expected: String = expected.iter().map(|record| format!("T stdout {record}\n")).collect();
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }

    #[test]
    fn lines_are_whole_however_they_were_read() {
        check(&["one\ntw", "o", "\n\nthree\r\n"], &["F one", "F two", "F ", "F three\r"]);
    }

    #[test]
    fn a_last_line_without_a_newline_is_partial() {
        check(&["one\ntwo"], &["F one", "P two"]);
    }

    #[test]
    fn only_a_line_longer_than_a_record_is_split() {
        let full = "x".repeat(MAX_RECORD_TEXT);
        check(&[&full, "\n"], &[&format!("F {full}")]);
        check(&["x", &full, &full, "\n"], &[&format!("P {full}"), &format!("P {full}"), "F x"]);
    }

    #[test]
    fn the_output_is_held_back_until_the_reader_has_made_room() {
        let (reader, writer) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::NONBLOCK).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut log = Log::open(Some(file.path()), Some(3 << 20)).unwrap();
        log.read_from(vec![reader]);
        while !log.check_reader() {
            rustix::io::write(&writer, &[b'x'; 4096]).unwrap();
            assert_eq!(log.copy(0, &mut ReadBuffer::new()), 4096);
        }
        assert_eq!((log.open_streams().count(), file.as_file().metadata().unwrap().len() >> 20), (0, 3));

        let hole = rustix::fs::FallocateFlags::PUNCH_HOLE | rustix::fs::FallocateFlags::KEEP_SIZE;
        rustix::fs::fallocate(&file, hole, 0, 2 << 20).unwrap();
        assert!(!log.check_reader());
        assert_eq!(log.open_streams().count(), 1);
    }

    #[test]
    fn a_record_that_a_full_disk_cut_short_does_not_swallow_the_next() {
        minke_testbed::isolated(|| {
            minke_testbed::shell("mkdir /run/d; mount -t tmpfs -o size=1m none /run/d; : >/run/d/log");
            let (reader, writer) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::NONBLOCK).unwrap();
            let mut log = Log::open(Some(Path::new("/run/d/log")), None).unwrap();
            log.read_from(vec![reader]);
            let mut print = |text: &str| {
                rustix::io::write(&writer, text.as_bytes()).unwrap();
                log.copy(0, &mut ReadBuffer::new());
            };
            print("first\n");
            std::fs::write("/run/d/filler", vec![0; 1 << 20]).unwrap_err();
            (0..8).for_each(|_| print(&format!("{}\n", "x".repeat(10_000))));
            std::fs::remove_file("/run/d/filler").unwrap();
            print("last\n");
            let text = std::fs::read_to_string("/run/d/log").unwrap();
            assert!(text.lines().all(|line| line.matches(" stdout ").count() == 1));
            assert!(text.ends_with(" stdout F last\n"));
        });
    }

    #[test]
    fn a_full_disk_is_reported_and_the_output_is_still_drained() {
        let (reader, writer) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::NONBLOCK).unwrap();
        let mut log = Log::open(Some(Path::new("/dev/full")), None).unwrap();
        log.read_from(vec![reader]);
        rustix::io::write(&writer, b"lost\n").unwrap();
        assert_eq!(log.finish(&mut ReadBuffer::new()).unwrap().kind(), io::ErrorKind::StorageFull);
        assert_eq!(rustix::io::ioctl_fionread(&writer), Ok(0));
    }
}
