//! Connects to a port on a pod's own loopback interface.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use minke_keeper::protocol::Request;
use tokio::net::{TcpSocket, TcpStream};

use crate::sandbox::Sandbox;

/// Loopback answers at once, unless the pod's own firewall drops the packet or its backlog is full.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn connect(sandbox: &Sandbox, port: u16) -> Result<TcpStream> {
    let over_ipv4 = match connect_to(sandbox, Ipv4Addr::LOCALHOST.into(), port).await {
        Ok(stream) => return Ok(stream),
        Err(error) => error,
    };
    connect_to(sandbox, Ipv6Addr::LOCALHOST.into(), port).await.map_err(|over_ipv6| {
        anyhow!("cannot connect to localhost:{port} in the pod: over IPv4: {over_ipv4:#}; over IPv6: {over_ipv6:#}")
    })
}

/// The keeper lives in the pod's network, and a socket stays in the one that it was made in.
async fn connect_to(sandbox: &Sandbox, address: IpAddr, port: u16) -> Result<TcpStream> {
    let call = sandbox.keeper.call(&Request::Socket { ipv6: address.is_ipv6() })?;
    let socket = call.answer().await?.fds.pop().context("the keeper sent no socket")?;
    let connecting = TcpSocket::from_std_stream(socket.into()).connect((address, port).into());
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.context("no answer came")??;
    stream.set_nodelay(true)?;
    Ok(stream)
}
