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

/// Takes a stream, its text, and whether a newline followed that.
pub(super) trait Lines: FnMut(Stream, &[u8], bool) {}
impl<F: FnMut(Stream, &[u8], bool)> Lines for F {}

impl Follower {
    pub(super) fn new(file: File) -> Self {
        Self { file, position: 0, unparsed: Vec::new(), unfinished: Default::default() }
    }

    /// Reads a bounded amount, so that no container can crowd out the others. Returns whether there may be more.
    pub(super) fn read(&mut self, mut emit: impl Lines) -> io::Result<bool> {
        let count = (&self.file).take(READ_BYTES).read_to_end(&mut self.unparsed)? as u64;
        let whole = self.unparsed.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        for record in self.unparsed[..whole].split(|byte| *byte == b'\n').filter_map(LogRecord::parse) {
            let line = &mut self.unfinished[record.stream as usize];
            line.extend_from_slice(record.text);
            if record.ends_line || line.len() >= MAX_LINE_BYTES {
                emit(record.stream, line, record.ends_line);
                line.clear();
            }
        }
        self.unparsed.drain(..whole);
        self.free_disk_behind(count);
        Ok(count == READ_BYTES)
    }

    /// For a log that has been read to its end.
    pub(super) fn finish(self, mut emit: impl Lines) {
        for (stream, line) in [Stream::Stdout, Stream::Stderr].into_iter().zip(self.unfinished) {
            if !line.is_empty() {
                emit(stream, &line, false);
            }
        }
    }

    /// Nothing else reads what has been printed, and a pod may print for weeks.
    fn free_disk_behind(&mut self, count: u64) {
        let freeable = |position: u64| (position / KEPT_BYTES).saturating_sub(1) * KEPT_BYTES;
        let (from, to) = (freeable(self.position), freeable(self.position + count));
        self.position += count;
        if from < to {
            // A filesystem without holes keeps the whole log until the pod ends.
            let _ = rustix::fs::fallocate(
                &self.file,
                FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
                from,
                to - from,
            );
        }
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
            assert!(!follower.read(&mut emit).unwrap());
        }
        follower.finish(&mut emit);
        assert_eq!(lines, ["Stderr oops true", "Stdout one true", "Stdout last false"]);
    }

    #[test]
    fn what_has_been_read_leaves_the_disk_except_for_the_end() {
        let mut log = tempfile::NamedTempFile::new().unwrap();
        let record = format!("T stdout F {}\n", "x".repeat(1012));
        log.write_all(record.repeat(8 << 10).as_bytes()).unwrap();
        let (mut follower, mut count) = (Follower::new(log.reopen().unwrap()), 0);
        while follower.read(|_, _: &[u8], _| count += 1).unwrap() {}
        assert_eq!(count, 8 << 10);
        assert!(log.as_file().metadata().unwrap().blocks() * 512 <= 2 * KEPT_BYTES);
        assert!(std::fs::read(log.path()).unwrap().ends_with(record.repeat(1 << 10).as_bytes()));
    }
}
