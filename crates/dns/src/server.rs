//! The sockets.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::places::Places;
use crate::resolver::{Carrier, MAX_DATAGRAM, Resolver};
use crate::stream;

/// Not 53: that is left to the machine's own name server, or to a pod's host port.
pub const USUAL_PORT: u16 = 10053;
const BACKLOG: i32 = 1024;
/// Room for a burst from every pod at once.
const RECEIVE_BUFFER_BYTES: usize = 1 << 20;
/// For one query and its reply, over TCP.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// After an error such as running out of descriptors, which would otherwise come again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

type IsPod = dyn Fn(IpAddr) -> bool + Send + Sync;

pub(crate) struct Sockets {
    udp: Arc<UdpSocket>,
    tcp: TcpListener,
    pub udp_port: u16,
    pub tcp_port: u16,
}

impl Sockets {
    pub(crate) fn bind(address: Ipv4Addr) -> io::Result<Self> {
        let (udp, tcp) = (bind(address, SocketType::DGRAM)?, bind(address, SocketType::STREAM)?);
        // The usual size will do where this is not allowed.
        let _ = sockopt::set_socket_recv_buffer_size_force(&udp, RECEIVE_BUFFER_BYTES);
        rustix::net::listen(&tcp, BACKLOG)?;
        let (udp, tcp) = (UdpSocket::from_std(udp.into())?, TcpListener::from_std(tcp.into())?);
        Ok(Self { udp_port: udp.local_addr()?.port(), tcp_port: tcp.local_addr()?.port(), udp: Arc::new(udp), tcp })
    }

    pub(crate) async fn serve(&self, resolver: &Arc<Resolver>, is_pod: &IsPod) {
        tokio::join!(self.serve_udp(resolver, is_pod), self.serve_tcp(resolver, is_pod));
    }

    async fn serve_udp(&self, resolver: &Arc<Resolver>, is_pod: &IsPod) {
        let (places, mut waiting, mut packet) = (Places::default(), JoinSet::new(), vec![0; MAX_DATAGRAM.into()]);
        loop {
            let Ok((length, client)) = self.udp.recv_from(&mut packet).await else {
                sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            };
            while waiting.try_join_next().is_some() {}
            let exchange = is_pod(client.ip()).then(|| resolver.begin(&packet[..length], Carrier::Udp));
            let Some(exchange) = exchange.flatten() else { continue };
            // A reply that cannot be sent is lost, as any datagram may be.
            if let Some(place) = exchange.needs_upstream().then(|| places.take(client.ip())).flatten() {
                let (socket, resolver) = (self.udp.clone(), resolver.clone());
                waiting.spawn(async move {
                    let _ = socket.send_to(&resolver.finish(exchange).await, client).await;
                    drop(place);
                });
            } else {
                let _ = self.udp.send_to(&exchange.reply_now(), client).await;
            }
        }
    }

    async fn serve_tcp(&self, resolver: &Arc<Resolver>, is_pod: &IsPod) {
        let (places, mut conversations) = (Places::default(), JoinSet::new());
        loop {
            let Ok((mut connection, client)) = self.tcp.accept().await else {
                sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            };
            while conversations.try_join_next().is_some() {}
            let Some(place) = is_pod(client.ip()).then(|| places.take(client.ip())).flatten() else { continue };
            let resolver = resolver.clone();
            conversations.spawn(async move {
                let _ = connection.set_nodelay(true);
                while let Ok(Some(())) = timeout(TIME_LIMIT, answer_one(&mut connection, &resolver)).await {}
                drop(place);
            });
        }
    }
}

async fn answer_one(connection: &mut TcpStream, resolver: &Resolver) -> Option<()> {
    let exchange = resolver.begin(&stream::read(connection).await.ok()?, Carrier::Tcp)?;
    stream::write(connection, &resolver.finish(exchange).await).await.ok()
}

/// At any free port, if the usual one is taken.
fn bind(address: Ipv4Addr, kind: SocketType) -> io::Result<OwnedFd> {
    let socket =
        rustix::net::socket_with(AddressFamily::INET, kind, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    sockopt::set_ip_freebind(&socket, true)?;
    sockopt::set_socket_reuseaddr(&socket, kind == SocketType::STREAM)?;
    match rustix::net::bind(&socket, &SocketAddrV4::new(address, USUAL_PORT)) {
        Err(Errno::ADDRINUSE) => rustix::net::bind(&socket, &SocketAddrV4::new(address, 0))?,
        outcome => outcome?,
    }
    Ok(socket)
}
