//! One HTTP/2 connection to a socket, made when it is needed and again when it has broken.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http::uri::PathAndQuery;
use http_body_util::BodyExt;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use minke_cri::{Error, ErrorKind, Result};
use prost::Message;
use tokio::net::UnixStream;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::{Request, Status, Streaming};

use crate::calls::Call;
use crate::wire::{Encoded, MAX_MESSAGE_BYTES, to_error};

const DEFAULT_CALL_LIMIT: Duration = Duration::from_secs(240);
/// An error's text travels in a header, and may quote a whole failed command.
const MAX_HEADER_BYTES: u32 = 1 << 20;

/// The socket that an endpoint names: `unix://PATH`, or just the path.
pub fn socket_path(endpoint: &str) -> Result<PathBuf> {
    let path = endpoint.strip_prefix("unix://").unwrap_or(endpoint);
    if path.is_empty() || path.contains("://") {
        let message = format!("the endpoint {endpoint:?} is not a Unix socket: write unix:///PATH");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(path.into())
}

#[derive(Clone)]
pub(super) struct Channel {
    socket: Arc<Path>,
    current: Arc<Mutex<Option<Connection>>>,
    pub call_limit: Duration,
}

#[derive(Clone)]
pub(super) struct Connection {
    socket: Arc<Path>,
    sender: SendRequest<Body>,
    closed: CancellationToken,
}

impl Channel {
    pub(super) fn new(endpoint: &str) -> Result<Self> {
        Ok(Self { socket: socket_path(endpoint)?.into(), current: Arc::default(), call_limit: DEFAULT_CALL_LIMIT })
    }

    pub(super) async fn call<I: Message, O: Message + Default>(&self, call: Call<I, O>, request: I) -> Result<O> {
        self.slow_call(call, request, Some(Duration::ZERO)).await
    }

    /// For work that may rightly take as long as `work`, or any time at all.
    pub(super) async fn slow_call<I: Message, O: Message + Default>(
        &self,
        call: Call<I, O>,
        request: I,
        work: Option<Duration>,
    ) -> Result<O> {
        // Boxed, or every caller's future would have room for the whole exchange.
        decode(Box::pin(self.exchange(call.path, request.encode_to_vec().into(), work)).await?)
    }

    async fn exchange(&self, path: &'static str, request: Bytes, work: Option<Duration>) -> Result<Bytes> {
        let limit = work.map_or(Duration::MAX, |work| work.saturating_add(self.call_limit));
        let exchange = async {
            let mut answers = self.connection().await?.open(path, request).await?;
            let answer = answers.message().await.map_err(to_error)?;
            // The status follows the message.
            match (answer, answers.message().await.map_err(to_error)?) {
                (Some(answer), None) => Ok(answer),
                _ => Err(Error::new(ErrorKind::Failed, format!("the runtime did not give one answer to {path}"))),
            }
        };
        let silent = |_| Err(unavailable(&self.socket, format_args!("no answer within {limit:?}")));
        tokio::time::timeout(limit, exchange).await.unwrap_or_else(silent)
    }

    /// Does not wait for the runtime: neither step below needs a word from it.
    pub(super) async fn connection(&self) -> Result<Connection> {
        let mut current = self.current.lock().await;
        if let Some(connection) = current.as_ref().filter(|connection| connection.is_open()) {
            return Ok(connection.clone());
        }
        let socket = self.socket.clone();
        let stream = UnixStream::connect(&socket).await.map_err(|error| unavailable(&socket, error))?;
        let mut builder = Builder::new(TokioExecutor::new());
        let handshake = builder.max_header_list_size(MAX_HEADER_BYTES).handshake(TokioIo::new(stream));
        let (sender, driver) = handshake.await.map_err(|error| unavailable(&socket, error))?;
        let closed = CancellationToken::new();
        let on_close = closed.clone().drop_guard();
        tokio::spawn(async move {
            // Each call that it cuts short reports the cause.
            let _ = driver.await;
            drop(on_close);
        });
        Ok(current.insert(Connection { socket, sender, closed }).clone())
    }
}

impl Connection {
    fn is_open(&self) -> bool {
        !self.closed.is_cancelled() && !self.sender.is_closed()
    }

    pub(super) async fn closed(&self) -> Error {
        self.closed.cancelled().await;
        unavailable(&self.socket, "the connection closed")
    }

    /// Returns once the answer has begun. Dropping the future, or the answers, cancels the call.
    pub(super) async fn open(self, path: &'static str, request: Bytes) -> Result<Streaming<Bytes>> {
        let Self { socket, mut sender, .. } = self;
        let broken = move |error: hyper::Error| Status::unavailable(unavailable(&socket, error).message);
        let service = tower::service_fn(move |request| {
            let (response, broken) = (sender.send_request(request), broken.clone());
            async move { Ok::<_, Status>(response.await.map_err(broken.clone())?.map(|body| body.map_err(broken))) }
        });
        let mut grpc = Grpc::with_origin(service, Uri::from_static("http://localhost"))
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        if request.len() > MAX_MESSAGE_BYTES {
            let message = format!("the request is larger than CRI's limit of {} MiB", MAX_MESSAGE_BYTES >> 20);
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let response = grpc.server_streaming(Request::new(request), PathAndQuery::from_static(path), Encoded).await;
        Ok(response.map_err(to_error)?.into_inner())
    }
}

pub(super) fn decode<T: Message + Default>(answer: Bytes) -> Result<T> {
    T::decode(answer).map_err(|error| Error::new(ErrorKind::Failed, format!("the runtime's answer is broken: {error}")))
}

fn unavailable(socket: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("cannot reach the runtime at {}: {cause}", socket.display()))
}
