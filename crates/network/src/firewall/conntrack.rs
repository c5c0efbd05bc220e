//! Makes the kernel forget UDP flows to a port that has changed hands.
//!
//! NAT rules see only a flow's first packet, and a UDP flow lasts as long as its client keeps sending. Without this,
//! such a client would never reach a pod that started after it did, or leave one that has gone.

use std::io;
use std::net::SocketAddrV4;

use rustix::io::Errno;

use crate::netlink::{Attributes, Batch, Fields, NetfilterMessage, Socket};
use crate::{HostPort, Protocol, host};

const SUBSYSTEM: u16 = 1;
const GET: u16 = SUBSYSTEM << 8 | 1;
const DELETE: u16 = SUBSYSTEM << 8 | 2;

const ORIGINAL_TUPLE: u16 = 1;
const REPLY_TUPLE: u16 = 2;
const TUPLE_ADDRESSES: u16 = 1;
const TUPLE_TRANSPORT: u16 = 2;
const PROTOCOL_NUMBER: u16 = 1;
/// The attributes of an end's address and port.
const SOURCE: (u16, u16) = (1, 2);
const DESTINATION: (u16, u16) = (2, 3);

pub(super) fn forget_host_ports(ports: &[HostPort]) {
    let ports: Vec<_> = ports.iter().filter(|port| port.protocol == Protocol::Udp).collect();
    let Some(first) = ports.first() else { return };
    let is_for = |port: &HostPort, asked: SocketAddrV4| {
        port.host_port == asked.port() && port.only_address().is_none_or(|address| address == *asked.ip())
    };
    if let Err(error) = forget(|asked, _| ports.iter().any(|port| is_for(port, asked)) && host::is_local(*asked.ip())) {
        tracing::warn!(
            "clients already sending to host port {first} may not see its change: connection tracking: {error}"
        );
    }
}

/// `is_stale` is given where a flow's client sends to, and where that leads.
pub(super) fn forget(mut is_stale: impl FnMut(SocketAddrV4, SocketAddrV4) -> bool) -> io::Result<()> {
    let socket = Socket::netfilter()?;
    let requests = socket.dump(GET, &NetfilterMessage::ipv4(Fields::default()), |body| {
        let flow = NetfilterMessage::attributes(body);
        let (original, reply) = (flow.nested(ORIGINAL_TUPLE)?, flow.nested(REPLY_TUPLE)?);
        is_stale(udp_end(original, DESTINATION)?, udp_end(reply, SOURCE)?)
            .then(|| NetfilterMessage::ipv4(Fields::default().nested(ORIGINAL_TUPLE, original.into())))
    })?;
    for request in requests {
        match socket.run(Batch::of(DELETE, 0, &request)) {
            Err(Errno::NOENT) => {}
            deleted => deleted?,
        }
    }
    Ok(())
}

fn udp_end(tuple: Attributes, (address, port): (u16, u16)) -> Option<SocketAddrV4> {
    let is_udp = |transport: &Attributes| transport.bytes(PROTOCOL_NUMBER) == Some([Protocol::Udp.number()]);
    let port = u16::from_be_bytes(tuple.nested(TUPLE_TRANSPORT).filter(is_udp)?.bytes(port)?);
    Some(SocketAddrV4::new(tuple.nested(TUPLE_ADDRESSES)?.address(address)?, port))
}
