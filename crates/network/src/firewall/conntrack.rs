//! Makes the kernel forget UDP flows to a host port that has changed hands.
//!
//! NAT rules see only a flow's first packet, and a UDP flow lasts as long as its client keeps sending. Without this,
//! such a client would never reach a pod that started after it did.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};

use rustix::io::Errno;

use crate::netlink::{Attributes, Batch, NetfilterMessage, Socket};
use crate::{HostPort, Protocol};

const SUBSYSTEM: u16 = 1;
const GET: u16 = SUBSYSTEM << 8 | 1;
const DELETE: u16 = SUBSYSTEM << 8 | 2;

const ORIGINAL_TUPLE: u16 = 1;
const TUPLE_ADDRESSES: u16 = 1;
const TUPLE_TRANSPORT: u16 = 2;
const DESTINATION_ADDRESS: u16 = 2;
const PROTOCOL_NUMBER: u16 = 1;
const DESTINATION_PORT: u16 = 3;
const UDP: u8 = 17;

pub(super) fn forget_udp_flows(ports: &[HostPort]) {
    let ports: Vec<_> = ports.iter().filter(|port| port.protocol == Protocol::Udp).collect();
    if let Some(port) = ports.first()
        && let Err(error) = forget(&ports)
    {
        tracing::warn!(
            "clients already sending to host port {port} may not see its change: connection tracking: {error}"
        );
    }
}

fn forget(ports: &[&HostPort]) -> io::Result<()> {
    let socket = Socket::netfilter()?;
    let all = NetfilterMessage::ipv4();
    let requests = socket.dump(GET, &all, |body| {
        let tuple = Attributes::after(&all, body).nested(ORIGINAL_TUPLE)?;
        let (address, number) = udp_destination(tuple)?;
        let stale =
            ports.iter().any(|port| port.host_port == number && port.only_address().is_none_or(|a| a == address));
        (stale && is_local(address)).then(|| NetfilterMessage::ipv4().with_nested(ORIGINAL_TUPLE, tuple))
    })?;
    for request in requests {
        match socket.run(Batch::of(DELETE, 0, &request)) {
            Err(Errno::NOENT) => {}
            deleted => deleted?,
        }
    }
    Ok(())
}

fn udp_destination(tuple: Attributes) -> Option<(Ipv4Addr, u16)> {
    let transport =
        tuple.nested(TUPLE_TRANSPORT).filter(|transport| transport.bytes(PROTOCOL_NUMBER) == Some([UDP]))?;
    let address = tuple.nested(TUPLE_ADDRESSES)?.address(DESTINATION_ADDRESS)?;
    Some((address, u16::from_be_bytes(transport.bytes(DESTINATION_PORT)?)))
}

fn is_local(address: Ipv4Addr) -> bool {
    UdpSocket::bind((address, 0)).is_ok()
}
