//! One HTTP/2 connection to a socket, made when it is needed and again when it has broken.

use std::fmt::Display;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http::uri::PathAndQuery;
use http_body_util::BodyExt;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::UnixStream;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::{Request, Status, Streaming};

use crate::calls::Call;
use crate::wire::{Encoded, MAX_MESSAGE_BYTES};

/// An error's text travels in a header, and may quote a whole failed command.
const MAX_HEADER_BYTES: u32 = 1 << 20;
/// The most that a `grpc-timeout` header is made to say.
const MAX_DEADLINE: Duration = Duration::from_secs(99_999_999);

/// Its clones share the connection, which closes with the last of them. A peer that is away is `Unavailable`.
#[derive(Clone)]
pub struct Channel {
    peer: Arc<Peer>,
    current: Arc<Mutex<Option<Connection>>>,
}

#[derive(Clone)]
pub struct Connection {
    peer: Arc<Peer>,
    sender: SendRequest<Body>,
    closed: CancellationToken,
}

/// What a call answers, a message at a time. Dropping it cancels the call.
pub struct Answers<T> {
    peer: Arc<Peer>,
    messages: Streaming<Bytes>,
    kind: PhantomData<fn() -> T>,
}

struct Peer {
    name: &'static str,
    socket: Box<Path>,
}

impl Channel {
    /// Does not connect yet. `peer` is what errors call the other end, such as "the runtime".
    pub fn new(peer: &'static str, socket: &Path) -> Self {
        Self { peer: Arc::new(Peer { name: peer, socket: socket.into() }), current: Arc::default() }
    }

    pub fn socket(&self) -> &Path {
        &self.peer.socket
    }

    /// The peer is told of `limit`, after which the error is `DeadlineExceeded`.
    pub async fn call<I: Message, O: Message + Default>(
        &self,
        call: Call<I, O>,
        request: &I,
        limit: Duration,
    ) -> Result<O, Status> {
        // Boxed, or every caller's future would have room for the whole exchange.
        let exchange = Box::pin(self.exchange(call.path, request.encode_to_vec().into(), Some(limit)));
        let late = |_| Status::deadline_exceeded(format!("{} gave no answer within {limit:?}", self.peer.name));
        self.peer.decode(tokio::time::timeout(limit, exchange).await.map_err(late)??)
    }

    /// For a caller that keeps its own time. Dropping the future cancels the call.
    pub async fn call_untimed<I: Message, O: Message + Default>(
        &self,
        call: Call<I, O>,
        request: &I,
    ) -> Result<O, Status> {
        self.peer.decode(Box::pin(self.exchange(call.path, request.encode_to_vec().into(), None)).await?)
    }

    async fn exchange(&self, path: &'static str, request: Bytes, limit: Option<Duration>) -> Result<Bytes, Status> {
        let mut answers = self.connection().await?.open(path, request, limit).await?;
        let answer = answers.message().await?;
        // The status follows the message.
        match (answer, answers.message().await?) {
            (Some(answer), None) => Ok(answer),
            _ => Err(Status::internal(format!("{} did not give one answer to {path}", self.peer.name))),
        }
    }

    /// Does not wait for the peer: neither step below needs a word from it.
    pub async fn connection(&self) -> Result<Connection, Status> {
        let mut current = self.current.lock().await;
        if let Some(connection) = current.as_ref().filter(|connection| connection.is_open()) {
            return Ok(connection.clone());
        }
        let peer = self.peer.clone();
        let stream = UnixStream::connect(&peer.socket).await.map_err(|error| peer.unavailable(error))?;
        let mut builder = Builder::new(TokioExecutor::new());
        let handshake = builder.max_header_list_size(MAX_HEADER_BYTES).handshake(TokioIo::new(stream));
        let (sender, driver) = handshake.await.map_err(|error| peer.unavailable(error))?;
        let closed = CancellationToken::new();
        let on_close = closed.clone().drop_guard();
        tokio::spawn(async move {
            // Each call that it cuts short reports the cause.
            let _ = driver.await;
            drop(on_close);
        });
        Ok(current.insert(Connection { peer, sender, closed }).clone())
    }
}

impl Connection {
    fn is_open(&self) -> bool {
        !self.closed.is_cancelled() && !self.sender.is_closed()
    }

    pub async fn closed(&self) -> Status {
        self.closed.cancelled().await;
        self.peer.unavailable("the connection closed")
    }

    /// Returns once the answer has begun, which may be only with its first message. It has no time limit.
    pub async fn stream<I: Message, O>(self, call: Call<I, O>, request: I) -> Result<Answers<O>, Status> {
        let peer = self.peer.clone();
        let messages = self.open(call.path, request.encode_to_vec().into(), None).await?;
        Ok(Answers { peer, messages, kind: PhantomData })
    }

    async fn open(
        self,
        path: &'static str,
        request: Bytes,
        limit: Option<Duration>,
    ) -> Result<Streaming<Bytes>, Status> {
        if request.len() > MAX_MESSAGE_BYTES {
            let message = format!("the request is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20);
            return Err(Status::invalid_argument(message));
        }
        let Self { peer, mut sender, .. } = self;
        let broken = move |error: hyper::Error| peer.unavailable(error);
        let service = tower::service_fn(move |request| {
            let (response, broken) = (sender.send_request(request), broken.clone());
            async move { Ok::<_, Status>(response.await.map_err(broken.clone())?.map(|body| body.map_err(broken))) }
        });
        let mut grpc = Grpc::with_origin(service, Uri::from_static("http://localhost"))
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        let mut request = Request::new(request);
        if let Some(limit) = limit {
            request.set_timeout(limit.min(MAX_DEADLINE));
        }
        Ok(grpc.server_streaming(request, PathAndQuery::from_static(path), Encoded).await?.into_inner())
    }
}

impl<T: Message + Default> Answers<T> {
    /// `None` once the peer has ended the call without an error.
    pub async fn next(&mut self) -> Result<Option<T>, Status> {
        self.messages.message().await?.map(|message| self.peer.decode(message)).transpose()
    }

    /// The same, for a caller that may pass over the message.
    pub async fn next_encoded(&mut self) -> Result<Option<Bytes>, Status> {
        self.messages.message().await
    }
}

impl Peer {
    fn decode<T: Message + Default>(&self, answer: Bytes) -> Result<T, Status> {
        T::decode(answer).map_err(|error| Status::internal(format!("{}'s answer is broken: {error}", self.name)))
    }

    fn unavailable(&self, cause: impl Display) -> Status {
        Status::unavailable(format!("cannot reach {} at {}: {cause}", self.name, self.socket.display()))
    }
}
