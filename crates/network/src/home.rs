//! An address at which pods reach the machine, whatever becomes of its others.
//!
//! It is a local route and not an address of a link, so nothing takes it for the machine's way out.

use std::net::Ipv4Addr;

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
/// Marks the route as minke's. No routing daemon has this number.
pub(crate) const MARK: RouteProtocol = RouteProtocol::Other(73);

/// Makes this the machine's one such address, or leaves it with none.
pub fn set_home_address(wanted: Option<Ipv4Addr>) -> Result<()> {
    let socket = Socket::route().step("open a netlink socket")?;
    let set = || -> Result<(), Errno> {
        for stale in host::home_addresses(&socket)?.into_iter().filter(|address| Some(*address) != wanted) {
            socket.run(Batch::of(RTM_DELROUTE, 0, &route(stale)))?;
        }
        wanted.map_or(Ok(()), |it| socket.run(Batch::of(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, &route(it))))
    };
    set().step("set the machine's address among its pods")
}

fn route(address: Ipv4Addr) -> RouteMessage {
    let mut message = RouteMessage::default();
    let header = &mut message.header;
    (header.address_family, header.destination_prefix_length) = (AddressFamily::Inet, 32);
    (header.table, header.protocol) = (LOCAL_TABLE, MARK);
    (header.kind, header.scope) = (RouteType::Local, RouteScope::Host);
    message.attributes =
        vec![RouteAttribute::Oif(LOOPBACK_INDEX), RouteAttribute::Destination(RouteAddress::Inet(address))];
    message
}
