//! Facts about the machine's own network.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use minke_resolv::ResolvConf;
use netlink_packet_route::AddressFamily;
use netlink_packet_route::address::{AddressHeader, AddressMessage, AddressScope};
use netlink_packet_route::route::{RouteAddress, RouteAttribute, RouteHeader, RouteMessage, RouteType};
use rustix::io::Errno;

use crate::error::{Result, Step};
use crate::home;
use crate::links::GATEWAY;
use crate::links::query::Link;
use crate::netlink::{Attributes, Batch, Socket};

const RTM_GETADDR: u16 = 22;
const RTM_GETROUTE: u16 = 26;
const IFA_LOCAL: u16 = 2;
const RTA_DST: u16 = 1;
const RTA_OIF: u16 = 4;
const RTA_PREFSRC: u16 = 7;

/// Stands for the internet when asking for a route. It is reserved for documentation, and nothing is sent to it.
const FAR_AWAY: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 73);
const DEFAULT_MTU: u32 = 1500;
const VETH_MAX_MTU: u32 = 65535;
/// A shorter prefix is a default route, or the half of one that a VPN sets.
const SHORTEST_NETWORK_PREFIX: u8 = 8;

struct Route {
    kind: RouteType,
    is_marked: bool,
    destination: Ipv4Net,
    link: Option<u32>,
    source: Option<Ipv4Addr>,
}

impl Route {
    fn request() -> RouteMessage {
        let mut request = RouteMessage::default();
        request.header.address_family = AddressFamily::Inet;
        request
    }

    fn read(body: &[u8]) -> Option<Self> {
        let header = RouteHeader::parse(body).ok()?;
        let attributes = Attributes::after(&header, body);
        Some(Self {
            kind: header.kind,
            is_marked: header.protocol == home::MARK,
            destination: Ipv4Net::new(attributes.address(RTA_DST)?, header.destination_prefix_length).ok()?,
            link: attributes.number(RTA_OIF),
            source: attributes.address(RTA_PREFSRC),
        })
    }

    /// A look-up, unlike a search for the default route, follows policy routing and costs the same with any pod count.
    fn outward(socket: &Socket) -> Option<Self> {
        Self::to(socket, FAR_AWAY)
    }

    fn to(socket: &Socket, address: Ipv4Addr) -> Option<Self> {
        let mut request = Self::request();
        request.header.destination_prefix_length = 32;
        request.attributes.push(RouteAttribute::Destination(RouteAddress::Inet(address)));
        socket.query(Batch::of(RTM_GETROUTE, 0, &request), Self::read).ok()?.pop()
    }
}

/// The address that the machine uses to reach the internet. With no route there it is the machine's first global
/// address, and with none of those, 127.0.0.1.
pub fn host_address() -> Result<Ipv4Addr> {
    let socket = Socket::route().step("open a netlink socket")?;
    let usable = |address: &Ipv4Addr| *address != GATEWAY && !address.is_loopback();
    if let Some(address) = Route::outward(&socket).and_then(|route| route.source).filter(usable) {
        return Ok(address);
    }
    let mut request = AddressMessage::default();
    request.header.family = AddressFamily::Inet;
    let global = socket.dump(RTM_GETADDR, &request, |body| {
        let header = AddressHeader::parse(body).ok().filter(|header| header.scope == AddressScope::Universe)?;
        Attributes::after(&header, body).address(IFA_LOCAL)
    });
    Ok(global.step("list the machine's addresses")?.into_iter().find(usable).unwrap_or(Ipv4Addr::LOCALHOST))
}

pub(crate) fn uplink_mtu(socket: &Socket) -> u32 {
    let uplink = Route::outward(socket).and_then(|route| Link::by_index(socket, route.link?).ok());
    uplink.map_or(DEFAULT_MTU, |link| link.mtu.min(VETH_MAX_MTU))
}

pub(crate) fn marked_routes(socket: &Socket) -> Result<Vec<(RouteType, Ipv4Net)>, Errno> {
    let read = |body: &[u8]| Route::read(body).filter(|it| it.is_marked).map(|it| (it.kind, it.destination));
    socket.dump(RTM_GETROUTE, &Route::request(), read)
}

/// Whether packets to this address stay on the machine. Binding to it would not tell: `ip_nonlocal_bind` allows any.
pub fn is_local(address: Ipv4Addr) -> bool {
    Socket::route().ok().and_then(|socket| Route::to(&socket, address)).is_some_and(|it| it.kind == RouteType::Local)
}

/// The name servers that pods may be given, and that are on the machine itself.
pub(crate) fn own_name_servers() -> BTreeSet<Ipv4Addr> {
    let files = [minke_resolv::USUAL_FILE, minke_resolv::BEHIND_THE_STUB].map(ResolvConf::read);
    let servers = files.iter().flat_map(|file| &file.servers).filter_map(|server| server.parse::<Ipv4Addr>().ok());
    servers.filter(|server| !server.is_loopback() && is_local(*server)).collect()
}

/// A network that the machine already routes, or an address of its own, that overlaps `range`, with the name of its link.
pub fn clash_with(range: Ipv4Net) -> Option<(Ipv4Net, String)> {
    let socket = Socket::route().ok()?;
    let overlaps = |route: &Route| {
        matches!(route.kind, RouteType::Unicast | RouteType::Local)
            && !route.is_marked
            && route.destination.prefix_len() >= SHORTEST_NETWORK_PREFIX
            && (range.contains(&route.destination) || route.destination.contains(&range))
    };
    let routes = socket.dump(RTM_GETROUTE, &Route::request(), |body| Route::read(body).filter(overlaps)).ok()?;
    routes.into_iter().find_map(|route| {
        let link = Link::by_index(&socket, route.link?).ok()?;
        (!link.leads_to_a_pod()).then_some((route.destination, link.name))
    })
}
