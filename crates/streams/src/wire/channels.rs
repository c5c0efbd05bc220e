//! Streams as WebSocket messages whose first byte is the number of a channel.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::websocket::{self, BINARY, Event, PONG, TEXT, put_close, put_frame};
use super::{Decoder, Encoder, Incoming, Label, Malformed, Outgoing, StreamId};

/// In place of a channel: the one in the next byte has ended. Only version 5 has it, but no other has such a channel.
const FINISH_SIGNAL: u8 = 255;
const NOT_BASE64: Malformed = Malformed("a message that is not base64");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    Binary,
    /// Text, with the channel as a digit.
    Base64,
}

pub(super) struct Reader {
    frames: websocket::Reader,
    framing: Framing,
    unannounced: std::vec::IntoIter<(StreamId, Label)>,
    /// Of the message that is under way.
    channel: Option<u8>,
    /// What cannot be understood without more of that message.
    partial: BytesMut,
}

impl Reader {
    pub(super) fn new(framing: Framing, open: Vec<(StreamId, Label)>) -> Self {
        Self {
            frames: Default::default(),
            framing,
            unannounced: open.into_iter(),
            channel: None,
            partial: BytesMut::new(),
        }
    }

    fn piece(&mut self, mut bytes: Bytes, ends_message: bool) -> Result<Option<Incoming>, Malformed> {
        let Some(channel) = self.channel.or_else(|| bytes.try_get_u8().ok()) else { return Ok(None) };
        self.channel = (!ends_message).then_some(channel);
        let (channel, bytes) = match (self.framing, channel) {
            (Framing::Binary, FINISH_SIGNAL) => {
                self.partial.put(bytes);
                return match (self.partial.len(), ends_message) {
                    (1, true) => Ok(Some(Incoming::Finish(self.partial.get_u8().into()))),
                    (0 | 1, false) => Ok(None),
                    _ => Err(Malformed("a signal to close a channel that is not two bytes long")),
                };
            }
            (Framing::Binary, _) => (channel, bytes),
            (Framing::Base64, _) => {
                self.partial.extend(bytes.iter().filter(|byte| !matches!(byte, b'\r' | b'\n')));
                let whole = self.partial.len() - if ends_message { 0 } else { self.partial.len() % 4 };
                let decoded = BASE64_STANDARD.decode(self.partial.split_to(whole)).map_err(|_| NOT_BASE64)?;
                (channel.wrapping_sub(b'0'), decoded.into())
            }
        };
        Ok((!bytes.is_empty()).then(|| Incoming::Data(channel.into(), bytes)))
    }
}

impl Decoder for Reader {
    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Incoming>, Malformed> {
        if let Some((id, label)) = self.unannounced.next() {
            return Ok(Some(Incoming::Open(id, label)));
        }
        while let Some(event) = self.frames.decode(input)? {
            let incoming = match event {
                Event::Piece { bytes, ends_message } => self.piece(bytes, ends_message)?,
                Event::Ping(pong) => Some(Incoming::Ping(pong)),
                Event::Close => Some(Incoming::Close),
            };
            if incoming.is_some() {
                return Ok(incoming);
            }
        }
        Ok(None)
    }
}

impl Encoder for Framing {
    fn encode(&mut self, event: Outgoing, output: &mut BytesMut) {
        match (event, self) {
            (Outgoing::Data(id, bytes), Self::Binary) => put_frame(output, BINARY, &[&[id as u8], &bytes]),
            (Outgoing::Data(id, bytes), Self::Base64) => {
                put_frame(output, TEXT, &[&[b'0' + id as u8], BASE64_STANDARD.encode(bytes).as_bytes()]);
            }
            (Outgoing::Pong(pong), _) => output.put(pong),
            (Outgoing::Heartbeat, _) => put_frame(output, PONG, &[]),
            (Outgoing::End(ending), _) => put_close(output, ending),
            // The server's side of a channel begins and ends with the connection.
            (Outgoing::Accept(_) | Outgoing::Refuse(_) | Outgoing::Finish(_) | Outgoing::Reset(_), _) => {}
        }
    }
}
