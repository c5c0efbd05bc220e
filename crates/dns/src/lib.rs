//! The cluster's name server, to Kubernetes' DNS specification 1.1. It is a plain client of the API.
//!
//! | Module | Does |
//! |---|---|
//! | `catalogue` | holds what Services and EndpointSlices say of names and addresses |
//! | `zone` | answers a question from that, with no I/O |
//! | `resolver` | turns a packet into its reply, from the zone or from `upstream` |
//! | `upstream` | passes a query on to the machine's name servers |
//! | `server`, `places`, `stream` | UDP and TCP, within limits that no one pod can use up |
//! | `closing` | stops the server, with no query lost |
//! | `listing` | keeps the Service `kube-dns`, by which pods reach all this |

mod catalogue;
mod closing;
mod listing;
mod places;
mod resolver;
mod server;
mod stream;
mod upstream;
mod zone;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};

use hickory_proto::rr::Name;
use ipnet::Ipv4Net;
use minke_client::{Change, Client, Watch};
use tokio::sync::Notify;

use crate::catalogue::{Catalogue, Entry, Service, Slice};
pub use crate::closing::Closer;
use crate::listing::Listing;
use crate::resolver::Resolver;
use crate::server::Sockets;
pub use crate::server::USUAL_PORT;
use crate::upstream::Upstream;
use crate::zone::Zone;

pub struct Config {
    /// As in `cluster.local`.
    pub domain: String,
    pub pod_range: Ipv4Net,
    pub service_range: Ipv4Net,
    /// Where to listen. The machine need not have that address yet.
    pub home: Ipv4Addr,
    /// An earlier server's [sockets](Server::copy_sockets). Those that are at `home` are used, with what waits in them.
    pub inherited: Vec<OwnedFd>,
    /// Names the servers that are asked of all other domains.
    pub resolv_conf: PathBuf,
    /// Anyone else gets no reply.
    pub is_pod: Box<dyn Fn(IpAddr) -> bool + Send + Sync>,
    pub closer: Closer,
}

/// What pods have as their name server: by custom, the tenth address for Services.
pub fn service_address(service_range: Ipv4Net) -> Ipv4Addr {
    service_range.hosts().take(10).last().unwrap_or(service_range.network())
}

/// Queries wait in its sockets until it runs.
pub struct Server {
    sockets: Sockets,
    resolver: Resolver,
    listing: Listing,
    is_pod: Box<dyn Fn(IpAddr) -> bool + Send + Sync>,
}

impl Server {
    /// It must be called inside a tokio runtime.
    pub fn bind(config: Config) -> io::Result<Self> {
        let domain = zone::name_of(&config.domain).filter(|domain| !Name::is_root(domain));
        let domain = domain.ok_or_else(|| io::Error::other(format!("{:?} cannot be a DNS domain", config.domain)))?;
        let (sockets, address) =
            (Sockets::bind(config.home, config.inherited, config.closer)?, service_address(config.service_range));
        let listing =
            Listing { address, endpoint: config.home, udp_port: sockets.udp_port, tcp_port: sockets.tcp_port };
        let zone = Zone { domain, ranges: [config.pod_range, config.service_range], catalogue: Catalogue::default() };
        let upstream = Upstream::new(config.resolv_conf, SocketAddr::new(address.into(), upstream::PORT));
        Ok(Self { sockets, resolver: Resolver { zone: RwLock::new(zone), upstream }, listing, is_pod: config.is_pod })
    }

    pub fn udp_port(&self) -> u16 {
        self.sockets.udp_port
    }

    pub fn tcp_port(&self) -> u16 {
        self.sockets.tcp_port
    }

    /// For as long as the copies are open, queries wait in them and are not refused.
    pub fn copy_sockets(&self) -> io::Result<[OwnedFd; 2]> {
        self.sockets.copy()
    }

    /// Makes the Service and its EndpointSlice now, for the sake of the first pod. A failure is left to `run`.
    pub async fn announce(&self, client: &Client) {
        let _ = self.listing.write(client).await;
    }

    /// It never returns.
    pub async fn run(self, client: Client) {
        let Self { sockets, resolver, listing, is_pod } = self;
        let (resolver, disturbed) = (Arc::new(resolver), Notify::new());
        let watch = |path: &str| Watch::of_all(client.clone(), path.into());
        let follower = Follower { resolver: &resolver, disturbed: &disturbed };
        let mut services = watch("/api/v1/services").digested(|object| Service::read(&object));
        let mut slices = watch("/apis/discovery.k8s.io/v1/endpointslices").digested(|object| Slice::read(&object));
        // An answer from half a catalogue would be a wrong one, which the client might keep.
        tokio::join!(follower.until_listed(&mut services), follower.until_listed(&mut slices));
        tokio::join!(
            follower.for_ever(&mut services),
            follower.for_ever(&mut slices),
            listing.keep(&client, &disturbed),
            sockets.serve(&resolver, &is_pod),
        );
    }
}

/// Takes the API's changes into the zone.
struct Follower<'a> {
    resolver: &'a Resolver,
    /// Told of each change to the server's own Service.
    disturbed: &'a Notify,
}

impl Follower<'_> {
    async fn until_listed(&self, watch: &mut Watch<impl Entry>) {
        while !self.take(watch.next().await) {}
    }

    async fn for_ever(&self, watch: &mut Watch<impl Entry>) {
        loop {
            self.take(watch.next().await);
        }
    }

    /// Returns whether it was a whole list.
    fn take(&self, change: Change<impl Entry>) -> bool {
        let is_list = matches!(change, Change::Listed(_));
        if is_list || matches!(&change, Change::Put(it) | Change::Deleted(it) if listing::is_own(it.key())) {
            self.disturbed.notify_one();
        }
        self.resolver.zone.write().unwrap_or_else(PoisonError::into_inner).catalogue.take(change);
        is_list
    }
}
