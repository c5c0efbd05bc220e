//! Reads what the client sends, and hands it to the streams.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::activity::Activity;
use super::outbox::Outbox;
use super::{CHUNK_BYTES, Stream};
use crate::wire::{Decoder, Ending, Incoming, Label, Outgoing, StreamId};

/// While the socket is not read, the client's close waits behind its data. Only a write can tell that it has gone.
const HEARTBEAT: Duration = Duration::from_secs(1);

pub(super) struct Inbox {
    outbox: Outbox,
    /// Bounded by `places`, as is `streams`.
    opener: mpsc::UnboundedSender<Stream>,
    places: Arc<Semaphore>,
    streams: HashMap<StreamId, Inlet>,
    stall: Option<Duration>,
}

struct Inlet {
    /// Until the client finishes.
    pipe: Option<DuplexStream>,
    abandoned: CancellationToken,
}

impl Inbox {
    pub(super) fn new(
        outbox: Outbox,
        opener: mpsc::UnboundedSender<Stream>,
        places: usize,
        stall: Option<Duration>,
    ) -> Self {
        Self { outbox, opener, places: Arc::new(Semaphore::new(places)), streams: HashMap::new(), stall }
    }

    pub(super) async fn read(
        mut self,
        mut socket: impl AsyncRead + Unpin,
        mut decoder: Box<dyn Decoder>,
        activity: &Activity,
    ) -> Ending {
        let mut input = BytesMut::new();
        loop {
            match decoder.decode(&mut input) {
                Ok(Some(Incoming::Open(id, label))) => self.open(id, label).await,
                Ok(Some(Incoming::Data(id, bytes))) => self.deliver(id, bytes).await,
                Ok(Some(Incoming::Finish(id))) => self.streams.get_mut(&id).into_iter().for_each(|it| it.pipe = None),
                Ok(Some(Incoming::Reset(id))) => self.abandon(id),
                Ok(Some(Incoming::Ping(pong))) => self.outbox.offer(Outgoing::Pong(pong)),
                Ok(Some(Incoming::Close)) => return Ending::ClientLeft,
                Ok(None) => {
                    // Frames that cost much and give no event must not keep other tasks off this thread.
                    tokio::task::yield_now().await;
                    input.reserve(CHUNK_BYTES);
                    if !matches!(socket.read_buf(&mut input).await, Ok(1..)) {
                        return Ending::ClientLeft;
                    }
                    activity.note();
                }
                Err(fault) => {
                    tracing::warn!("closing a stream: {fault}");
                    return Ending::Malformed;
                }
            }
        }
    }

    async fn open(&mut self, id: StreamId, label: Label) {
        let place = self.places.clone().try_acquire_owned().ok().filter(|_| !self.opener.is_closed());
        let Some(_place) = place else { return self.outbox.send(Outgoing::Refuse(id)).await };
        self.outbox.send(Outgoing::Accept(id)).await;
        let ((pipe, input), abandoned) = (tokio::io::duplex(CHUNK_BYTES), CancellationToken::new());
        self.streams.retain(|_, inlet| !inlet.abandoned.is_cancelled());
        self.streams.insert(id, Inlet { pipe: Some(pipe), abandoned: abandoned.clone() });
        let (input, outbox) = (Some(input), self.outbox.clone());
        let _ = self.opener.send(Stream { id, label, input, outbox, abandoned, _place });
    }

    /// Data that nobody will read is discarded.
    async fn deliver(&mut self, id: StreamId, mut bytes: Bytes) {
        let Some(Inlet { pipe: Some(pipe), abandoned }) = self.streams.get_mut(&id) else { return };
        let mut stalled_since = Instant::now();
        while !bytes.is_empty() {
            match abandoned.run_until_cancelled(timeout(HEARTBEAT, pipe.write_buf(&mut bytes))).await {
                None | Some(Ok(Err(_))) => return,
                Some(Ok(Ok(_))) => stalled_since = Instant::now(),
                // A server may not read until its answers are taken. Then it is the client that holds things up.
                Some(Err(_)) if self.outbox.is_full() => stalled_since = Instant::now(),
                Some(Err(_)) if self.stall.is_some_and(|limit| stalled_since.elapsed() >= limit) => {
                    tracing::warn!("resetting a forwarded connection that takes no data, and so holds up the others");
                    return self.abandon(id);
                }
                Some(Err(_)) => self.outbox.offer(Outgoing::Heartbeat),
            }
        }
    }

    fn abandon(&mut self, id: StreamId) {
        if let Some(inlet) = self.streams.remove(&id) {
            inlet.abandoned.cancel();
        }
    }
}
