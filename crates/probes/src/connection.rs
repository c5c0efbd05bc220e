//! One connection, and one request over it.

use std::fmt;
use std::pin::pin;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, Request, StatusCode, Version};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::{Error, MAX_BODY_BYTES};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// A name, or an address without brackets.
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// Succeeds if something accepts a connection.
pub async fn tcp_connect(endpoint: &Endpoint) -> Result<(), Error> {
    connect(endpoint).await.map(drop)
}

pub(crate) async fn connect(endpoint: &Endpoint) -> Result<TcpStream, Error> {
    let failed = |cause| Error::Connect { endpoint: endpoint.clone(), cause };
    let stream = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await.map_err(failed)?;
    stream.set_nodelay(true).map_err(failed)?;
    Ok(stream)
}

pub(crate) struct Reply {
    pub status: StatusCode,
    /// With the trailers, if the body ended within the limit.
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub(crate) async fn over_http1(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
) -> Result<Reply, Error> {
    // Servers that are written by hand may compare header names exactly.
    let (mut sender, connection) =
        http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    drive(connection, sender.send_request(request)).await
}

pub(crate) async fn over_http2(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Full<Bytes>>,
) -> Result<Reply, Error> {
    let (mut sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    drive(connection, sender.send_request(request)).await
}

/// Runs the connection within the caller's future, so that it ends with it.
async fn drive(
    connection: impl Future<Output = hyper::Result<()>>,
    response: impl Future<Output = hyper::Result<http::Response<Incoming>>>,
) -> Result<Reply, Error> {
    let mut reply = pin!(async { read(response.await?).await });
    tokio::select! {
        reply = &mut reply => return reply,
        // What it received before it closed, or why it failed, is still to be read.
        _ = connection => {}
    }
    reply.await
}

async fn read(response: http::Response<Incoming>) -> Result<Reply, Error> {
    let (head, mut frames) = response.into_parts();
    // Many small TLS servers end such a body without a closing alert, which TLS reports as an error.
    let ends_with_connection = head.version < Version::HTTP_2
        && !head.headers.contains_key(CONTENT_LENGTH)
        && !head.headers.contains_key(TRANSFER_ENCODING);
    let mut reply = Reply { status: head.status, headers: head.headers, body: Vec::new() };
    while reply.body.len() < MAX_BODY_BYTES
        && let Some(frame) = frames.frame().await
    {
        if frame.is_err() && ends_with_connection {
            break;
        }
        match frame?.into_data() {
            Ok(data) => reply.body.extend(data.iter().take(MAX_BODY_BYTES - reply.body.len())),
            Err(frame) => reply.headers.extend(frame.into_trailers().unwrap_or_default()),
        }
    }
    Ok(reply)
}
