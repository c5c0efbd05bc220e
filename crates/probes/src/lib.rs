//! The network checks behind probes and hooks: a TCP `connection`, an `http_get` with or without `tls`, and a `grpc`
//! health check.
//!
//! Each uses one fresh connection and no proxy. None has a time limit of its own: dropping its future hangs up.

mod connection;
mod grpc;
mod http_get;
mod tls;

pub use connection::{Endpoint, tcp_connect};
pub use grpc::grpc_health;
pub use http_get::{HttpGet, Response};

/// How much of a response's body is read.
pub const MAX_BODY_BYTES: usize = 10 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("dial tcp {endpoint}: {cause}")]
    Connect { endpoint: Endpoint, cause: std::io::Error },
    #[error("server gave HTTP response to HTTPS client")]
    NotTls,
    #[error("TLS handshake: {0}")]
    Tls(std::io::Error),
    #[error("{0}")]
    Protocol(#[from] hyper::Error),
    #[error("cannot form the request: {0}")]
    Request(#[from] http::Error),
    #[error("stopped after {0} redirects")]
    TooManyRedirects(usize),
    #[error("cannot follow a redirect to {0:?}")]
    BadRedirect(String),
    #[error("{0}")]
    Unhealthy(String),
}
