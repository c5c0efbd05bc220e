//! One stream, as a session sees it.

use bytes::Bytes;
use tokio::io::DuplexStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::outbox::Outbox;
use crate::wire::{Label, Outgoing, StreamId};
use crate::{Input, Output};

/// Once it is dropped, what the client sends on it is discarded.
pub(crate) struct Stream {
    pub(crate) id: StreamId,
    pub(crate) label: Label,
    pub(super) input: Option<DuplexStream>,
    pub(super) outbox: Outbox,
    /// By the client, for a stall, or by the drop.
    pub(super) abandoned: CancellationToken,
    pub(super) _place: OwnedSemaphorePermit,
}

impl Stream {
    /// Must be read or dropped, or the client can block the connection with it.
    pub(crate) fn take_input(&mut self) -> Input {
        self.input.take().map_or_else(|| Box::new(tokio::io::empty()) as Input, |input| Box::new(input))
    }

    /// For a stream on which the client has nothing to say.
    pub(crate) fn without_input(mut self) -> Self {
        self.input = None;
        self
    }

    pub(crate) fn output(&self) -> Output {
        Box::new(self.outbox.writer(self.id))
    }

    /// As one frame, even if empty.
    pub(crate) async fn send(&self, bytes: impl Into<Bytes>) {
        self.outbox.send(Outgoing::Data(self.id, bytes.into())).await;
    }

    pub(crate) async fn finish(&self) {
        self.outbox.send(Outgoing::Finish(self.id)).await;
    }

    pub(crate) async fn reset(&self) {
        self.outbox.send(Outgoing::Reset(self.id)).await;
    }

    /// Returns when the client has reset the stream, or it has stalled.
    pub(crate) async fn abandoned(&self) {
        self.abandoned.cancelled().await;
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.abandoned.cancel();
    }
}
