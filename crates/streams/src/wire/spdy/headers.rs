//! SPDY's header blocks. All those that go one way are a single zlib stream.

use bytes::Buf;
use flate2::{Decompress, FlushDecompress};

use super::dictionary;
use crate::wire::{Label, Malformed};

const MAX_BLOCK_BYTES: usize = 16 * 1024;
/// Of a value that is kept for as long as its stream.
const MAX_VALUE_BYTES: usize = 256;
const CORRUPT: Malformed = Malformed("SPDY headers that cannot be decompressed");
const CUT_SHORT: Malformed = Malformed("SPDY headers that are cut short");

pub(super) struct Inflater(Decompress);

impl Default for Inflater {
    fn default() -> Self {
        Self(Decompress::new(true))
    }
}

impl Inflater {
    pub(super) fn inflate(&mut self, mut compressed: &[u8]) -> Result<Vec<u8>, Malformed> {
        let mut block = Vec::with_capacity(MAX_BLOCK_BYTES + 1);
        while !compressed.is_empty() {
            let before = self.0.total_in();
            let outcome = self.0.decompress_vec(compressed, &mut block, FlushDecompress::Sync);
            let consumed = (self.0.total_in() - before) as usize;
            compressed = compressed.get(consumed..).ok_or(CORRUPT)?;
            match outcome {
                _ if block.len() > MAX_BLOCK_BYTES => return Err(Malformed("more than 16 KiB of SPDY headers")),
                Err(error) if error.needs_dictionary() == Some(dictionary::ID) => {
                    self.0.set_dictionary(&dictionary::bytes()).map_err(|_| CORRUPT)?;
                }
                Ok(_) if consumed > 0 => {}
                _ => return Err(CORRUPT),
            }
        }
        Ok(block)
    }
}

pub(super) fn label(mut block: &[u8]) -> Result<Label, Malformed> {
    let mut label = Label::default();
    for _ in 0..block.try_get_u32().map_err(|_| CUT_SHORT)? {
        let (name, value) = (counted(&mut block)?, counted(&mut block)?);
        let field = match name.to_ascii_lowercase().as_slice() {
            b"streamtype" => &mut label.kind,
            b"port" => &mut label.port,
            b"requestid" => &mut label.request,
            _ => continue,
        };
        if value.len() > MAX_VALUE_BYTES {
            return Err(Malformed("a stream's type, port or request id of more than 256 bytes"));
        }
        *field = String::from_utf8_lossy(value).into_owned();
    }
    Ok(label)
}

fn counted<'a>(block: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = block.try_get_u32().map_err(|_| CUT_SHORT)?;
    block.split_off(..length as usize).ok_or(CUT_SHORT)
}

/// The server never has a header to send. Writing that out spares each session a compressor's 300 KiB.
pub(super) fn empty_block(is_first: bool) -> Vec<u8> {
    const ZLIB_WITH_DICTIONARY: [u8; 2] = [0x78, 0xbb];
    /// A stored block: its kind, its length, the length's complement, and the count of headers.
    const NO_HEADERS: [u8; 9] = [0, 4, 0, !4, !0, 0, 0, 0, 0];
    /// An empty stored block, without which Go's reader keeps the last one to itself.
    const FLUSH: [u8; 5] = [0, 0, 0, !0, !0];
    let parts: [&[u8]; 4] = [&ZLIB_WITH_DICTIONARY, &dictionary::ID.to_be_bytes(), &NO_HEADERS, &FLUSH];
    parts[if is_first { 0 } else { 2 }..].concat()
}
