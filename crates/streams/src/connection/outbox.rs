//! The one queue of all that goes to the client.
//!
//! Data and control frames share its order but not its room. So a client's ping or new stream is answered without a
//! wait however much output is held up, and reading goes on.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::{CancellationToken, PollSemaphore};

use super::CHUNK_BYTES;
use super::activity::Activity;
use crate::wire::{Encoder, Ending, Outgoing, StreamId};

const DATA_FRAMES: usize = 8;
const CONTROL_FRAMES: usize = 2048;

/// Holds its room until it is encoded.
type Queued = (Outgoing, Option<OwnedSemaphorePermit>);

#[derive(Clone)]
pub(super) struct Outbox {
    queue: mpsc::UnboundedSender<Queued>,
    data_room: Arc<Semaphore>,
    control_room: Arc<Semaphore>,
}

pub(super) struct Queue(mpsc::UnboundedReceiver<Queued>);

impl Outbox {
    pub(super) fn new() -> (Self, Queue) {
        let (queue, receiver) = mpsc::unbounded_channel();
        let [data_room, control_room] = [DATA_FRAMES, CONTROL_FRAMES].map(|room| Arc::new(Semaphore::new(room)));
        (Self { queue, data_room, control_room }, Queue(receiver))
    }

    /// Waits for room.
    pub(super) async fn send(&self, event: Outgoing) {
        let room = if matches!(event, Outgoing::Data(..)) { &self.data_room } else { &self.control_room };
        let _ = self.queue.send((event, room.clone().acquire_owned().await.ok()));
    }

    /// For what a client that reads nothing will not miss. It leaves half of the room to the frames that matter.
    pub(super) fn offer(&self, event: Outgoing) {
        if self.control_room.available_permits() > CONTROL_FRAMES / 2
            && let Ok(room) = self.control_room.clone().try_acquire_owned()
        {
            let _ = self.queue.send((event, Some(room)));
        }
    }

    /// Whatever is sent after this is discarded.
    pub(super) fn end(&self, ending: Ending) {
        let _ = self.queue.send((Outgoing::End(ending), None));
    }

    pub(super) fn is_full(&self) -> bool {
        self.data_room.available_permits() == 0
    }

    pub(super) fn writer(&self, id: StreamId) -> Writer {
        Writer { id, queue: self.queue.clone(), room: PollSemaphore::new(self.data_room.clone()) }
    }
}

impl Queue {
    /// Cancels `written` when the end has been written, or nothing more can be.
    pub(super) async fn write(
        mut self,
        socket: impl AsyncWrite + Unpin,
        encoder: Box<dyn Encoder>,
        written: &CancellationToken,
        activity: &Activity,
    ) -> Infallible {
        if let Err(error) = self.write_to_end(socket, encoder, activity).await {
            tracing::debug!("writing to a stream's client: {error}");
        }
        written.cancel();
        while self.0.recv().await.is_some() {}
        std::future::pending().await
    }

    async fn write_to_end(
        &mut self,
        mut socket: impl AsyncWrite + Unpin,
        mut encoder: Box<dyn Encoder>,
        activity: &Activity,
    ) -> io::Result<()> {
        let mut output = BytesMut::new();
        while let Some((event, _)) = self.0.recv().await {
            let ending = if let Outgoing::End(ending) = event { Some(ending) } else { None };
            // A proxy that has lost its own client may take heartbeats for ever.
            if !matches!(event, Outgoing::Heartbeat) {
                activity.note();
            }
            encoder.encode(event, &mut output);
            if self.0.is_empty() || output.len() > 2 * CHUNK_BYTES || ending.is_some() {
                socket.write_all_buf(&mut output).await?;
            }
            match ending {
                None => {}
                // A proxy would take a half-close for the end of both directions.
                Some(Ending::WorkDone) => break,
                Some(Ending::ClientLeft | Ending::Malformed) => return socket.shutdown().await,
            }
        }
        Ok(())
    }
}

pub(crate) struct Writer {
    id: StreamId,
    queue: mpsc::UnboundedSender<Queued>,
    room: PollSemaphore,
}

impl AsyncWrite for Writer {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let room = ready!(self.room.poll_acquire(context));
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        let sent = self.queue.send((Outgoing::Data(self.id, Bytes::copy_from_slice(chunk)), room));
        Poll::Ready(sent.map(|()| chunk.len()).map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
