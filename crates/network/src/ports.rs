//! Host ports, and the sockets that reserve them.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::net::{AddressFamily, Shutdown, SocketAddrUnix, SocketFlags, SocketType, ipproto, socket_with, sockopt};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

impl Protocol {
    pub(crate) const ALL: [Self; 3] = [Self::Tcp, Self::Udp, Self::Sctp];

    pub(crate) fn number(self) -> u8 {
        match self {
            Self::Tcp => 6,
            Self::Udp => 17,
            Self::Sctp => 132,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
            Self::Sctp => "sctp",
        }
    }
}

/// A port of the machine that leads to a port of a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostPort {
    pub protocol: Protocol,
    /// `None` and 0.0.0.0 mean every address of the machine.
    pub host_ip: Option<Ipv4Addr>,
    /// 0 publishes nothing.
    pub host_port: u16,
    pub pod_port: u16,
}

impl HostPort {
    pub(crate) fn only_address(&self) -> Option<Ipv4Addr> {
        self.host_ip.filter(|address| !address.is_unspecified())
    }

    /// Keeps every other pod and program off the port while the socket is open. No traffic reaches the socket.
    pub(crate) fn reserve(self) -> Result<OwnedFd> {
        self.bind().or_else(|errno| match errno {
            Errno::ADDRINUSE => Err(Error::PortInUse(self)),
            Errno::ADDRNOTAVAIL => Err(Error::ForeignAddress(self)),
            _ => Err(errno).step(&format!("open host port {self}")),
        })
    }

    fn bind(self) -> Result<OwnedFd, Errno> {
        let (kind, protocol) = match self.protocol {
            Protocol::Tcp => (SocketType::STREAM, ipproto::TCP),
            Protocol::Udp => (SocketType::DGRAM, ipproto::UDP),
            Protocol::Sctp => (SocketType::STREAM, ipproto::SCTP),
        };
        let socket = match socket_with(AddressFamily::INET, kind, SocketFlags::CLOEXEC, Some(protocol)) {
            Err(Errno::PROTONOSUPPORT | Errno::SOCKTNOSUPPORT) => return self.bind_name(),
            socket => socket?,
        };
        let address = SocketAddrV4::new(self.host_ip.unwrap_or(Ipv4Addr::UNSPECIFIED), self.host_port);
        if self.protocol != Protocol::Tcp {
            return rustix::net::bind(&socket, &address).map(|()| socket);
        }
        // Reuse gets past the TIME_WAIT of a program that has ended, and listening makes the claim exclusive. But a
        // client that comes before the rule does would hang in the backlog, so stop listening; the port stays bound.
        sockopt::set_socket_reuseaddr(&socket, true)?;
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, 0)?;
        sockopt::set_socket_reuseaddr(&socket, false)?;
        rustix::net::shutdown(&socket, Shutdown::Read)?;
        Ok(socket)
    }

    /// A kernel without SCTP sockets can still forward SCTP. Only pods compete for the port then, by a name.
    fn bind_name(self) -> Result<OwnedFd, Errno> {
        let name = format!("minke/{}/{}", self.protocol.name(), self.host_port);
        let socket = socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        rustix::net::bind(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?).map(|()| socket)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(address) = self.only_address() {
            write!(f, "{address}:")?;
        }
        write!(f, "{}/{}", self.host_port, self.protocol.name().to_uppercase())
    }
}
