//! CNI plugins as a runtime's network: what they are told of a sandbox.

use std::net::IpAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use anyhow::Result;
use ipnet::IpNet;
use minke_cni::{Cni, Dns, Pod};
use minke_cri::{PodSandboxConfig, PortMapping, Protocol};

use super::{bandwidth, port, published};
use crate::shared::blocking;

pub struct CniNetwork {
    pub config_directory: PathBuf,
    /// Searched in this order.
    pub plugin_directories: Vec<PathBuf>,
    /// For what must outlive a boot.
    pub data_directory: PathBuf,
}

impl CniNetwork {
    pub const DEFAULT_CONFIG_DIRECTORY: &str = "/etc/cni/net.d";
    /// The second is Debian's.
    pub const DEFAULT_PLUGIN_DIRECTORIES: [&str; 2] = ["/opt/cni/bin", "/usr/lib/cni"];
}

pub(super) struct Plugins(Cni);

impl Plugins {
    pub(super) fn new(CniNetwork { config_directory, plugin_directories, data_directory }: CniNetwork) -> Self {
        Self(Cni::new(minke_cni::Config::new(config_directory, plugin_directories, data_directory.join("cni"))))
    }

    pub(super) async fn readiness(&self) -> Result<()> {
        Ok(self.0.readiness().await?)
    }

    pub(super) async fn attach(
        &self,
        id: &str,
        config: &PodSandboxConfig,
        netns: BorrowedFd<'_>,
        ranges: &[IpNet],
    ) -> Result<Vec<IpAddr>> {
        let metadata = config.metadata.clone().unwrap_or_default();
        let pod = Pod {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            annotations: config.annotations.clone(),
            cgroup: config.linux.as_ref().map(|linux| linux.cgroup_parent.clone()).unwrap_or_default(),
            ports: published(config).map(host_port).collect::<Result<_>>()?,
            bandwidth: bandwidth::read(&config.annotations)?,
            ranges: ranges.iter().map(IpNet::to_string).collect(),
            dns: config.dns_config.clone().map(|it| Dns {
                servers: it.servers,
                searches: it.searches,
                options: it.options,
            }),
        };
        let namespace = netns.try_clone_to_owned()?;
        blocking(move || Ok(minke_network::raise_loopback(namespace.as_fd())?)).await?;
        Ok(self.0.add(id, netns, &pod).await?)
    }

    pub(super) async fn detach(&self, id: &str) -> Result<()> {
        Ok(self.0.delete(id).await?)
    }

    pub(super) fn adopt<'a>(&self, running: impl Iterator<Item = &'a str>) -> Result<()> {
        Ok(self.0.keep_only(&running.collect::<Vec<_>>())?)
    }
}

fn host_port(mapping: &PortMapping) -> Result<minke_cni::HostPort> {
    let protocol = match mapping.protocol() {
        Protocol::Tcp => "tcp",
        Protocol::Udp => "udp",
        Protocol::Sctp => "sctp",
    };
    let (host_port, pod_port) = (port(mapping.host_port)?, port(mapping.container_port)?);
    Ok(minke_cni::HostPort { protocol, host_ip: mapping.host_ip.clone(), host_port, pod_port })
}
