//! Finds where a log's last lines start, reading from its end.

use std::io;
use std::os::unix::fs::FileExt;

use super::records::{self, BLOCK_BYTES, MAX_HEADER_BYTES, Records};
use crate::files::Segment;

#[derive(Default)]
pub(super) struct Start {
    pub segment: usize,
    pub offset: u64,
    /// A compressed file has to be read from its beginning.
    pub skipped_lines: u64,
}

pub(super) fn find(segments: &[Segment], lines: u64) -> io::Result<Start> {
    let mut search = Search { wanted: lines, is_at_end: true };
    for (index, segment) in segments.iter().enumerate().rev() {
        let start = Start { segment: index, ..Start::default() };
        let found = match segment.is_compressed {
            true => search.forwards(segment)?.map(|skipped_lines| Start { skipped_lines, ..start }),
            false => search.backwards(segment)?.map(|offset| Start { offset, ..start }),
        };
        if let Some(start) = found {
            return Ok(start);
        }
    }
    Ok(Start::default())
}

struct Search {
    /// How many more ends of lines to pass.
    wanted: u64,
    /// Whether no record has been passed. The log's last one ends a line even without a newline.
    is_at_end: bool,
}

impl Search {
    /// Returns the offset after the last record that is not wanted.
    fn backwards(&mut self, segment: &Segment) -> io::Result<Option<u64>> {
        let size = segment.file.metadata()?.len().min(segment.end);
        let mut buffer = vec![0; BLOCK_BYTES + MAX_HEADER_BYTES];
        // Of the newline that ends the next record to be passed. What follows the file's last one is still being written.
        let mut newline: Option<u64> = None;
        let mut block_end = size;
        while block_end > 0 {
            let base = block_end.saturating_sub(BLOCK_BYTES as u64);
            // With some of the block after it, for a header that lies across the border.
            let block = &mut buffer[..(size.min(block_end + MAX_HEADER_BYTES as u64) - base) as usize];
            segment.file.read_exact_at(block, base)?;
            let after_newlines = memchr::memrchr_iter(b'\n', &block[..(block_end - base) as usize]).map(|at| at + 1);
            for start in after_newlines.chain((base == 0).then_some(0)) {
                if let Some(end) = newline {
                    let line = &block[start..(end - base).min(block.len() as u64) as usize];
                    if records::parse(line).is_some_and(|record| !self.pass(record.ends_line)) {
                        return Ok(Some(end + 1));
                    }
                }
                newline = (base + start as u64).checked_sub(1);
            }
            block_end = base;
        }
        Ok(None)
    }

    /// Returns whether the record is wanted.
    fn pass(&mut self, ends_line: bool) -> bool {
        let counts = std::mem::take(&mut self.is_at_end) || ends_line;
        self.wanted.checked_sub(counts.into()).map(|left| self.wanted = left).is_some()
    }

    /// Returns how many lines at the file's beginning are not wanted.
    fn forwards(&mut self, segment: &Segment) -> io::Result<Option<u64>> {
        let (mut records, mut lines, mut last_ends_line) = (Records::new(segment.clone()), 0, None);
        while records.read_block(|record| {
            lines += u64::from(record.ends_line);
            last_ends_line = Some(record.ends_line);
        })? {}
        if let Some(ends_line) = last_ends_line {
            lines += u64::from(std::mem::take(&mut self.is_at_end) && !ends_line);
        }
        let unwanted = lines.saturating_sub(self.wanted);
        self.wanted = self.wanted.saturating_sub(lines);
        Ok((unwanted > 0).then_some(unwanted))
    }
}
