//! WebSocket's frames. A library's reader would gather each message whole, and some clients send a file as one.

use std::io::Cursor;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use super::{Ending, Malformed};

pub(super) const BINARY: OpCode = OpCode::Data(Data::Binary);
pub(super) const TEXT: OpCode = OpCode::Data(Data::Text);
pub(super) const PONG: OpCode = OpCode::Control(Control::Pong);
const MAX_CONTROL_BYTES: u64 = 125;

pub(super) enum Event {
    /// Some of a text or binary message.
    Piece {
        bytes: Bytes,
        ends_message: bool,
    },
    /// With the answer, as it goes on the wire.
    Ping(Bytes),
    Close,
}

#[derive(Default)]
pub(super) struct Reader {
    payload: Option<Payload>,
    /// Whether the next data frame must continue a message.
    in_message: bool,
}

/// What is to come of a data frame.
struct Payload {
    left: u64,
    mask: [u8; 4],
}

impl Reader {
    pub(super) fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Event>, Malformed> {
        loop {
            if let Some(payload) = &mut self.payload {
                if input.is_empty() && payload.left > 0 {
                    return Ok(None);
                }
                let bytes = payload.take_from(input);
                let ends_frame = self.payload.take_if(|payload| payload.left == 0).is_some();
                return Ok(Some(Event::Piece { bytes, ends_message: ends_frame && !self.in_message }));
            }
            let mut cursor = Cursor::new(&input[..]);
            let parsed =
                FrameHeader::parse(&mut cursor).map_err(|_| Malformed("a WebSocket frame of no known kind"))?;
            let (Some((header, length)), header_bytes) = (parsed, cursor.position() as usize) else { return Ok(None) };
            let mask = header.mask.ok_or(Malformed("a WebSocket frame without a mask"))?;
            if header.rsv1 || header.rsv2 || header.rsv3 {
                return Err(Malformed("a WebSocket frame of an extension that was not agreed on"));
            }
            let mut payload = Payload { left: length, mask };
            match header.opcode {
                OpCode::Data(kind) if (kind == Data::Continue) != self.in_message => {
                    return Err(Malformed("the parts of a WebSocket message out of order"));
                }
                OpCode::Data(_) => {
                    input.advance(header_bytes);
                    (self.payload, self.in_message) = (Some(payload), !header.is_final);
                }
                OpCode::Control(_) if length > MAX_CONTROL_BYTES || !header.is_final => {
                    return Err(Malformed("a WebSocket control frame that is too long or in parts"));
                }
                OpCode::Control(_) if input.len() < header_bytes + length as usize => return Ok(None),
                OpCode::Control(kind) => {
                    input.advance(header_bytes);
                    let body = payload.take_from(input);
                    match kind {
                        Control::Ping => return Ok(Some(Event::Ping(frame(PONG, &body)))),
                        Control::Close => return Ok(Some(Event::Close)),
                        Control::Pong | Control::Reserved(_) => {}
                    }
                }
            }
        }
    }
}

impl Payload {
    fn take_from(&mut self, input: &mut BytesMut) -> Bytes {
        let mut bytes = input.split_to(self.left.min(input.len() as u64) as usize);
        let (words, rest) = bytes.as_chunks_mut();
        for word in words {
            *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(self.mask)).to_ne_bytes();
        }
        rest.iter_mut().zip(self.mask).for_each(|(byte, mask)| *byte ^= mask);
        self.mask.rotate_left(rest.len());
        self.left -= bytes.len() as u64;
        bytes.freeze()
    }
}

pub(super) fn frame(opcode: OpCode, payload: &[u8]) -> Bytes {
    let mut output = BytesMut::new();
    put_frame(&mut output, opcode, &[payload]);
    output.freeze()
}

pub(super) fn put_frame(output: &mut BytesMut, opcode: OpCode, parts: &[&[u8]]) {
    let length = parts.iter().map(|part| part.len() as u64).sum();
    // Writing to memory cannot fail.
    let _ = FrameHeader { opcode, ..FrameHeader::default() }.format(length, &mut output.writer());
    parts.iter().for_each(|part| output.put_slice(part));
}

pub(super) fn put_close(output: &mut BytesMut, ending: Ending) {
    let code = if ending == Ending::Malformed { CloseCode::Protocol } else { CloseCode::Normal };
    put_frame(output, OpCode::Control(Control::Close), &[&u16::from(code).to_be_bytes()]);
}
