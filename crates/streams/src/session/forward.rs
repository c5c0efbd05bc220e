//! Port-forward: each pair of a data stream and an error stream is one TCP connection into the sandbox.

use std::collections::HashMap;
use std::io;
use std::num::NonZeroU16;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::status::shortened;
use crate::connection::{CHUNK_BYTES, Opened, Stream};
use crate::wire::{Label, StreamId};
use crate::{Backend, Input};

const DATA: &str = "data";
const ERROR: &str = "error";
/// The kernel tells of room only when a third of the buffer is free. With one of megabytes, a server that reads slowly
/// would seem to have stalled.
const SEND_BUFFER_BYTES: usize = 128 * 1024;

pub(super) struct Forwarder<'a> {
    pub(super) backend: &'a dyn Backend,
    pub(super) sandbox: &'a str,
    pub(super) over_channels: bool,
    pub(super) setup: Duration,
}

/// Each port has two, in this order.
pub(super) fn channels(ports: &[u16]) -> Vec<(StreamId, Label)> {
    let pairs = ports.iter().enumerate().flat_map(|(place, port)| {
        [DATA, ERROR].map(|kind| Label { kind: kind.to_owned(), port: port.to_string(), request: place.to_string() })
    });
    (0..).zip(pairs).collect()
}

impl Forwarder<'_> {
    pub(super) async fn run(&self, mut opened: Opened) {
        let mut awaited: HashMap<String, oneshot::Sender<Stream>> = HashMap::new();
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                // Channels are all opened at once, and must all be seen before the last can be said to have ended.
                biased;
                stream = opened.recv() => {
                    let Some(stream) = stream else { break };
                    let stream = if stream.label.kind == DATA { stream } else { stream.without_input() };
                    awaited.retain(|_, sender| !sender.is_closed());
                    if let Some(sender) = awaited.remove(&pair_name(&stream)) {
                        let _ = sender.send(stream);
                    } else {
                        let (sender, second) = oneshot::channel();
                        awaited.insert(pair_name(&stream), sender);
                        connections.push(self.serve_pair(stream, second));
                    }
                }
                Some(()) = connections.next() => {
                    if self.over_channels && connections.is_empty() {
                        return;
                    }
                }
            }
        }
        drop(awaited);
        while connections.next().await.is_some() {}
    }

    async fn serve_pair(&self, first: Stream, second: oneshot::Receiver<Stream>) {
        let second = tokio::select! {
            second = timeout(self.setup, second) => second.ok().and_then(Result::ok),
            () = first.abandoned() => None,
        };
        let Some(second) = second else { return first.reset().await };
        let (mut data, error) = if first.label.kind == DATA { (first, second) } else { (second, first) };
        if (data.label.kind.as_str(), error.label.kind.as_str()) != (DATA, ERROR) {
            data.reset().await;
            return error.reset().await;
        }
        let input = data.take_input();
        let forwarded = tokio::select! {
            forwarded = self.forward(input, &data, &error) => forwarded,
            () = data.abandoned() => Err(Fault::Broken("it takes no data".to_owned())),
        };
        let message = match forwarded {
            Ok(()) => return,
            Err(Fault::Unreachable(cause)) => Some(cause),
            // Any message makes kubectl end all of its connections, so a reset says it where there is one.
            Err(Fault::Broken(cause)) => self.over_channels.then_some(cause),
        };
        if let Some(cause) = message {
            let (port, sandbox) = (&data.label.port, self.sandbox);
            error.send(format!("error forwarding port {port} to pod {sandbox}: {}", shortened(&cause))).await;
        }
        error.finish().await;
        data.reset().await;
    }

    async fn forward(&self, mut input: Input, data: &Stream, error: &Stream) -> Result<(), Fault> {
        let port = data.label.port.parse().map(NonZeroU16::get);
        let port = port.map_err(|_| Fault::Unreachable("a port is a number from 1 to 65535".to_owned()))?;
        if self.over_channels {
            data.send(port.to_le_bytes().to_vec()).await;
            error.send(port.to_le_bytes().to_vec()).await;
        }
        let mut socket = self.connect(port).await.map_err(Fault::Unreachable)?;
        let (mut from_pod, mut to_pod) = socket.split();
        let upload = async move {
            // If the pod takes no more, its answer may still be whole.
            let _ = tokio::io::copy(&mut input, &mut to_pod).await;
            let _ = to_pod.shutdown().await;
            drop(input);
            // A channel cannot tell its client that the pod has finished, so there that must end the connection.
            if self.over_channels { std::future::pending().await } else { Ok(()) }
        };
        let download = async {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            while from_pod.read_buf(&mut chunk).await? > 0 {
                data.send(chunk.clone()).await;
                chunk.clear();
            }
            data.finish().await;
            error.finish().await;
            io::Result::Ok(())
        };
        let relayed = if self.over_channels {
            tokio::select! { ended = upload => ended, ended = download => ended }
        } else {
            tokio::try_join!(upload, download).map(drop)
        };
        relayed.map_err(|cause| Fault::Broken(cause.to_string()))
    }

    async fn connect(&self, port: u16) -> Result<TcpStream, String> {
        let connected = timeout(self.setup, self.backend.connect(self.sandbox, port)).await;
        let socket =
            connected.map_err(|_| format!("no answer within {:?}", self.setup))?.map_err(|it| it.to_string())?;
        // It works without either, only less well.
        let _ = socket.set_nodelay(true);
        let _ = rustix::net::sockopt::set_socket_send_buffer_size(&socket, SEND_BUFFER_BYTES);
        Ok(socket)
    }
}

enum Fault {
    /// No connection was made.
    Unreachable(String),
    Broken(String),
}

/// A client that names no request opens the data stream right after the error stream.
fn pair_name(stream: &Stream) -> String {
    match (stream.label.request.as_str(), stream.label.kind.as_str()) {
        ("", DATA) => stream.id.wrapping_sub(2).to_string(),
        ("", _) => stream.id.to_string(),
        (request, _) => request.to_owned(),
    }
}
