//! Takes over from an earlier process of the same owner.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use super::{Attachment, Inner, Network, Pod, lock};
use crate::error::{Error, Result, Step};
use crate::links;
use crate::netlink::Socket;

impl Network {
    /// Takes over the pods that still run, each given with its network namespace, and removes every other link and
    /// rule of this owner's. The pods' traffic is not interrupted. It must come before any other call.
    pub async fn adopt(&self, running: Vec<(Attachment, OwnedFd)>) -> Result<()> {
        self.start(|inner: &Arc<Inner>| inner.adopt(running)).await.ok_or(Error::ShutDown)?.finish().await
    }
}

impl Inner {
    fn adopt(&self, running: Vec<(Attachment, OwnedFd)>) -> Result<()> {
        let host = Socket::route().step("open a netlink socket")?;
        let mut with_ports = Vec::new();
        for (Attachment { veth, ports }, netns) in running {
            if !veth.exists(&host, &self.owner) {
                tracing::warn!(
                    "the pod at {} has lost its link, and has no network until it is made anew",
                    veth.address
                );
                continue;
            }
            // The reservations ended with the earlier process. The rules did not, so the pod keeps its traffic.
            let warn = |error: &Error| tracing::warn!("the pod at {} keeps its port, although: {error}", veth.address);
            let reserved = ports.iter().filter_map(|port| port.reserve().inspect_err(warn).ok()).collect();
            lock(&self.pods).insert(veth.index, Pod { _netns: netns, _reserved_ports: reserved });
            self.firewall.inherit(veth, &ports);
            with_ports.extend((!ports.is_empty()).then_some(veth));
        }
        // A dead pod's rules go before its address is free. A failure is warned of when the next pod is attached.
        if self.firewall.install().is_ok() {
            with_ports.into_iter().try_for_each(|veth| links::allow_loopback_clients(veth.address))?;
        }
        links::remove_owned_by(&self.owner, |index| lock(&self.pods).contains_key(&index))
    }
}
