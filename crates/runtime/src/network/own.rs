//! minke's own network as a runtime's: its range, and which sandboxes are on it.

use std::collections::HashSet;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Result, bail};
use ipnet::{IpNet, Ipv4Net};
use minke_cri::{PodSandboxConfig, PortMapping, Protocol};
use minke_network::{DEFAULT_RANGE, HostPort, Network};

use super::{Attachment, bandwidth, port, published};
use crate::error::invalid;
use crate::shared::lock;

pub struct OwnNetwork {
    /// The same at each start, and no other instance's.
    pub owner: String,
    /// Used in place of the node's podCIDR.
    pub range: Option<Ipv4Net>,
    /// A directory that all instances share and that a reboot empties.
    pub shared_dir: PathBuf,
    /// For what must outlive a boot.
    pub data_directory: PathBuf,
}

pub(super) struct Own {
    network: Network,
    follows_the_node: bool,
    /// The sandboxes that this process attached or adopted. Any other's link may be of an earlier boot, and then its
    /// index names someone else's.
    attached: Mutex<HashSet<String>>,
}

impl Own {
    pub(super) fn borrowed(network: Network) -> Self {
        Self { network, follows_the_node: false, attached: Mutex::default() }
    }

    pub(super) fn new(OwnNetwork { owner, range, shared_dir, .. }: OwnNetwork, node_ranges: &[IpNet]) -> Self {
        let first_range = range.or(first_ipv4(node_ranges)).unwrap_or(DEFAULT_RANGE);
        let network = Network::new(minke_network::Config { owner, range: first_range, shared_dir });
        Self { network, follows_the_node: range.is_none(), attached: Mutex::default() }
    }

    pub(super) fn readiness(&self, node_ranges: &[IpNet]) -> Result<()> {
        if self.follows_the_node && first_ipv4(node_ranges).is_none() {
            bail!(
                "the node has no IPv4 podCIDR to take pods' addresses from; run kube-controller-manager with \
                 --allocate-node-cidrs, or start minke with --pod-cidr or with --network cni"
            );
        }
        Ok(())
    }

    pub(super) fn follow(&self, node_ranges: &[IpNet]) {
        let chosen = first_ipv4(node_ranges).filter(|_| self.follows_the_node);
        if let Some(range) = chosen {
            self.network.set_range(range);
        }
        let why = if self.follows_the_node { "minke's own network has one IPv4 range" } else { "--pod-cidr is set" };
        let in_use = IpNet::V4(self.network.range());
        for range in node_ranges.iter().filter(|range| !in_use.contains(*range)) {
            tracing::warn!("the node's podCIDR {range} has no effect: {why}");
        }
    }

    pub(super) async fn attach(
        &self,
        id: &str,
        config: &PodSandboxConfig,
        netns: BorrowedFd<'_>,
    ) -> Result<minke_network::Attachment> {
        let ports = published(config).map(host_port).collect::<Result<Vec<_>>>()?;
        for name in bandwidth::ANNOTATIONS.into_iter().filter(|name| config.annotations.contains_key(*name)) {
            let pod = config.metadata.as_ref().map_or(id, |metadata| &metadata.name);
            tracing::warn!("pod {pod}: {name} has no effect, as minke's own network does not shape traffic");
        }
        let link = self.network.attach(netns, &ports).await?;
        lock(&self.attached).insert(id.to_owned());
        Ok(link)
    }

    pub(super) async fn detach(&self, id: &str, link: &minke_network::Attachment) -> Result<()> {
        if lock(&self.attached).remove(id) {
            self.network.detach(link.clone()).await?;
        }
        Ok(())
    }

    pub(super) async fn adopt(&self, running: Vec<(Attachment, OwnedFd)>) -> Result<()> {
        lock(&self.attached).extend(running.iter().map(|(attachment, _)| attachment.sandbox.clone()));
        let links = running.into_iter().filter_map(|(attachment, netns)| Some((attachment.link?, netns)));
        Ok(self.network.adopt(links.collect()).await?)
    }
}

fn first_ipv4(ranges: &[IpNet]) -> Option<Ipv4Net> {
    ranges.iter().find_map(|range| if let IpNet::V4(range) = range { Some(*range) } else { None })
}

fn host_port(mapping: &PortMapping) -> Result<HostPort> {
    let host_ip = match mapping.host_ip.as_str() {
        "" => None,
        text => Some(text.parse().map_err(|_| invalid(format!("the host port's address {text:?} is not IPv4")))?),
    };
    let protocol = match mapping.protocol() {
        Protocol::Tcp => minke_network::Protocol::Tcp,
        Protocol::Udp => minke_network::Protocol::Udp,
        Protocol::Sctp => minke_network::Protocol::Sctp,
    };
    Ok(HostPort { protocol, host_ip, host_port: port(mapping.host_port)?, pod_port: port(mapping.container_port)? })
}
