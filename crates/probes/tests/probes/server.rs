//! A server that answers with a function.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use minke_probes::Endpoint;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub(crate) type Answer = Response<BoxBody<Bytes, Infallible>>;
type Handler = fn(Request<Bytes>) -> Answer;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Protocol {
    pub tls: bool,
    pub http2: bool,
}

pub(crate) fn endpoint(address: SocketAddr) -> Endpoint {
    Endpoint { host: address.ip().to_string(), port: address.port() }
}

pub(crate) async fn listen() -> (TcpListener, Endpoint) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = endpoint(listener.local_addr().unwrap());
    (listener, endpoint)
}

pub(crate) async fn serve(protocol: Protocol, handler: Handler) -> Endpoint {
    let (listener, endpoint) = listen().await;
    let acceptor = protocol.tls.then(|| acceptor(protocol));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            match &acceptor {
                Some(acceptor) => tokio::spawn(answer(acceptor.accept(stream).await.unwrap(), protocol, handler)),
                None => tokio::spawn(answer(stream, protocol, handler)),
            };
        }
    });
    endpoint
}

/// Its certificate is signed by itself, and for another name.
pub(crate) fn acceptor(protocol: Protocol) -> TlsAcceptor {
    let identity = rcgen::generate_simple_self_signed(["elsewhere.test".to_owned()]).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    #[allow(deprecated, reason = "a test needs no post-quantum key exchange")]
    let builder = rustls::ServerConfig::builder().with_no_client_auth();
    let mut config = builder.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
    config.alpn_protocols.extend(protocol.http2.then(|| b"h2".to_vec()));
    Arc::new(config).into()
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, protocol: Protocol, handler: Handler) {
    let service = service_fn(move |request: Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        hyper::Result::Ok(handler(Request::from_parts(head, body.collect().await?.to_bytes())))
    });
    // A client may hang up when it has read enough.
    let _ = if protocol.http2 {
        http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await
    } else {
        http1::Builder::new().serve_connection(TokioIo::new(stream), service).await
    };
}
