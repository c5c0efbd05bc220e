//! Where the API listens, and by what names it is known.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Result, anyhow};
use minke_pki::Names;
use minke_serving::Listener;

use super::{Charter, Options};
use crate::machine::host_name;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const USUAL_NAMES: [&str; 6] = [
    "localhost",
    "::1",
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
];

pub(crate) struct Reach<'a> {
    pub options: &'a Options,
    /// Where pods find the API.
    pub endpoint: IpAddr,
    pub node_ip: IpAddr,
    /// The cluster's DNS domain, if it has been given one.
    pub domain: Option<&'a str>,
}

impl Reach<'_> {
    fn addresses(&self) -> Vec<IpAddr> {
        let mut all =
            [&[LOOPBACK, self.endpoint], self.options.node_ip.as_slice(), &self.options.bind_address].concat();
        all.sort();
        all.dedup();
        all
    }

    /// Where it listens. One address that stands for all is enough.
    pub(crate) fn sockets(&self) -> Vec<SocketAddr> {
        let addresses = self.addresses();
        let everywhere = addresses.iter().copied().find(IpAddr::is_unspecified);
        let addresses = everywhere.map_or(addresses, |everywhere| vec![everywhere]);
        addresses.into_iter().map(|ip| SocketAddr::new(ip, self.options.port)).collect()
    }

    /// Clients that come before the API is served wait in the sockets' backlogs.
    pub(crate) fn listen(&self) -> Result<Vec<Listener>> {
        for absent in self.options.absent_addresses() {
            tracing::warn!("{absent} is not an address of this machine, so nothing answers there until it is");
        }
        let listen = |address| {
            Listener::bind_ahead(address).map_err(|error| match error.kind() {
                ErrorKind::AddrInUse => anyhow!(
                    "the API's port is in use at {address}: stop the program that has it, or choose another with --port"
                ),
                _ => anyhow!("the API cannot listen at {address}: {error}"),
            })
        };
        self.sockets().into_iter().map(listen).collect()
    }

    /// It holds whatever becomes of the machine's addresses.
    pub(crate) fn url(&self) -> String {
        format!("https://{LOOPBACK}:{}", self.options.port)
    }

    pub(super) fn names(&self, charter: &Charter) -> Names {
        let of_service = charter.service_range.hosts().next().map(IpAddr::from);
        let addresses = self.addresses().into_iter().chain([self.node_ip]).chain(of_service);
        let mut hosts: Vec<_> = addresses.filter(|it| !it.is_unspecified()).map(|it| it.to_string()).collect();
        hosts.extend(USUAL_NAMES.map(String::from));
        hosts.extend(self.domain.map(|domain| format!("kubernetes.default.svc.{}", domain.trim_end_matches('.'))));
        hosts
            .extend([charter.node_name.clone(), host_name()].into_iter().filter(|it| super::charter::is_node_name(it)));
        hosts.extend(self.options.tls_san.iter().cloned());
        hosts.sort();
        hosts.dedup();
        Names { node_name: charter.node_name.clone(), hosts, server: self.url() }
    }
}
