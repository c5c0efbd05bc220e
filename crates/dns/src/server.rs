//! The sockets.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::closing::{Closer, Duty};
use crate::places::{Place, Places};
use crate::resolver::{Carrier, MAX_DATAGRAM, Resolver};
use crate::stream;

/// Not 53: that is left to the machine's own name server, or to a pod's host port.
pub const USUAL_PORT: u16 = 10053;
const BACKLOG: i32 = 1024;
/// Room for a burst from every pod at once.
const RECEIVE_BUFFER_BYTES: usize = 1 << 20;
/// For one query and its reply, over TCP.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// What waited for the server to start comes all at once. For this long a query with no place waits for one.
const CATCHING_UP: Duration = Duration::from_secs(1);
/// After an error such as running out of descriptors, which would otherwise come again at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

type IsPod = dyn Fn(IpAddr) -> bool + Send + Sync;

pub(crate) struct Sockets {
    udp: Arc<UdpSocket>,
    tcp: TcpListener,
    closer: Closer,
    pub udp_port: u16,
    pub tcp_port: u16,
}

impl Sockets {
    pub(crate) fn bind(address: Ipv4Addr, mut inherited: Vec<OwnedFd>, closer: Closer) -> io::Result<Self> {
        let mut socket = |kind| {
            let fitting = inherited.extract_if(.., |socket| is_bound(socket, address, kind)).next();
            fitting.map_or_else(|| bind(address, kind), Ok)
        };
        let (udp, tcp) = (socket(SocketType::DGRAM)?, socket(SocketType::STREAM)?);
        // The usual size will do where this is not allowed.
        let _ = sockopt::set_socket_recv_buffer_size_force(&udp, RECEIVE_BUFFER_BYTES);
        rustix::net::listen(&tcp, BACKLOG)?;
        let (udp, tcp) = (UdpSocket::from_std(udp.into())?, TcpListener::from_std(tcp.into())?);
        let (udp_port, tcp_port) = (udp.local_addr()?.port(), tcp.local_addr()?.port());
        Ok(Self { udp: Arc::new(udp), tcp, closer, udp_port, tcp_port })
    }

    pub(crate) fn copy(&self) -> io::Result<[OwnedFd; 2]> {
        Ok([self.udp.as_fd().try_clone_to_owned()?, self.tcp.as_fd().try_clone_to_owned()?])
    }

    /// Returns once the server has been closed, and has answered all that it had read.
    pub(crate) async fn serve(&self, resolver: &Arc<Resolver>, is_pod: &IsPod) {
        tokio::join!(self.serve_udp(resolver, is_pod), self.serve_tcp(resolver, is_pod));
    }

    async fn serve_udp(&self, resolver: &Arc<Resolver>, is_pod: &IsPod) {
        let (mut duty, mut work, mut packet) = (self.closer.duty(), Work::new(), vec![0; MAX_DATAGRAM.into()]);
        while let Some(received) = duty.unless_closing(self.udp.recv_from(&mut packet)).await {
            let Ok((length, client)) = received else {
                sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            };
            let exchange = is_pod(client.ip()).then(|| resolver.begin(&packet[..length], Carrier::Udp));
            let Some(exchange) = exchange.flatten() else { continue };
            let place = if exchange.needs_upstream() { work.place_for(client.ip()).await } else { None };
            // A reply that cannot be sent is lost, as any datagram may be.
            if let Some(place) = place {
                let (socket, resolver) = (self.udp.clone(), resolver.clone());
                work.tasks.spawn(async move {
                    let _ = socket.send_to(&resolver.finish(exchange).await, client).await;
                    drop(place);
                });
            } else {
                let _ = self.udp.send_to(&exchange.reply_now(), client).await;
            }
        }
        work.finish().await;
    }

    async fn serve_tcp(&self, resolver: &Arc<Resolver>, is_pod: &IsPod) {
        let (mut duty, mut work) = (self.closer.duty(), Work::new());
        while let Some(accepted) = duty.unless_closing(self.tcp.accept()).await {
            let Ok((connection, client)) = accepted else {
                sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            };
            let place = if is_pod(client.ip()) { work.place_for(client.ip()).await } else { None };
            let Some(place) = place else { continue };
            let (resolver, duty) = (resolver.clone(), self.closer.duty());
            work.tasks.spawn(async move {
                converse(connection, &resolver, duty).await;
                drop(place);
            });
        }
        work.finish().await;
    }
}

/// What is under way for one socket's clients.
struct Work {
    places: Places,
    tasks: JoinSet<()>,
    caught_up_by: Instant,
}

impl Work {
    fn new() -> Self {
        Self { places: Places::default(), tasks: JoinSet::new(), caught_up_by: Instant::now() + CATCHING_UP }
    }

    async fn place_for(&mut self, client: IpAddr) -> Option<Place> {
        while self.tasks.try_join_next().is_some() {}
        loop {
            let place = self.places.take(client);
            if place.is_some() || Instant::now() >= self.caught_up_by {
                return place;
            }
            let _ = timeout_at(self.caught_up_by, self.tasks.join_next()).await.ok().flatten()?;
        }
    }

    async fn finish(mut self) {
        while self.tasks.join_next().await.is_some() {}
    }
}

/// A server that is closing hangs up only between queries, and never before the first: its client would not try again.
async fn converse(mut connection: TcpStream, resolver: &Resolver, mut duty: Duty) {
    let _ = connection.set_nodelay(true);
    while let Ok(Some(())) = timeout(TIME_LIMIT, answer_one(&mut connection, resolver)).await {
        let _ = duty.unless_closing(timeout(TIME_LIMIT, connection.peek(&mut [0]))).await;
        if !rustix::io::ioctl_fionread(&connection).is_ok_and(|waiting| waiting > 0) {
            return;
        }
    }
}

async fn answer_one(connection: &mut TcpStream, resolver: &Resolver) -> Option<()> {
    let exchange = resolver.begin(&stream::read(connection).await.ok()?, Carrier::Tcp)?;
    stream::write(connection, &resolver.finish(exchange).await).await.ok()
}

fn is_bound(socket: &OwnedFd, address: Ipv4Addr, kind: SocketType) -> bool {
    let bound = rustix::net::getsockname(socket).and_then(SocketAddrV4::try_from);
    bound.is_ok_and(|bound| *bound.ip() == address) && sockopt::socket_type(socket) == Ok(kind)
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

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn only_at_the_start_does_a_query_wait_for_a_place() {
    let (mut work, client) = (Work::new(), IpAddr::from([10, 0, 0, 1]));
    let mut held = Vec::from_iter(std::iter::from_fn(|| work.places.take(client)));
    for (freed_after, is_served) in [(CATCHING_UP / 2, true), (CATCHING_UP, false)] {
        let place = held.pop();
        work.tasks.spawn(async move {
            sleep(freed_after).await;
            drop(place);
        });
        let place = work.place_for(client).await;
        assert_eq!(place.is_some(), is_served);
        held.extend(place);
    }
}
