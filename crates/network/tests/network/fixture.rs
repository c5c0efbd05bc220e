//! Instances, pods and traffic between them.

use std::fmt::Debug;
use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::time::Duration;

use minke_network::{Attachment, Config, DEFAULT_RANGE, Frontend, Home, HostPort, Network, Protocol, Result, Routing};
use minke_testbed::{Netns, Snapshot, patience};
use tokio::runtime::Runtime;
use tracing::{Event, Metadata, span};

pub(crate) const ANY: Ipv4Addr = Ipv4Addr::UNSPECIFIED;
pub(crate) const LOCALHOST: Ipv4Addr = Ipv4Addr::LOCALHOST;
pub(crate) const HOME: Ipv4Addr = Ipv4Addr::new(10, 73, 0, 0);
pub(crate) const SERVICE: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 9);

pub(crate) struct Instance {
    pub(crate) network: Network,
    pub(crate) runtime: Runtime,
}

pub(crate) struct Pod {
    pub(crate) netns: Netns,
    pub(crate) address: Ipv4Addr,
    pub(crate) attachment: Attachment,
}

impl Instance {
    pub(crate) fn new(owner: &str) -> Self {
        Self::with_range(owner, &DEFAULT_RANGE.to_string())
    }

    pub(crate) fn with_range(owner: &str, range: &str) -> Self {
        let config =
            Config { owner: owner.into(), range: range.parse().unwrap(), shared_dir: "/run/minke/network".into() };
        Self { network: Network::new(config), runtime: Runtime::new().unwrap() }
    }

    /// With a [`HOME`].
    pub(crate) fn of_a_cluster() -> Self {
        let instance = Self::new("up");
        instance.network.set_home(Home { address: HOME, services: "10.96.0.0/16".parse().unwrap() }).unwrap();
        instance
    }

    pub(crate) fn route(&self, changes: impl IntoIterator<Item = (Frontend, Routing)>) {
        let changes = changes.into_iter().map(|(frontend, routing)| (frontend, Some(routing)));
        self.runtime.block_on(self.network.route(changes.collect())).unwrap();
    }

    pub(crate) fn try_pod(&self, ports: &[HostPort]) -> Result<Pod> {
        let netns = Netns::empty();
        let attachment = self.runtime.block_on(self.network.attach(netns.as_fd(), ports))?;
        Ok(Pod { netns, address: attachment.address(), attachment })
    }

    pub(crate) fn pod(&self, ports: &[HostPort]) -> Pod {
        self.try_pod(ports).unwrap()
    }

    pub(crate) fn refusal(&self, ports: &[HostPort]) -> String {
        self.try_pod(ports).err().unwrap().to_string()
    }

    pub(crate) fn detach(&self, pod: Pod) {
        self.runtime.block_on(self.network.detach(pod.attachment)).unwrap();
    }

    pub(crate) fn shutdown(&self) {
        self.runtime.block_on(self.network.shutdown()).unwrap();
    }
}

/// Leads to the pod's port 80.
pub(crate) fn port(protocol: Protocol, host_ip: Option<Ipv4Addr>, host_port: u16) -> HostPort {
    HostPort { protocol, host_ip, host_port, pod_port: 80 }
}

pub(crate) fn at(address: impl Into<Option<Ipv4Addr>>, protocol: Protocol, port: u16) -> Frontend {
    Frontend { address: address.into(), protocol, port }
}

/// Leads to port 80 of each.
pub(crate) fn to(endpoints: &[Ipv4Addr]) -> Routing {
    Routing { endpoints: endpoints.iter().map(|it| SocketAddrV4::new(*it, 80)).collect(), ..Routing::default() }
}

/// Whether a connection gets no answer of any kind. Any would come within the call that sends.
pub(crate) fn is_dropped(address: Ipv4Addr, port: u16) -> bool {
    let connected = TcpStream::connect_timeout(&(address, port).into(), Duration::from_millis(50));
    connected.is_err_and(|error| error.kind() == std::io::ErrorKind::TimedOut)
}

pub(crate) fn listen() -> TcpListener {
    TcpListener::bind((ANY, 80)).unwrap()
}

pub(crate) fn connect(address: Ipv4Addr, port: u16) -> std::io::Result<TcpStream> {
    TcpStream::connect_timeout(&SocketAddr::from((address, port)), patience())
}

/// Passes a byte to the client, and returns the address that the server sees it at.
pub(crate) fn converse(client: std::io::Result<TcpStream>, server: &TcpListener) -> IpAddr {
    let mut client = client.unwrap();
    let (mut accepted, peer) = server.accept().unwrap();
    accepted.write_all(b"!").unwrap();
    client.read_exact(&mut [0]).unwrap();
    peer.ip()
}

pub(crate) fn udp(address: Ipv4Addr, port: u16) -> UdpSocket {
    let socket = UdpSocket::bind((address, port)).unwrap();
    socket.set_read_timeout(Some(patience())).unwrap();
    socket
}

pub(crate) fn receive(socket: &UdpSocket) -> (String, SocketAddr) {
    let mut buffer = [0; 64];
    let (length, sender) = socket.recv_from(&mut buffer).unwrap();
    (String::from_utf8_lossy(&buffer[..length]).into_owned(), sender)
}

/// Shows that what was sent to `server` so far was dropped: a datagram that `allowed` sends now is the first to come.
pub(crate) fn assert_nothing_arrived(server: &UdpSocket, allowed: &UdpSocket, to: (Ipv4Addr, u16)) {
    allowed.send_to(b"allowed", to).unwrap();
    assert_eq!(receive(server).0, "allowed");
}

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The warnings that `work` gives. Each isolated test is a process of its own, so this can be global.
pub(crate) fn warnings_of(work: impl FnOnce()) -> Vec<String> {
    tracing::subscriber::set_global_default(Recorder).unwrap();
    work();
    WARNINGS.lock().unwrap().clone()
}

struct Recorder;

impl tracing::Subscriber for Recorder {
    fn event(&self, event: &Event) {
        event.record(&mut |_: &tracing::field::Field, text: &dyn Debug| {
            WARNINGS.lock().unwrap().push(format!("{text:?}"))
        });
    }
    fn enabled(&self, metadata: &Metadata) -> bool {
        *metadata.level() <= tracing::Level::WARN
    }
    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// What has changed, besides the mounts that hold the test's own namespaces.
pub(crate) fn machine_changes(before: &Snapshot) -> Vec<String> {
    before.changes().into_iter().filter(|change| !change.contains("/run/netns")).collect()
}
