//! SPDY/3.1's frames, as Kubernetes uses them: only the client opens streams, and nobody heeds a window.

pub(super) mod dictionary;
mod headers;

use bytes::{Buf, BufMut, BytesMut};

use self::headers::Inflater;
use super::{Decoder, Encoder, Ending, Incoming, Malformed, Outgoing, StreamId};

const HEADER_BYTES: usize = 8;
const MAX_CONTROL_BYTES: usize = 16 * 1024;
const CONTROL: u32 = 1 << 31;
const VERSION: u32 = 3;
const FIN: u8 = 1;

const SYN_STREAM: u16 = 1;
const SYN_REPLY: u16 = 2;
const RST_STREAM: u16 = 3;
const SETTINGS: u16 = 4;
const PING: u16 = 6;
const GOAWAY: u16 = 7;
const HEADERS: u16 = 8;

const REFUSED_STREAM: u32 = 3;
const CANCEL: u32 = 5;
const CUT_SHORT: Malformed = Malformed("a SPDY frame that is too short for its type");

#[derive(Default)]
pub(super) struct Reader {
    inflater: Inflater,
    last_opened: StreamId,
    /// The data frame that is under way, and how much of it is to come.
    data: Option<(StreamId, usize)>,
    /// The stream that the current frame is the last of.
    finishing: Option<StreamId>,
}

impl Decoder for Reader {
    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Incoming>, Malformed> {
        loop {
            if let Some((id, left @ 1..)) = &mut self.data {
                let piece = input.split_to(input.len().min(*left)).freeze();
                *left -= piece.len();
                return Ok((!piece.is_empty()).then_some(Incoming::Data(*id, piece)));
            }
            if let Some(id) = self.finishing.take() {
                return Ok(Some(Incoming::Finish(id)));
            }
            let Some(mut header) = input.get(..HEADER_BYTES) else { return Ok(None) };
            let (first, is_last, length) = (header.get_u32(), header.get_u8() & FIN != 0, header.get_uint(3) as usize);
            if first & CONTROL == 0 {
                input.advance(HEADER_BYTES);
                (self.data, self.finishing) = (Some((first, length)), is_last.then_some(first));
                continue;
            }
            if (first & !CONTROL) >> 16 != VERSION {
                return Err(Malformed("a frame that is not of SPDY version 3"));
            }
            if length > MAX_CONTROL_BYTES {
                return Err(Malformed("a SPDY control frame of more than 16 KiB"));
            }
            if input.len() < HEADER_BYTES + length {
                return Ok(None);
            }
            input.advance(HEADER_BYTES);
            if let Some(event) = self.control(first as u16, is_last, &input.split_to(length))? {
                return Ok(Some(event));
            }
        }
    }
}

impl Reader {
    fn control(&mut self, kind: u16, is_last: bool, mut body: &[u8]) -> Result<Option<Incoming>, Malformed> {
        let word = body.try_get_u32().map_err(|_| CUT_SHORT);
        Ok(match kind {
            SYN_STREAM => {
                let id = word? & !CONTROL;
                if id.is_multiple_of(2) || id <= self.last_opened {
                    return Err(Malformed("a new SPDY stream whose number is not odd and higher than the last"));
                }
                // An associated stream, a priority and a slot come before the headers.
                let label = headers::label(&self.inflater.inflate(body.get(6..).ok_or(CUT_SHORT)?)?)?;
                (self.last_opened, self.finishing) = (id, is_last.then_some(id));
                Some(Incoming::Open(id, label))
            }
            SYN_REPLY | HEADERS => {
                self.finishing = is_last.then_some(word? & !CONTROL);
                // They mean nothing here, but later blocks may refer back to their text.
                self.inflater.inflate(body)?;
                None
            }
            RST_STREAM => Some(Incoming::Reset(word? & !CONTROL)),
            PING => {
                let (id, mut pong) = (word?, BytesMut::new());
                put_control(&mut pong, PING, &[id], &[]);
                // An even one would answer a ping of the server's.
                (!id.is_multiple_of(2)).then(|| Incoming::Ping(pong.freeze()))
            }
            GOAWAY => Some(Incoming::Close),
            _ => None,
        })
    }
}

#[derive(Default)]
pub(super) struct Writer {
    last_accepted: StreamId,
}

impl Encoder for Writer {
    fn encode(&mut self, event: Outgoing, output: &mut BytesMut) {
        match event {
            Outgoing::Accept(id) => {
                put_control(output, SYN_REPLY, &[id], &headers::empty_block(self.last_accepted == 0));
                self.last_accepted = id;
            }
            Outgoing::Refuse(id) => put_control(output, RST_STREAM, &[id, REFUSED_STREAM], &[]),
            Outgoing::Reset(id) => put_control(output, RST_STREAM, &[id, CANCEL], &[]),
            Outgoing::Data(id, bytes) => {
                put_header(output, id, 0, bytes.len());
                output.put(bytes);
            }
            Outgoing::Finish(id) => put_header(output, id, FIN, 0),
            Outgoing::Pong(pong) => output.put(pong),
            // Not a ping: Go's client would hold up its reading until it could write the answer.
            Outgoing::Heartbeat => put_control(output, SETTINGS, &[0], &[]),
            Outgoing::End(ending) => {
                put_control(output, GOAWAY, &[self.last_accepted, (ending == Ending::Malformed).into()], &[]);
            }
        }
    }
}

fn put_control(output: &mut BytesMut, kind: u16, words: &[u32], rest: &[u8]) {
    put_header(output, CONTROL | VERSION << 16 | u32::from(kind), 0, size_of_val(words) + rest.len());
    words.iter().for_each(|word| output.put_u32(*word));
    output.put(rest);
}

fn put_header(output: &mut BytesMut, first: u32, flags: u8, length: usize) {
    output.put_u32(first);
    output.put_u8(flags);
    output.put_uint(length as u64, 3);
}
