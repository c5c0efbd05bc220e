//! Accepts connections, and hands each call to a service.

mod authority;
mod intake;

use std::convert::Infallible;
use std::fs::{self, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic::{Request, Response, Status};

use self::authority::PlainAuthority;
use self::intake::Intake;
use crate::wire::{Encoded, MAX_MESSAGE_BYTES, describe};

/// On one connection. A runtime has one for each container that is stopping, and for each probe.
const MAX_CALLS: u32 = 4096;
/// After running out of descriptors, say.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Encoded messages. On the wire, a call with one answer is a stream of one.
pub type Replies = BoxStream<'static, Result<Bytes, Status>>;

#[async_trait]
pub trait Service: Send + Sync {
    async fn answer(&self, path: &str, request: Bytes) -> Result<Replies, Status>;
}

struct Server {
    service: Arc<dyn Service>,
    intake: Intake,
}

/// Takes the place of whatever is at `socket`. Only this user can connect.
pub fn listen(socket: &Path) -> io::Result<UnixListener> {
    match fs::remove_file(socket) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let listener = match (UnixListener::bind(socket), socket.parent().zip(socket.file_name())) {
        // The path is longer than an address can be, which one through a descriptor is not.
        (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::InvalidInput => {
            let parent = fs::File::open(parent)?;
            UnixListener::bind(Path::new(&format!("/proc/self/fd/{}", parent.as_raw_fd())).join(name))?
        }
        (bound, _) => bound?,
    };
    fs::set_permissions(socket, Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// Serves whoever can connect, until `stop`. The connections that are open then go on until the result is dropped.
pub async fn serve(listener: UnixListener, service: Arc<dyn Service>, stop: impl Future<Output = ()>) -> JoinSet<()> {
    let server = Arc::new(Server { service, intake: Intake::new() });
    let mut connections = JoinSet::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => return connections,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, server.clone()))),
                Err(error) => {
                    tracing::warn!("cannot accept a gRPC connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
}

async fn converse(stream: UnixStream, server: Arc<Server>) {
    let service = service_fn(move |request| {
        let server = server.clone();
        async move { Ok::<_, Infallible>(server.answer(request).await) }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    // A client that gives up all its calls at once is not one to hang up on.
    builder
        .max_concurrent_streams(MAX_CALLS)
        .max_pending_accept_reset_streams(MAX_CALLS as usize)
        .auto_date_header(false);
    if let Err(error) = builder.serve_connection(TokioIo::new(PlainAuthority::new(stream)), service).await {
        tracing::debug!("a gRPC connection broke: {error}");
    }
}

impl Server {
    async fn answer(&self, request: http::Request<Incoming>) -> http::Response<Body> {
        let (head, body) = request.into_parts();
        let body = match self.intake.receive(body).await {
            Ok(body) => Full::new(body),
            Err(status) => return status.into_http(),
        };
        let (uri, this) = (head.uri.clone(), self);
        let path = uri.path();
        let service = tower::service_fn(|request: Request<Bytes>| async move {
            let replies = this.service.answer(path, request.into_inner()).await;
            replies.inspect_err(|status| tracing::debug!("{path}: {}", describe(status))).map(Response::new)
        });
        let mut grpc =
            Grpc::new(Encoded).apply_max_message_size_config(Some(MAX_MESSAGE_BYTES), Some(MAX_MESSAGE_BYTES));
        grpc.server_streaming(service, http::Request::from_parts(head, body)).await
    }
}
