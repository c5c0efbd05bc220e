//! The table's sets, and their elements in the kernel's own form: fields side by side, each padded to four bytes.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::net::{Ipv4Addr, SocketAddrV4};

use crate::{Frontend, Protocol};

/// What a frontend is known by. Each has its own sets, whose keys begin with the frontend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    /// An address, a protocol and a port.
    Address,
    /// A protocol and a port, at every address of the machine.
    Port,
}

impl Scope {
    pub(crate) const ALL: [Self; 2] = [Self::Address, Self::Port];

    pub(super) fn of(frontend: Frontend) -> Self {
        if frontend.address.is_some() { Self::Address } else { Self::Port }
    }

    pub(crate) fn affinity_chain(self, seconds: u32) -> String {
        format!("{self}-remember-{seconds}s")
    }
}

impl Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if *self == Self::Address { "address" } else { "port" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Set {
    /// Every frontend.
    Open(Scope),
    /// The frontends whose clients appear as the machine.
    Hiding(Scope),
    /// The frontends that let in only their `Sources`.
    Restricted(Scope),
    /// A frontend, and a range of clients.
    Sources(Scope),
    /// From a frontend and a number to an endpoint.
    Endpoints(Scope),
    /// From a frontend with affinity, and one of its endpoints, to the chain that remembers a client.
    Sticky(Scope),
    /// From a frontend and a client to an endpoint. The rules fill it.
    Clients(Scope),
    /// Each endpoint's address, twice: a packet from a pod that was sent back to that pod.
    Hairpins,
}

impl Set {
    pub(crate) fn all_of(scope: Scope) -> [Self; 7] {
        [Self::Open, Self::Hiding, Self::Restricted, Self::Sources, Self::Endpoints, Self::Sticky, Self::Clients]
            .map(|set| set(scope))
    }

    /// Those whose elements all come from the plan.
    pub(super) fn planned() -> impl Iterator<Item = Self> {
        let scoped = Scope::ALL.into_iter().flat_map(Self::all_of);
        scoped.filter(|set| !matches!(set, Self::Clients(_))).chain([Self::Hairpins])
    }

    fn parts(self) -> (Option<Scope>, &'static str) {
        match self {
            Self::Open(scope) => (Some(scope), "frontends"),
            Self::Hiding(scope) => (Some(scope), "hiding"),
            Self::Restricted(scope) => (Some(scope), "restricted"),
            Self::Sources(scope) => (Some(scope), "sources"),
            Self::Endpoints(scope) => (Some(scope), "endpoints"),
            Self::Sticky(scope) => (Some(scope), "sticky"),
            Self::Clients(scope) => (Some(scope), "clients"),
            Self::Hairpins => (None, "hairpins"),
        }
    }
}

impl Display for Set {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.parts() {
            (Some(scope), name) => write!(out, "{scope}-{name}"),
            (None, name) => out.write_str(name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Element {
    pub(super) set: Set,
    pub(super) key: Vec<u8>,
    pub(super) value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value {
    None,
    /// The last key of a range.
    Until(Vec<u8>),
    Data(Vec<u8>),
    Jump(String),
}

impl Element {
    pub(super) fn frontend(&self) -> Option<Frontend> {
        let (address, rest) = match self.set.parts().0? {
            Scope::Address => self.key.split_first_chunk::<4>().map(|(address, rest)| (Some(*address), rest))?,
            Scope::Port => (None, &self.key[..]),
        };
        let [number, _, _, _, high, low] = *rest.first_chunk()?;
        let protocol = Protocol::ALL.into_iter().find(|protocol| protocol.number() == number)?;
        Some(Frontend { address: address.map(Ipv4Addr::from), protocol, port: u16::from_be_bytes([high, low]) })
    }

    /// The one that it maps to.
    pub(super) fn endpoint(&self) -> Option<SocketAddrV4> {
        let Value::Data(data) = &self.value else { return None };
        let [a, b, c, d, high, low] = *data.first_chunk()?;
        Some(SocketAddrV4::new([a, b, c, d].into(), u16::from_be_bytes([high, low])))
    }
}

pub(super) fn frontend_bytes(Frontend { address, protocol, port }: Frontend) -> Vec<u8> {
    let [high, low] = port.to_be_bytes();
    address.iter().flat_map(Ipv4Addr::octets).chain([protocol.number(), 0, 0, 0, high, low, 0, 0]).collect()
}

pub(super) fn endpoint_bytes(endpoint: SocketAddrV4) -> Vec<u8> {
    [&endpoint.ip().octets()[..], &endpoint.port().to_be_bytes(), &[0, 0]].concat()
}

/// A key whose value changes is in both lists.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Difference {
    pub(super) removed: Vec<Element>,
    pub(super) added: Vec<Element>,
}

impl Difference {
    pub(super) fn between(old: &BTreeSet<Element>, new: &BTreeSet<Element>) -> Self {
        Self { removed: old.difference(new).cloned().collect(), added: new.difference(old).cloned().collect() }
    }
}
