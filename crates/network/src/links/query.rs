//! Asks the kernel about links.

use netlink_packet_route::link::{LinkAttribute, LinkExtentMask, LinkHeader, LinkMessage};
use rustix::io::Errno;

use super::{PREFIX, RTM_GETLINK};
use crate::netlink::{Attributes, Batch, Socket};

const IFLA_ADDRESS: u16 = 1;
const IFLA_IFNAME: u16 = 3;
const IFLA_MTU: u16 = 4;
const IFLA_OPERSTATE: u16 = 16;
const IF_OPER_UP: u8 = 6;

pub(crate) struct Link {
    pub(crate) index: u32,
    pub(crate) name: String,
    pub(crate) mtu: u32,
    pub(crate) mac: Option<[u8; 6]>,
    pub(crate) carries_traffic: bool,
}

impl Link {
    pub(crate) fn by_index(socket: &Socket, index: u32) -> Result<Self, Errno> {
        Self::get(socket, message(index, []))
    }

    pub(crate) fn by_name(socket: &Socket, name: &str) -> Result<Self, Errno> {
        Self::get(socket, message(0, [LinkAttribute::IfName(name.to_owned())]))
    }

    pub(crate) fn all(socket: &Socket) -> Result<Vec<Self>, Errno> {
        socket.dump(RTM_GETLINK, &without_statistics(message(0, [])), Self::read)
    }

    pub(crate) fn leads_to_a_pod(&self) -> bool {
        self.name.starts_with(PREFIX)
    }

    fn get(socket: &Socket, request: LinkMessage) -> Result<Self, Errno> {
        socket.query(Batch::of(RTM_GETLINK, 0, &without_statistics(request)), Self::read)?.pop().ok_or(Errno::BADMSG)
    }

    fn read(body: &[u8]) -> Option<Self> {
        let header = LinkHeader::parse(body).ok()?;
        let attributes = Attributes::after(&header, body);
        Some(Self {
            index: header.index,
            name: attributes.text(IFLA_IFNAME)?,
            mtu: attributes.number(IFLA_MTU)?,
            mac: attributes.bytes(IFLA_ADDRESS),
            carries_traffic: attributes.bytes(IFLA_OPERSTATE) == Some([IF_OPER_UP]),
        })
    }
}

/// A request about the link with this index, or, for 0, about the one that the attributes name.
pub(super) fn message(index: u32, attributes: impl IntoIterator<Item = LinkAttribute>) -> LinkMessage {
    let mut message = LinkMessage::default();
    message.header.index = index;
    message.attributes.extend(attributes);
    message
}

fn without_statistics(mut request: LinkMessage) -> LinkMessage {
    request.attributes.push(LinkAttribute::ExtMask(vec![LinkExtentMask::SkipStats]));
    request
}
