//! An instance's nftables table, the forwarding that the table makes safe, and its way through other firewalls.
//!
//! | Module | Job |
//! |---|---|
//! | `rules`, `program` | the table's text, and `nft` to load it |
//! | `balancer` | Services, which are only elements of the table's sets |
//! | `accepts` | the rules that minke adds to the machine's own firewall |
//! | `watch` | notices when either has been tampered with, and when interfaces come |
//! | `forwarding` | the interfaces' settings |
//! | `tables`, `conntrack` | requests to the kernel |
//! | `inspection` | tells beforehand how all this would fare |

mod accepts;
mod balancer;
mod conntrack;
mod forwarding;
pub mod inspection;
mod program;
mod rules;
mod tables;
mod watch;

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use self::accepts::Accepts;
use self::balancer::Balancer;
use self::forwarding::Forwarding;
use self::rules::{Contents, Table};
use self::watch::{Damage, Watch};
use crate::error::{Error, Result, Step};
use crate::links::{self, Veth};
use crate::network::lock;
use crate::owner::Owner;
use crate::{Frontend, Home, HostPort, Protocol, Routing};

pub(crate) struct Firewall {
    table: String,
    forwarding: Forwarding,
    home: OnceLock<Home>,
    /// An error says why there is no table.
    installed: OnceLock<Result<()>>,
    /// Set if that failed, and a later try has not.
    recovered: OnceLock<()>,
    wanted: Mutex<Contents>,
    /// What the kernel has. Held while `nft` runs, so all the changes that queue up meanwhile go in the next run.
    applied: Mutex<Contents>,
    balancer: Balancer,
    accepts: Mutex<Accepts>,
    watch: Watch,
}

impl Firewall {
    pub(crate) fn new(owner: &Owner, shared_dir: &Path) -> Self {
        Self {
            table: owner.label.clone(),
            forwarding: Forwarding::new(owner, shared_dir),
            home: OnceLock::new(),
            installed: OnceLock::new(),
            recovered: OnceLock::new(),
            wanted: Mutex::default(),
            applied: Mutex::default(),
            balancer: Balancer::new(&owner.label),
            accepts: Mutex::new(Accepts::new(&owner.label)),
            watch: Watch::default(),
        }
    }

    /// Only the first call does the work; the others wait for its result.
    pub(crate) fn install(self: &Arc<Self>) -> Result<(), &Error> {
        let first_try = self.installed.get_or_init(|| self.set_up()).as_ref();
        self.recovered.get().map_or(first_try, Ok).copied()
    }

    /// Tries again after a failure. Pods do not, since a hanging `nft` would hold each of them up.
    fn insist(self: &Arc<Self>) -> Result<()> {
        match self.install() {
            Ok(()) => Ok(()),
            Err(Error::ShutDown) => Err(Error::ShutDown),
            Err(_) => {
                self.set_up().map_err(|error| Error::NoTable(error.to_string()))?;
                self.recovered.get_or_init(|| tracing::info!("the nftables table {} is loaded after all", self.table));
                Ok(())
            }
        }
    }

    fn set_up(self: &Arc<Self>) -> Result<()> {
        thread::scope(|scope| {
            // Under iptables-legacy this runs programs too. Without the thread, the watch does it.
            let _ = thread::Builder::new().spawn_scoped(scope, || lock(&self.accepts).keep());
            self.forward_on(self.forwarding.needed()?)
        })?;
        self.watch.start(self.clone());
        Ok(())
    }

    /// Before `install`.
    pub(crate) fn set_home(&self, home: Home) {
        self.home.get_or_init(|| home);
    }

    pub(crate) fn admit(&self, protocol: Protocol, address: SocketAddrV4) {
        lock(&self.accepts).admit(protocol, address);
    }

    /// Before `install`: makes it keep a port that an earlier process opened, so that the port is never closed.
    pub(crate) fn inherit(&self, veth: Veth, ports: &[HostPort]) {
        if !ports.is_empty() {
            lock(&self.wanted).host_ports.insert(veth.index, (veth.address, ports.to_vec()));
        }
    }

