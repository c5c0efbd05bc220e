//! Three ways to carry numbered streams over one connection, behind one pair of traits.
//!
//! A decoder passes a payload on as it arrives. So a frame of any length costs no more memory than a short one.

mod channels;
#[cfg(test)]
mod fuzz;
mod spdy;
mod tunnel;
mod websocket;

use bytes::{Bytes, BytesMut};

pub(crate) use self::channels::Framing;

pub(crate) type StreamId = u32;

/// What a stream is for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Label {
    /// Such as `stdin`, `error` or `data`.
    pub(crate) kind: String,
    pub(crate) port: String,
    /// The same for the two streams of a forwarded connection.
    pub(crate) request: String,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Incoming {
    Open(StreamId, Label),
    Data(StreamId, Bytes),
    /// The client will send no more on this stream.
    Finish(StreamId),
    /// Nor does it want any more.
    Reset(StreamId),
    /// With the answer, as it goes on the wire.
    Ping(Bytes),
    Close,
}

#[derive(Debug)]
pub(crate) enum Outgoing {
    Accept(StreamId),
    Refuse(StreamId),
    Data(StreamId, Bytes),
    Finish(StreamId),
    Reset(StreamId),
    Pong(Bytes),
    /// Means nothing, and needs no answer.
    Heartbeat,
    End(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    WorkDone,
    ClientLeft,
    Malformed,
}

/// Nothing can be decoded after it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the client sent {0}")]
pub(crate) struct Malformed(pub(crate) &'static str);

pub(crate) trait Decoder: Send {
    /// Takes the next event from the front of `input`. With `None`, what is left there is less than one control frame.
    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Incoming>, Malformed>;
}

pub(crate) trait Encoder: Send {
    fn encode(&mut self, event: Outgoing, output: &mut BytesMut);
}

#[derive(Clone)]
pub(crate) enum Wire {
    Spdy,
    /// SPDY's bytes in WebSocket messages.
    Tunnel,
    /// WebSocket messages that begin with a channel's number. These channels are open from the start.
    Channels(Framing, Vec<(StreamId, Label)>),
}

impl Wire {
    pub(crate) fn codec(self) -> (Box<dyn Decoder>, Box<dyn Encoder>) {
        match self {
            Self::Spdy => (Box::<spdy::Reader>::default(), Box::<spdy::Writer>::default()),
            Self::Tunnel => (Box::<tunnel::Reader>::default(), Box::<tunnel::Writer>::default()),
            Self::Channels(framing, open) => (Box::new(channels::Reader::new(framing, open)), Box::new(framing)),
        }
    }
}
