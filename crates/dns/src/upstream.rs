//! The machine's own name servers. They are asked from the machine, so a stub on its loopback will do.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use hickory_proto::op::{Header, MessageType, ResponseCode};
use hickory_proto::serialize::binary::BinDecodable;
use minke_resolv::ResolvConf;
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::{Instant, sleep, timeout};

use crate::resolver::{Carrier, MAX_DATAGRAM};
use crate::stream;

pub(crate) const PORT: u16 = 53;
/// Clients ask again after 5 s, and should have heard by then.
const TIME_LIMIT: Duration = Duration::from_secs(4);
/// After this the next server is asked as well.
const HEAD_START: Duration = Duration::from_millis(500);
/// The file is read again for a query that comes later than this.
const FRESH_FOR: Duration = Duration::from_secs(1);
const MAX_SERVERS: usize = 6;

pub(crate) struct Upstream {
    /// The file, and this server's own address, which a user may have put there to reach Services by name.
    source: Option<(PathBuf, SocketAddr)>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    read: Option<Instant>,
    servers: Vec<SocketAddr>,
    is_failing: bool,
}

impl Upstream {
    pub(crate) fn new(resolv_conf: PathBuf, own: SocketAddr) -> Self {
        Self { source: Some((resolv_conf, own)), known: Mutex::default() }
    }

    #[cfg(test)]
    pub(crate) fn of(servers: &[SocketAddr]) -> Self {
        Self { source: None, known: Mutex::new(Known { servers: servers.into(), ..Known::default() }) }
    }

    /// The first useful reply, or else a server's refusal. None if none replies in time.
    pub(crate) async fn ask(&self, query: &[u8], carrier: Carrier) -> Option<Vec<u8>> {
        let (servers, mut refusal) = (self.servers(), None);
        let race = async {
            let (mut waiting, mut asked) = (servers.iter().copied(), FuturesUnordered::new());
            loop {
                asked.extend(waiting.next().map(|server| ask(server, query, carrier)));
                tokio::select! {
                    outcome = asked.next() => match outcome? {
                        Ok(reply) if !is_refusal(&reply) => return Some(reply),
                        outcome => refusal = outcome.ok().or(refusal.take()),
                    },
                    () = sleep(HEAD_START), if waiting.len() > 0 => {}
                }
            }
        };
        let reply = timeout(TIME_LIMIT, race).await.ok().flatten();
        let (reply, mut known) = (reply.or(refusal), self.known());
        if !std::mem::replace(&mut known.is_failing, reply.is_none()) && reply.is_none() {
            tracing::info!("pods' names outside the cluster cannot be looked up: none of {servers:?} answers");
        }
        reply
    }

    /// Always in the file's order: the first may know names that the others do not.
    fn servers(&self) -> Vec<SocketAddr> {
        let mut known = self.known();
        if let Some((path, own)) = &self.source
            && known.read.is_none_or(|read| read.elapsed() > FRESH_FOR)
        {
            known.servers = named_in(&std::fs::read_to_string(path).unwrap_or_default());
            known.servers.retain(|server| server != own);
            known.read = Some(Instant::now());
        }
        known.servers.clone()
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// As for the C library, a file that names none means this machine.
fn named_in(resolv_conf: &str) -> Vec<SocketAddr> {
    let server = |address: &String| {
        let Some((address, link)) = address.split_once('%') else {
            return Some((address.parse::<IpAddr>().ok()?, PORT).into());
        };
        let index = link.parse().ok().or_else(|| index_of(link))?;
        Some(SocketAddrV6::new(address.parse().ok()?, PORT, 0, index).into())
    };
    let servers: Vec<SocketAddr> =
        ResolvConf::parse(resolv_conf).servers.iter().filter_map(server).take(MAX_SERVERS).collect();
    if servers.is_empty() { vec![(Ipv4Addr::LOCALHOST, PORT).into()] } else { servers }
}

fn index_of(link: &str) -> Option<u32> {
    rustix::net::netdevice::name_to_index(std::os::unix::net::UnixDatagram::unbound().ok()?, link).ok()
}

/// Each query has a socket, and so a random port, of its own.
async fn ask(server: SocketAddr, query: &[u8], carrier: Carrier) -> io::Result<Vec<u8>> {
    if carrier == Carrier::Tcp {
        let mut connection = TcpStream::connect(server).await?;
        stream::write(&mut connection, query).await?;
        let reply = stream::read(&mut connection).await?;
        return if answers(&reply, query) { Ok(reply) } else { Err(io::ErrorKind::InvalidData.into()) };
    }
    let anywhere = if server.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((anywhere, 0)).await?;
    socket.connect(server).await?;
    socket.send(query).await?;
    loop {
        let mut reply = vec![0; usize::from(MAX_DATAGRAM) + 1];
        let length = socket.recv(&mut reply).await?;
        reply.truncate(length);
        if answers(&reply, query) && length <= MAX_DATAGRAM.into() {
            return Ok(reply);
        }
    }
}

fn answers(reply: &[u8], query: &[u8]) -> bool {
    let [reply, query] = [reply, query].map(|packet| Header::from_bytes(packet).ok().map(|header| header.metadata));
    reply.zip(query).is_some_and(|(reply, query)| reply.id == query.id && reply.message_type == MessageType::Response)
}

/// Another server may do better.
fn is_refusal(reply: &[u8]) -> bool {
    use ResponseCode::{NotImp, Refused, ServFail};
    Header::from_bytes(reply).is_ok_and(|header| matches!(header.metadata.response_code, ServFail | NotImp | Refused))
}

#[test]
fn the_servers_are_those_that_the_c_library_would_ask() {
    let servers = |text| Vec::from_iter(named_in(text).iter().map(SocketAddr::to_string)).join(" ");
    let text = "#nameserver 10.0.0.1\nnameserver\t127.0.0.53# stub\nnameserver x\nsearch ::2\nnameserver fe80::1%lo\n";
    assert_eq!(servers(text), "127.0.0.53:53 [fe80::1%1]:53");
    assert_eq!(servers(""), "127.0.0.1:53");
}
