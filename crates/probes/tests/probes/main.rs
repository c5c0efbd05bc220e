//! The checks, against real servers on loopback.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod grpc;
mod http_get;
mod server;

use minke_probes::{Error, tcp_connect};

#[tokio::test]
async fn a_tcp_check_passes_only_where_something_listens() {
    let (_listener, open) = server::listen().await;
    tcp_connect(&open).await.unwrap();

    // Bound, so that nobody else can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let error = tcp_connect(&server::endpoint(socket.local_addr().unwrap())).await.unwrap_err();
    assert!(matches!(&error, Error::Connect { cause, .. } if cause.kind() == std::io::ErrorKind::ConnectionRefused));
}
