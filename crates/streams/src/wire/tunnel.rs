//! SPDY inside WebSocket: the messages, joined, are the bytes of a SPDY connection.

use bytes::{BufMut, BytesMut};

use super::websocket::{self, BINARY, Event, frame, put_close, put_frame};
use super::{Decoder, Encoder, Incoming, Malformed, Outgoing, spdy};

#[derive(Default)]
pub(super) struct Reader {
    outer: websocket::Reader,
    inner: spdy::Reader,
    unwrapped: BytesMut,
}

impl Decoder for Reader {
    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Incoming>, Malformed> {
        loop {
            match self.inner.decode(&mut self.unwrapped)? {
                Some(Incoming::Ping(pong)) => return Ok(Some(Incoming::Ping(frame(BINARY, &pong)))),
                Some(event) => return Ok(Some(event)),
                None => {}
            }
            match self.outer.decode(input)? {
                Some(Event::Piece { bytes, .. }) => self.unwrapped.put(bytes),
                Some(Event::Ping(pong)) => return Ok(Some(Incoming::Ping(pong))),
                Some(Event::Close) => return Ok(Some(Incoming::Close)),
                None => return Ok(None),
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Writer {
    inner: spdy::Writer,
    unwrapped: BytesMut,
}

impl Encoder for Writer {
    fn encode(&mut self, event: Outgoing, output: &mut BytesMut) {
        let ending = match event {
            Outgoing::Pong(pong) => return output.put(pong),
            Outgoing::End(ending) => Some(ending),
            _ => None,
        };
        self.unwrapped.clear();
        self.inner.encode(event, &mut self.unwrapped);
        put_frame(output, BINARY, &[&self.unwrapped]);
        if let Some(ending) = ending {
            put_close(output, ending);
        }
    }
}
