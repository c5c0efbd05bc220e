//! Cuts a file into records, in a buffer of fixed size.

use std::io::{self, Read};

use minke_cri::LogRecord;

use crate::files::Segment;

pub(super) const BLOCK_BYTES: usize = 64 << 10;
/// Room for a record's time, stream and tag.
pub(super) const MAX_HEADER_BYTES: usize = 64;

pub(super) struct Records {
    contents: Box<dyn Read + Send>,
    /// The start of a record whose end has not been read.
    buffer: Vec<u8>,
}

impl Records {
    pub(super) fn new(segment: Segment) -> Self {
        Self { contents: segment.into_contents(), buffer: Vec::with_capacity(BLOCK_BYTES) }
    }

    /// Returns whether there was anything to read. Lines that are not records are passed over, and a record that is
    /// larger than a block comes as several.
    pub(super) fn read_block(&mut self, mut take: impl FnMut(LogRecord)) -> io::Result<bool> {
        let room = BLOCK_BYTES - self.buffer.len();
        if (&mut self.contents).take(room as u64).read_to_end(&mut self.buffer)? == 0 {
            return Ok(false);
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &self.buffer) {
            parse(&self.buffer[start..end]).map(&mut take);
            start = end + 1;
        }
        self.buffer.drain(..start);
        if self.buffer.len() == BLOCK_BYTES {
            // The header stays, for the rest of the text. So does enough of anything else to be refused again.
            let mut kept = MAX_HEADER_BYTES;
            if let Some(record) = parse(&self.buffer) {
                kept = BLOCK_BYTES - record.text.len();
                take(LogRecord { ends_line: false, ..record });
            }
            self.buffer.truncate(kept);
        }
        Ok(true)
    }
}

/// The first `MAX_HEADER_BYTES` of `line` decide whether it is a record.
pub(super) fn parse(line: &[u8]) -> Option<LogRecord<'_>> {
    LogRecord::parse(line).filter(|record| line.len() - record.text.len() <= MAX_HEADER_BYTES)
}
