//! Where pods get their network: from minke itself (`own`), or from CNI plugins (`cni`).

mod bandwidth;
mod cni;
mod own;
mod ranges;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::os::fd::{BorrowedFd, OwnedFd};

use anyhow::Result;
use minke_cri::{PodIp, PodSandboxConfig, PodSandboxNetworkStatus, PortMapping, RuntimeCondition};
use minke_network::DEFAULT_RANGE;
use serde::{Deserialize, Serialize};

pub use self::cni::CniNetwork;
use self::cni::Plugins;
use self::own::Own;
pub use self::own::OwnNetwork;
use self::ranges::Ranges;
use crate::error::invalid;

/// Making one changes nothing on the machine.
pub struct PodNetwork {
    provider: Provider,
    ranges: Ranges,
}

enum Provider {
    Own(Own),
    Cni(Plugins),
}

/// A sandbox's place on the network. It means the same to a later process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attachment {
    sandbox: String,
    /// The primary one first.
    addresses: Vec<IpAddr>,
    /// Under CNI there is none: that crate keeps records of its own, which outlive a boot.
    link: Option<minke_network::Attachment>,
}

impl Attachment {
    pub(crate) fn status(&self) -> PodSandboxNetworkStatus {
        let mut addresses = self.addresses.iter().map(IpAddr::to_string);
        let ip = addresses.next().unwrap_or_default();
        PodSandboxNetworkStatus { ip, additional_ips: addresses.map(|ip| PodIp { ip }).collect() }
    }
}

impl PodNetwork {
    /// minke's own network, which the caller has given a range and will shut down.
    pub fn borrowed(network: minke_network::Network) -> Self {
        Self { provider: Provider::Own(Own::borrowed(network)), ranges: Ranges::default() }
    }

    /// minke's own network, for pods that outlive this process.
    pub fn own(config: OwnNetwork) -> Self {
        let ranges = Ranges::remembered_in(&config.data_directory);
        Self { provider: Provider::Own(Own::new(config, &ranges.get())), ranges }
    }

    pub fn cni(config: CniNetwork) -> Self {
        Self { ranges: Ranges::remembered_in(&config.data_directory), provider: Provider::Cni(Plugins::new(config)) }
    }

    pub(crate) async fn condition(&self) -> RuntimeCondition {
        let readiness = match &self.provider {
            Provider::Own(own) => own.readiness(&self.ranges.get()),
            Provider::Cni(plugins) => plugins.readiness().await,
        };
        let (status, reason, message) = match readiness {
            Ok(()) => (true, String::new(), String::new()),
            Err(error) => (false, "NetworkPluginNotReady".to_owned(), format!("{error:#}")),
        };
        RuntimeCondition { r#type: RuntimeCondition::NETWORK_READY.to_owned(), status, reason, message }
    }

    /// Takes the node's ranges, separated by commas. No range changes nothing, and running pods keep their addresses.
    pub(crate) fn set_pod_cidr(&self, text: &str) -> Result<()> {
        self.ranges.update(text, |ranges| match &self.provider {
            Provider::Own(own) => own.follow(ranges),
            Provider::Cni(_) => {}
        })
    }

    /// After a failure nothing is left for the caller to undo.
    pub(crate) async fn attach(
        &self,
        id: &str,
        config: &PodSandboxConfig,
        netns: BorrowedFd<'_>,
    ) -> Result<Attachment> {
        let ranges = self.ranges.get();
        let (addresses, link) = match &self.provider {
            Provider::Own(own) => {
                // A node does not ask while the network is not ready, but someone with crictl and no node may.
                if own.readiness(&ranges).is_err() {
                    tracing::warn!("no podCIDR is known, so sandbox {id} gets an address of {DEFAULT_RANGE}");
                }
                let link = own.attach(id, config, netns).await?;
                (vec![link.address().into()], Some(link))
            }
            Provider::Cni(plugins) => (plugins.attach(id, config, netns, &ranges).await?, None),
        };
        Ok(Attachment { sandbox: id.to_owned(), addresses, link })
    }

    /// Succeeds for what is already detached. After a failure it is worth another try.
    pub(crate) async fn detach(&self, attachment: &Attachment) -> Result<()> {
        match (&self.provider, &attachment.link) {
            (Provider::Own(own), Some(link)) => own.detach(&attachment.sandbox, link).await,
            (Provider::Cni(plugins), None) => plugins.detach(&attachment.sandbox).await,
            _ => Ok(()),
        }
    }

    /// Takes over an earlier process's sandboxes that still run, each with its network namespace, and frees whatever
    /// else that process left. It comes before the first `attach`.
    pub(crate) async fn adopt(&self, running: Vec<(Attachment, OwnedFd)>) -> Result<()> {
        let is_own = matches!(self.provider, Provider::Own(_));
        for (Attachment { sandbox, .. }, _) in running.iter().filter(|(it, _)| it.link.is_some() != is_own) {
            tracing::warn!("sandbox {sandbox} is on another kind of network, which this runtime will not clean up");
        }
        match &self.provider {
            Provider::Own(own) => own.adopt(running).await,
            Provider::Cni(plugins) => plugins.adopt(running.iter().map(|(it, _)| it.sandbox.as_str())),
        }
    }
}

fn published(config: &PodSandboxConfig) -> impl Iterator<Item = &PortMapping> {
    config.port_mappings.iter().filter(|mapping| mapping.host_port != 0)
}

fn port(number: i32) -> Result<u16> {
    u16::try_from(number).map_err(|_| invalid(format!("{number} is not a port")))
}
