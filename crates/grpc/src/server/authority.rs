//! Makes every request's `:authority` one that the HTTP/2 library accepts.
//!
//! Many gRPC clients send the socket's path there, plain or percent-encoded, and the library resets such a request
//! before anything else sees it. Nothing here reads the authority, so it is overwritten as the bytes arrive, with as
//! many letters as it had bytes. Frames thus keep their lengths. The entry in the header table can only have shrunk,
//! and since entries are counted from the newest, the client's later references to the table still hold.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::UnixStream;
use tokio_util::io::poll_read_buf;

const PREFACE_BYTES: usize = 24;
const FRAME_HEADER_BYTES: usize = 9;
/// A larger frame is passed on as it is, for the library to refuse.
const MAX_FRAME_BYTES: usize = 16 << 10;
const READ_BYTES: usize = 8 << 10;

const HEADERS: u8 = 1;
const PADDED: u8 = 0x08;
const PRIORITY: u8 = 0x20;
const HUFFMAN: u8 = 0x80;
/// Its place in HPACK's static table.
const AUTHORITY: usize = 1;

pub(super) struct PlainAuthority {
    stream: UnixStream,
    received: BytesMut,
    /// How many more bytes, received or not, go through as they are. The next frame begins after them.
    cleared: usize,
}

impl PlainAuthority {
    pub(super) fn new(stream: UnixStream) -> Self {
        Self { stream, received: BytesMut::new(), cleared: PREFACE_BYTES }
    }

    /// The length of the frame at the front, unless more of it has to arrive first.
    fn clear_frame(&mut self) -> Option<usize> {
        let (&mut [high, middle, low, kind, flags, ..], rest) =
            self.received.split_first_chunk_mut::<FRAME_HEADER_BYTES>()?;
        let length = u32::from_be_bytes([0, high, middle, low]) as usize;
        if kind == HEADERS && length <= MAX_FRAME_BYTES {
            let start = usize::from(flags & PADDED != 0) + if flags & PRIORITY != 0 { 5 } else { 0 };
            rest.get_mut(..length)?.get_mut(start..).and_then(overwrite_authority);
        }
        Some(FRAME_HEADER_BYTES + length)
    }
}

/// Walks a block of HPACK fields as far as a literal authority, if it has one.
fn overwrite_authority(block: &mut [u8]) -> Option<()> {
    let mut at = 0;
    loop {
        let (prefix_bits, is_literal) = match block.get(at)? {
            0x80.. => (7, false),
            0x40.. => (6, true),
            0x20.. => (5, false),
            _ => (4, true),
        };
        let index = integer(block, &mut at, prefix_bits)?;
        if !is_literal {
            continue;
        }
        let is_authority = match index {
            0 => string(block, &mut at)? == b":authority",
            index => index == AUTHORITY,
        };
        let start = at;
        let value = string(block, &mut at)?;
        if is_authority {
            value.fill(b'x');
            *block.get_mut(start)? &= !HUFFMAN;
            return Some(());
        }
    }
}

fn string<'a>(block: &'a mut [u8], at: &mut usize) -> Option<&'a mut [u8]> {
    let length = integer(block, at, 7)?;
    *at += length;
    block.get_mut(*at - length..*at)
}

/// One that would take more than four bytes is too large to mean anything in a frame.
fn integer(block: &[u8], at: &mut usize, prefix_bits: u32) -> Option<usize> {
    let mut bytes = block.get(*at..)?.iter().map(|byte| usize::from(*byte)).inspect(|_| *at += 1);
    let full = (1 << prefix_bits) - 1;
    let mut value = bytes.next()? & full;
    if value < full {
        return Some(value);
    }
    for shift in [0, 7, 14] {
        let byte = bytes.next()?;
        value += (byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

impl AsyncRead for PlainAuthority {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        loop {
            if this.cleared == 0 {
                this.cleared = this.clear_frame().unwrap_or(0);
            }
            let ready = this.cleared.min(this.received.len());
            if ready > 0 {
                let count = ready.min(out.remaining());
                this.received.copy_to_slice(out.initialize_unfilled_to(count));
                out.advance(count);
                this.cleared -= count;
                return Poll::Ready(Ok(()));
            }
            this.received.reserve(READ_BYTES);
            if ready!(poll_read_buf(Pin::new(&mut this.stream), context, &mut this.received))? == 0 {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl AsyncWrite for PlainAuthority {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
