//! Notices a socket that carries nothing.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

pub(super) struct Watched<T> {
    socket: T,
    last_use: watch::Sender<Instant>,
}

pub(super) struct Activity(watch::Receiver<Instant>);

impl Activity {
    pub(super) async fn absent_for(self, limit: Duration) {
        let deadline = || *self.0.borrow() + limit;
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
    }
}

impl<T> Watched<T> {
    pub(super) fn new(socket: T) -> (Self, Activity) {
        let (last_use, activity) = watch::channel(Instant::now());
        (Self { socket, last_use }, Activity(activity))
    }

    fn note<R>(&self, poll: Poll<R>) -> Poll<R> {
        if poll.is_ready() {
            self.last_use.send_replace(Instant::now());
        }
        poll
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Watched<T> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.socket).poll_read(context, buffer);
        self.note(poll)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Watched<T> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.socket).poll_write(context, bytes);
        self.note(poll)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
