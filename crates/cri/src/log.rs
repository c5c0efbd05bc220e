//! Reads the log that a runtime writes for each run of a container.

/// One line of the file: `<time> <stdout|stderr> <F|P> <text>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogRecord<'a> {
    /// In RFC 3339.
    pub time: &'a [u8],
    pub stream: Stream,
    pub text: &'a [u8],
    /// Whether the program wrote a newline after the text.
    pub ends_line: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl<'a> LogRecord<'a> {
    /// `line` is without its newline.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let mut fields = line.splitn(4, |byte| *byte == b' ');
        let time = fields.next()?;
        let stream = match fields.next()? {
            b"stdout" => Stream::Stdout,
            b"stderr" => Stream::Stderr,
            _ => return None,
        };
        let ends_line = match fields.next()? {
            b"F" => true,
            b"P" => false,
            _ => return None,
        };
        Some(Self { time, stream, ends_line, text: fields.next()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_keeps_its_spaces_and_may_be_empty() {
        let record = |stream, text, ends_line| Some(LogRecord { time: b"T", stream, text, ends_line });
        assert_eq!(LogRecord::parse(b"T stdout F  a b "), record(Stream::Stdout, b" a b ", true));
        assert_eq!(LogRecord::parse(b"T stderr P "), record(Stream::Stderr, b"", false));
    }

    #[test]
    fn a_piece_of_a_record_is_none() {
        for line in ["", "T stdout", "T stdout F", "out F text of it", "T stdout X text"] {
            assert_eq!(LogRecord::parse(line.as_bytes()), None, "{line:?}");
        }
    }
}
