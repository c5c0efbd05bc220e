//! Turns records into the text that a query asks for.

use std::io::Write;

use jiff::Timestamp;
use minke_cri::LogRecord;

use super::Query;

pub(super) struct Printer {
    /// Its limit counts down.
    query: Query,
    lines_to_skip: u64,
    is_within_line: bool,
}

impl Printer {
    pub(super) fn new(query: Query, lines_to_skip: u64) -> Self {
        Self { query, lines_to_skip, is_within_line: false }
    }

    pub(super) fn is_at_limit(&self) -> bool {
        self.query.limit_bytes == Some(0)
    }

    pub(super) fn print(&mut self, record: LogRecord, text: &mut Vec<u8>) {
        if self.lines_to_skip > 0 {
            self.lines_to_skip -= u64::from(record.ends_line);
            return;
        }
        if self.query.stream.is_some_and(|wanted| wanted != record.stream) {
            return;
        }
        let before = text.len();
        if !self.is_within_line && (self.query.timestamps || self.query.since.is_some()) {
            let time = str::from_utf8(record.time).ok().and_then(|time| time.parse::<Timestamp>().ok());
            let Some(time) = time.filter(|time| self.query.since.is_none_or(|since| *time >= since)) else { return };
            if self.query.timestamps {
                // Writing to a vector cannot fail.
                let _ = write!(text, "{time:.9} ");
            }
        }
        text.extend_from_slice(record.text);
        text.extend(record.ends_line.then_some(b'\n'));
        self.is_within_line = !record.ends_line;
        if let Some(left) = &mut self.query.limit_bytes {
            let allowed = ((text.len() - before) as u64).min(*left);
            text.truncate(before + allowed as usize);
            *left -= allowed;
        }
    }
}