    pub(crate) fn publish(self: &Arc<Self>, veth: Veth, ports: &[HostPort]) -> Result<()> {
        lock(&self.wanted).host_ports.insert(veth.index, (veth.address, ports.to_vec()));
        self.apply(ports)?;
        links::allow_loopback_clients(veth.address)
    }

    pub(crate) fn withdraw(self: &Arc<Self>, veth: Veth) -> Result<()> {
        let withdrawn = lock(&self.wanted).host_ports.remove(&veth.index);
        withdrawn.map_or(Ok(()), |(_, ports)| self.apply(&ports))
    }

    /// Returns whether there are flows for [`forget_stale_flows`](Self::forget_stale_flows).
    pub(crate) fn route(self: &Arc<Self>, changes: BTreeMap<Frontend, Option<Routing>>) -> Result<bool> {
        let installed = self.insist();
        let timeouts = changes.values().flatten().filter_map(|routing| routing.affinity);
        lock(&self.wanted).affinities.extend(timeouts);
        self.balancer.route(changes, || {
            installed?;
            let needs_chains = !lock(&self.wanted).affinities.is_empty();
            if needs_chains { self.load(false) } else { Ok(()) }
        })
    }

    pub(crate) fn forget_stale_flows(&self) {
        self.balancer.forget_stale_flows();
    }

    pub(crate) fn stop_restoring(&self) {
        self.watch.stop();
    }

    /// Removes what this instance has begun to set up, and keeps it from beginning.
    pub(crate) fn uninstall(&self) -> Result<()> {
        if let Err(Error::ShutDown) = self.installed.get_or_init(|| Err(Error::ShutDown)) {
            return Ok(());
        }
        self.watch.stop();
        self.remove()?;
        conntrack::forget_host_ports(&std::mem::take(&mut *lock(&self.wanted)).all_host_ports());
        Ok(())
    }

    /// Removes whatever there is under the owner's name.
    pub(crate) fn remove(&self) -> Result<()> {
        self.forwarding.release()?;
        let accepts = lock(&self.accepts).remove();
        tables::delete(&self.table).and(accepts)
    }

    fn apply(self: &Arc<Self>, changed: &[HostPort]) -> Result<()> {
        if self.install().is_ok() {
            self.load(false)?;
            conntrack::forget_host_ports(changed);
        }
        Ok(())
    }

    fn forward_on(&self, interfaces: Vec<u32>) -> Result<()> {
        lock(&self.wanted).guarded.clone_from(&interfaces);
        // The guard comes first, so that the machine is never an open router.
        self.load(true)?;
        self.forwarding.claim(&interfaces)
    }

    fn load(&self, even_if_unchanged: bool) -> Result<()> {
        let mut applied = lock(&self.applied);
        let wanted = lock(&self.wanted).clone();
        if even_if_unchanged || *applied != wanted {
            self.render(&wanted).load()?;
            *applied = wanted;
        }
        Ok(())
    }

    fn render(&self, contents: &Contents) -> Table {
        rules::render(&self.table, self.home.get(), contents)
    }

    /// Changes nothing if nothing is amiss, so that its own work, which the watch hears of too, comes to an end.
    fn restore(&self, damage: Damage) -> Result<()> {
        let table = if damage >= Damage::TableTouched { self.restore_table(damage) } else { Ok(()) };
        lock(&self.accepts).keep();
        table?;
        let needed = self.forwarding.needed()?;
        if needed == lock(&self.applied).guarded { Ok(()) } else { self.forward_on(needed) }
    }

    fn restore_table(&self, damage: Damage) -> Result<()> {
        let is_whole = || {
            let applied = lock(&self.applied);
            Ok(tables::count_rules(&self.table).step("list minke's rules")? == self.render(&applied).rule_count())
        };
        let mut reopened = Vec::new();
        if damage == Damage::TableDeleted || !is_whole()? {
            self.load(true)?;
            tracing::info!("restored the nftables table {}, which another program had changed", self.table);
            reopened = lock(&self.wanted).clone().all_host_ports();
        }
        self.balancer.restore()?;
        conntrack::forget_host_ports(&reopened);
        self.forget_stale_flows();
        Ok(())
    }
}
