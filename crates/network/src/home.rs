//! An address at which pods reach the machine, whatever becomes of its others, and the machine's route to Services.
//!
//! The address is a local route and not an address of a link, so nothing takes it for the machine's way out. The route
//! to Services leads to `lo`. So it needs no default route, and what no rule translates never leaves the machine.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use netlink_packet_core::{NLM_F_CREATE, NLM_F_REPLACE};
use netlink_packet_route::AddressFamily;
use netlink_packet_route::route::{RouteAddress, RouteAttribute, RouteMessage, RouteProtocol, RouteScope, RouteType};
use rustix::io::Errno;

use crate::error::{Result, Step};
use crate::host;
use crate::netlink::{Batch, Socket};

const RTM_NEWROUTE: u16 = 24;
const RTM_DELROUTE: u16 = 25;
const LOCAL_TABLE: u8 = 255;
const LOOPBACK_INDEX: u32 = 1;
/// Marks a route as minke's. No routing daemon has this number.
pub(crate) const MARK: RouteProtocol = RouteProtocol::Other(73);

/// A cluster's place on the machine. Only pods and the machine itself may reach these addresses.
#[derive(Clone, Copy, Debug)]
pub struct Home {
    pub address: Ipv4Addr,
    pub services: Ipv4Net,
}

/// Makes this the machine's one home, or leaves it with none.
pub fn set_home(home: Option<Home>) -> Result<()> {
    let socket = Socket::route().step("open a netlink socket")?;
    let wanted = Vec::from_iter(home.into_iter().flat_map(|Home { address, services }| {
        [(RouteType::Local, address.into(), None), (RouteType::Unicast, services.trunc(), Some(address))]
    }));
    let set = || -> Result<(), Errno> {
        for (kind, network) in host::marked_routes(&socket)? {
            if !wanted.iter().any(|it| (it.0, it.1) == (kind, network)) {
                socket.run(Batch::of(RTM_DELROUTE, 0, &route(kind, network, None)))?;
            }
        }
        wanted.iter().try_for_each(|(kind, network, source)| {
            socket.run(Batch::of(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, &route(*kind, *network, *source)))
        })
    };
    set().step("set the machine's routes to its cluster")
}

/// The local table comes before any rule of policy routing, such as a VPN's.
fn route(kind: RouteType, network: Ipv4Net, source: Option<Ipv4Addr>) -> RouteMessage {
    let mut message = RouteMessage::default();
    let header = &mut message.header;
    (header.address_family, header.destination_prefix_length) = (AddressFamily::Inet, network.prefix_len());
    (header.table, header.protocol, header.kind) = (LOCAL_TABLE, MARK, kind);
    header.scope = if kind == RouteType::Local { RouteScope::Host } else { RouteScope::Link };
    message.attributes =
        vec![RouteAttribute::Oif(LOOPBACK_INDEX), RouteAttribute::Destination(RouteAddress::Inet(network.addr()))];
    message.attributes.extend(source.map(|source| RouteAttribute::PrefSource(RouteAddress::Inet(source))));
    message
}
