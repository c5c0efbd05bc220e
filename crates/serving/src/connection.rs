//! From an accepted socket to requests.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::pki_types::CertificateDer;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::relay::relay;
use crate::seats::Seat;
use crate::socket::Socket;

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// The whole life of a connection whose client never becomes known.
const STRANGER_LIMIT: Duration = Duration::from_secs(30);
/// From one HTTP/1 response to the end of the next request's head.
const IDLE_LIMIT: Duration = Duration::from_secs(90);
/// An exec's command is in its URL, which may take 64 KiB.
const MAX_HTTP1_HEAD_BYTES: usize = 80 << 10;
const MAX_HTTP2_HEAD_BYTES: u32 = 32 << 10;
const MAX_HTTP2_STREAMS: u32 = 100;
const HTTP2_BUFFER_BYTES: u32 = 64 << 10;

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// What a listener serves.
pub trait Site: Send + Sync {
    /// None for plain HTTP.
    fn tls(&self) -> Option<&TlsAcceptor>;

    fn answer<'a>(&'a self, request: Request<Incoming>, client: &'a Client) -> BoxFuture<'a, Response<Body>>;
}

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// The other end of one connection.
pub struct Client {
    seat: Seat,
    chain: OnceLock<Vec<CertificateDer<'static>>>,
    tunnel: Mutex<Option<BoxFuture<'static, ()>>>,
}

impl Client {
    /// What it presented, its own certificate first. Nothing about it has been verified.
    pub fn chain(&self) -> &[CertificateDer<'static>] {
        self.chain.get().map_or(&[], Vec::as_slice)
    }

    /// From now on no flood of strangers affects the connection.
    pub fn mark_known(&self) {
        self.seat.promote();
    }

    /// `tunnel` is run once the response has upgraded the connection, and holds the connection's seat.
    pub fn continue_with(&self, tunnel: BoxFuture<'static, ()>) {
        *self.tunnel.lock().unwrap_or_else(PoisonError::into_inner) = Some(tunnel);
    }

    /// Continues by passing bytes to and from `outbound`.
    pub fn relay(&self, inbound: OnUpgrade, outbound: Upgraded) {
        self.continue_with(Box::pin(async {
            if let Ok(inbound) = inbound.await {
                relay(TokioIo::new(inbound), TokioIo::new(outbound)).await;
            }
        }));
    }
}

pub(crate) async fn serve(socket: TcpStream, seat: Seat, site: Arc<dyn Site>) {
    let client = Arc::new(Client { seat, chain: OnceLock::new(), tunnel: Mutex::default() });
    let socket = Socket::new(socket);
    let overstay = async {
        sleep(STRANGER_LIMIT).await;
        if client.seat.is_known() {
            std::future::pending().await
        }
    };
    tokio::select! {
        result = converse(socket.clone(), &client, site) => if let Err(error) = result {
            tracing::debug!("the connection from {} failed: {error}", client.seat.address);
        },
        () = client.seat.taken_away() => {}
        () = socket.failed() => {}
        () = overstay => {}
    }
}

async fn converse(socket: Socket, client: &Arc<Client>, site: Arc<dyn Site>) -> io::Result<()> {
    let is_plain = site.tls().is_none();
    let (stream, is_http2): (Box<dyn Duplex>, _) = match site.tls() {
        None => (Box::new(socket), false),
        Some(tls) => {
            let stream = timeout(HANDSHAKE_LIMIT, tls.accept(socket)).await??;
            let session = stream.get_ref().1;
            client.chain.get_or_init(|| session.peer_certificates().unwrap_or_default().to_vec());
            let is_http2 = session.alpn_protocol() == Some(b"h2");
            (Box::new(stream), is_http2)
        }
    };
    let service = service_fn(|request| {
        let (site, client) = (site.clone(), client.clone());
        Box::pin(async move { Ok::<_, Infallible>(site.answer(request, &client).await) })
    });

    if is_http2 {
        let mut http = http2::Builder::new(TokioExecutor::new());
        http.max_concurrent_streams(MAX_HTTP2_STREAMS)
            .max_header_list_size(MAX_HTTP2_HEAD_BYTES)
            .initial_connection_window_size(HTTP2_BUFFER_BYTES)
            .initial_stream_window_size(HTTP2_BUFFER_BYTES)
            .max_send_buf_size(HTTP2_BUFFER_BYTES as usize);
        return http.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other);
    }
    let mut http = http1::Builder::new();
    // On a plain port nobody becomes known, so a connection that was kept would be cut off in some later request.
    http.keep_alive(!is_plain)
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_LIMIT)
        .max_header_size(MAX_HTTP1_HEAD_BYTES)
        .max_buf_size(MAX_HTTP1_HEAD_BYTES)
        .title_case_headers(true);
    http.serve_connection(TokioIo::new(stream), service).with_upgrades().await.map_err(io::Error::other)?;
    let tunnel = client.tunnel.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(tunnel) = tunnel {
        tunnel.await;
    }
    Ok(())
}
