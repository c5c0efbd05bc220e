//! Tells a stream's compression from its first bytes, since media types are often wrong about it.

use std::io::{self, BufReader, Cursor, Read};

use super::BUFFER;
use crate::Error;
use crate::error::malformed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// Also returns the stream, whole.
    pub(crate) fn sniff<R: Read>(mut input: R) -> io::Result<(Self, impl Read + use<R>)> {
        let mut head = Vec::new();
        input.by_ref().take(10).read_to_end(&mut head)?;
        let compression = match head[..] {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            // A frame, or a skippable one.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y'] => {
                return Err(malformed("it is compressed with xz or bzip2, and only gzip and zstd are supported"));
            }
            _ => Self::None,
        };
        Ok((compression, Cursor::new(head).chain(input)))
    }

    pub(crate) fn decode<'a>(self, input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        let buffered = |input| BufReader::with_capacity(BUFFER, input);
        Ok(match self {
            Self::None => Box::new(input),
            Self::Gzip => Box::new(Decoder(flate2::bufread::MultiGzDecoder::new(buffered(input)))),
            Self::Zstd => Box::new(Decoder(zstd::Decoder::with_buffer(buffered(input))?)),
        })
    }
}

/// Puts a decoder's terse complaints in plain words. Those of the stream beneath it pass unchanged.
struct Decoder<R>(R);

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            if error.raw_os_error().is_some() || error.get_ref().is_some_and(|inner| inner.is::<Error>()) {
                return error;
            }
            io::Error::other(Error::Refused(format!("corrupt or truncated: it does not decompress ({error})")))
        })
    }
}
