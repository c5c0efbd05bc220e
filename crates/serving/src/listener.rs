//! One listening socket.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use rustix::net::sockopt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::connection::{self, Site};
use crate::seats::Seats;

const BACKLOG: u32 = 1024;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);
/// The kernel then finds a client that has vanished within a minute, and minke is not woken to do so.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(15);
const KEEPALIVE_TRIES: u32 = 3;

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    /// It must be called inside a tokio runtime.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        Self::open(address, false)
    }

    /// The same, at an address that the machine need not have yet.
    pub fn bind_ahead(address: SocketAddr) -> io::Result<Self> {
        Self::open(address, true)
    }

    fn open(mut address: SocketAddr, is_ahead: bool) -> io::Result<Self> {
        let is_everywhere = address.ip().is_unspecified();
        let socket = match (is_everywhere || address.is_ipv6()).then(TcpSocket::new_v6) {
            Some(Ok(socket)) if is_everywhere => {
                sockopt::set_ipv6_v6only(&socket, false)?;
                address.set_ip(Ipv6Addr::UNSPECIFIED.into());
                socket
            }
            Some(Err(_)) if is_everywhere => {
                address.set_ip(Ipv4Addr::UNSPECIFIED.into());
                TcpSocket::new_v4()?
            }
            socket => socket.unwrap_or_else(TcpSocket::new_v4)?,
        };
        socket.set_reuseaddr(true)?;
        sockopt::set_ip_freebind(&socket, is_ahead)?;
        socket.bind(address)?;
        Ok(Self { address: socket.local_addr()?, socket: socket.listen(BACKLOG)? })
    }

    /// It never returns. Dropping it closes the socket and all its connections.
    pub async fn serve(self, site: Arc<dyn Site>) {
        let closing = CancellationToken::new();
        let _close_all = closing.drop_guard_ref();
        let (seats, mut is_failing) = (Arc::new(Seats::default()), false);
        loop {
            match self.socket.accept().await {
                Ok((socket, peer)) if tune(&socket).is_ok() => {
                    is_failing = false;
                    let seat = seats.take(peer.ip().to_canonical(), closing.child_token());
                    tokio::spawn(connection::serve(socket, seat, site.clone()));
                }
                Ok(_) => {}
                // Most likely no descriptor is left.
                Err(error) => {
                    if !seats.dismiss_a_stranger() && !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!("cannot accept connections on {}: {error}", self.address);
                    }
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }
}

fn tune(socket: &TcpStream) -> io::Result<()> {
    sockopt::set_socket_keepalive(socket, true)?;
    sockopt::set_tcp_keepidle(socket, KEEPALIVE_INTERVAL)?;
    sockopt::set_tcp_keepintvl(socket, KEEPALIVE_INTERVAL)?;
    sockopt::set_tcp_keepcnt(socket, KEEPALIVE_TRIES)?;
    socket.set_nodelay(true)
}
