//! Warns of what on the machine will get in the way of pods' traffic.

use std::sync::Arc;

use super::{Inner, lock};
use crate::{Error, host};

impl Inner {
    /// Runs once for each range, at the latest after its first pod is on its way.
    pub(super) fn warn_of_obstacles(self: &Arc<Self>) {
        if let Err(error) = self.firewall.install() {
            let remedy = match error {
                Error::ProgramMissing(_) => "; install the nftables package",
                Error::Program(..) => {
                    "; check that the nftables package is installed and the kernel has nf_tables and NAT"
                }
                _ => "",
            };
            tracing::warn!("pods cannot reach other machines, and host ports will not work: {error}{remedy}");
        }
        let range = lock(&self.addresses).range();
        if let Some((network, link)) = host::clash_with(range) {
            tracing::warn!(
                "the pod range {range} overlaps this machine's route to {network} on {link}, so a pod may hide a host \
                 there; choose another range"
            );
        }
    }
}
