//! Where connections come in, and where they are sent on. These types hold no text, so none can reach a rule.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::OwnedFd;

use ipnet::Ipv4Net;

use crate::{HostPort, Protocol, Result};

/// How many endpoints of one frontend get traffic.
pub const MAX_ENDPOINTS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frontend {
    /// `None` is every address of the machine.
    pub address: Option<Ipv4Addr>,
    pub protocol: Protocol,
    pub port: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Routing {
    /// With none, connections are refused.
    pub endpoints: Vec<SocketAddrV4>,
    /// For how many seconds after its last connection a client keeps its endpoint.
    pub affinity: Option<u32>,
    /// Whether clients that are not pods appear as the machine.
    pub hides_clients: bool,
    /// The only clients that are let in, if not all are.
    pub sources: Option<Vec<Ipv4Net>>,
}

impl Frontend {
    /// Keeps every pod and program off the port while the socket is open. No traffic reaches the socket.
    pub fn reserve(self) -> Result<OwnedFd> {
        self.as_host_port().reserve()
    }

    fn as_host_port(self) -> HostPort {
        HostPort { protocol: self.protocol, host_ip: self.address, host_port: self.port, pod_port: 0 }
    }
}

impl fmt::Display for Frontend {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.as_host_port().fmt(out)
    }
}
