//! Reads one log as it grows, and gives its text as whole lines.

use std::fs::File;
use std::io::{self, Read};

use minke_cri::{LogRecord, Stream};
use rustix::fs::FallocateFlags;

const READ_BYTES: u64 = 256 << 10;
/// A longer line is given in pieces.
const MAX_LINE_BYTES: usize = 16 << 20;
/// The end of the log stays on disk, for a termination message to be taken from.
const KEPT_BYTES: u64 = 1 << 20;

pub(super) struct Follower {
    file: File,
    position: u64,
    /// The start of a record whose end has not been read.
    unparsed: Vec<u8>,
    /// The start of a line of stdout, and of stderr.
    unfinished: [Vec<u8>; 2],
}

/// What is left in a log after a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Left {
    Nothing,
    More,
    /// Only records that it is too early for.
    Later,
}

/// Takes a stream, its text, and whether a newline followed that.
pub(super) trait Lines: FnMut(Stream, &[u8], bool) {}
impl<F: FnMut(Stream, &[u8], bool)> Lines for F {}

impl Follower {
    pub(super) fn new(file: File) -> Self {
        Self { file, position: 0, unparsed: Vec::new(), unfinished: Default::default() }
    }

    /// Gives a bounded amount, so that no container can crowd out the others. It stops at a record whose time
    /// `is_early`.
    pub(super) fn read(&mut self, is_early: impl Fn(&[u8]) -> bool, mut emit: impl Lines) -> io::Result<Left> {
        let mut left = Left::More;
        if !self.unparsed.contains(&b'\n') {
            let count = (&self.file).take(READ_BYTES).read_to_end(&mut self.unparsed)? as u64;
            self.free_disk_behind(count)?;
            left = if count < READ_BYTES { Left::Nothing } else { Left::More };
        }
        let mut used = 0;
        for whole in self.unparsed.split_inclusive(|byte| *byte == b'\n').map_while(|line| line.strip_suffix(b"\n")) {
            if let Some(record) = LogRecord::parse(whole) {
                if is_early(record.time) {
                    left = Left::Later;
                    break;
                }
                let line = &mut self.unfinished[record.stream as usize];
                line.extend_from_slice(record.text);
                if record.ends_line || line.len() >= MAX_LINE_BYTES {
                    emit(record.stream, line, record.ends_line);
                    line.clear();
                }
            }
            used += whole.len() + 1;
        }
        self.unparsed.drain(..used);
        Ok(left)
    }

    /// For a log that has been read to its end.
    pub(super) fn finish(self, mut emit: impl Lines) {
        for (stream, line) in [Stream::Stdout, Stream::Stderr].into_iter().zip(self.unfinished) {
            if !line.is_empty() {
                emit(stream, &line, false);
            }
        }
    }

    /// Nothing else reads what has been printed, and a pod may print for weeks. The hole also tells the keeper how
    /// far behind the reader is.
    fn free_disk_behind(&mut self, count: u64) -> io::Result<()> {
        let freeable = |position: u64| (position / KEPT_BYTES).saturating_sub(1) * KEPT_BYTES;
        let (from, to) = (freeable(self.position), freeable(self.position + count));
        self.position += count;
        if from < to {
            rustix::fs::fallocate(&self.file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, from, to - from)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn lines_are_joined_across_records_reads_and_the_other_stream() {
        let mut log = tempfile::NamedTempFile::new().unwrap();
        let (mut follower, mut lines) = (Follower::new(log.reopen().unwrap()), Vec::new());
        let mut emit = |stream, text: &[u8], ends| lines.push(format!("{stream:?} {} {ends}", text.escape_ascii()));
        for piece in ["T stdout P on", "\nT stderr F oops\nT std", "out F e\nT stdout P last\n"] {
            log.write_all(piece.as_bytes()).unwrap();
            assert_eq!(follower.read(|_| false, &mut emit).unwrap(), Left::Nothing);
        }
        follower.finish(&mut emit);
        assert_eq!(lines, ["Stderr oops true", "Stdout one true", "Stdout last false"]);
    }

    #[test]
    fn a_record_waits_for_its_time() {
        let mut log = tempfile::NamedTempFile::new().unwrap();
        log.write_all(b"1 stdout F one\n2 stdout F two\n").unwrap();
        let (mut follower, mut text) = (Follower::new(log.reopen().unwrap()), Vec::new());
        let left = follower.read(|time| time == b"2", |_, line: &[u8], _| text.extend_from_slice(line)).unwrap();
        assert_eq!((left, &text[..]), (Left::Later, &b"one"[..]));
        follower.read(|_| false, |_, line: &[u8], _| text.extend_from_slice(line)).unwrap();
        assert_eq!(text, b"onetwo");
    }

    #[test]
    fn what_has_been_read_leaves_the_disk_except_for_the_end() {
        let mut log = tempfile::NamedTempFile::new().unwrap();
        let record = format!("T stdout F {}\n", "x".repeat(1012));
        log.write_all(record.repeat(8 << 10).as_bytes()).unwrap();
        let (mut follower, mut count) = (Follower::new(log.reopen().unwrap()), 0);
        while follower.read(|_| false, |_, _: &[u8], _| count += 1).unwrap() == Left::More {}
        assert_eq!(count, 8 << 10);
        assert!(log.as_file().metadata().unwrap().blocks() * 512 <= 2 * KEPT_BYTES);
        assert!(std::fs::read(log.path()).unwrap().ends_with(record.repeat(1 << 10).as_bytes()));
    }
}
