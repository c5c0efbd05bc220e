//! An instance's nftables table, and the forwarding that the table makes safe.

mod conntrack;
mod forwarding;
mod nft;
mod rules;
mod tables;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use self::forwarding::Forwarding;
pub(crate) use self::tables::foreign_forward_drop;
use crate::HostPort;
use crate::error::{Error, Result};
use crate::links::Veth;
use crate::network::lock;
use crate::owner::Owner;

/// Each pod's address and host ports, by the index of its link.
type Published = BTreeMap<u32, (Ipv4Addr, Vec<HostPort>)>;

pub(crate) struct Firewall {
    table: String,
    forwarding: Forwarding,
    home: OnceLock<Ipv4Addr>,
    /// The interfaces that forward only for pods' sake, or why there is no table.
    installed: OnceLock<Result<Vec<u32>>>,
    wanted: Mutex<Published>,
    /// What the kernel has. Held while `nft` runs, so all the changes that queue up meanwhile go in the next run.
    applied: Mutex<Published>,
}

impl Firewall {
    pub(crate) fn new(owner: &Owner, shared_dir: &Path) -> Self {
        Self {
            table: owner.label.clone(),
            forwarding: Forwarding::new(owner, shared_dir),
            home: OnceLock::new(),
            installed: OnceLock::new(),
            wanted: Mutex::default(),
            applied: Mutex::default(),
        }
    }

    /// Only the first call does the work; the others wait for its result.
    pub(crate) fn install(&self) -> Result<&[u32], &Error> {
        let install = || {
            let guarded = self.forwarding.needed()?;
            let inherited = lock(&self.wanted).clone();
            // The guard comes first, so that the machine is never an open router.
            nft::run(&rules::render(&self.table, self.home.get(), &guarded, &inherited))?;
            *lock(&self.applied) = inherited;
            self.forwarding.claim(&guarded)?;
            Ok(guarded)
        };
        self.installed.get_or_init(install).as_deref()
    }

    /// Before `install`: makes it keep other machines from this address.
    pub(crate) fn guard_home(&self, address: Ipv4Addr) {
        self.home.get_or_init(|| address);
    }

    /// Before `install`: makes it keep a port that an earlier process opened, so that the port is never closed.
    pub(crate) fn inherit(&self, veth: Veth, ports: &[HostPort]) {
        if !ports.is_empty() {
            lock(&self.wanted).insert(veth.index, (veth.address, ports.to_vec()));
        }
    }

    pub(crate) fn publish(&self, veth: Veth, ports: &[HostPort]) -> Result<()> {
        lock(&self.wanted).insert(veth.index, (veth.address, ports.to_vec()));
        self.apply(ports)?;
        veth.allow_loopback_clients()
    }

    pub(crate) fn withdraw(&self, veth: Veth) -> Result<()> {
        let withdrawn = lock(&self.wanted).remove(&veth.index);
        withdrawn.map_or(Ok(()), |(_, ports)| self.apply(&ports))
    }

    /// Removes the table and forwarding if this instance has begun to set them up, and keeps it from beginning.
    pub(crate) fn uninstall(&self) -> Result<()> {
        if let Err(Error::ShutDown | Error::NftMissing) = self.installed.get_or_init(|| Err(Error::ShutDown)) {
            return Ok(());
        }
        self.remove()?;
        let ports: Vec<_> = std::mem::take(&mut *lock(&self.wanted)).into_values().flat_map(|pod| pod.1).collect();
        conntrack::forget_udp_flows(&ports);
        Ok(())
    }

    /// Removes whatever there is under the owner's name.
    pub(crate) fn remove(&self) -> Result<()> {
        self.forwarding.release()?;
        tables::delete(&self.table)
    }

    fn apply(&self, changed: &[HostPort]) -> Result<()> {
        let Ok(guarded) = self.install() else { return Ok(()) };
        let mut applied = lock(&self.applied);
        let wanted = lock(&self.wanted).clone();
        if *applied != wanted {
            nft::run(&rules::render(&self.table, self.home.get(), guarded, &wanted))?;
            *applied = wanted;
        }
        drop(applied);
        conntrack::forget_udp_flows(changed);
        Ok(())
    }
}
