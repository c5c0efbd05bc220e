//! One instance's pod network: the order in which links, rules and ports come and go.

mod adoption;
mod obstacles;

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use tokio::sync::RwLock;
use tokio::task::spawn_blocking;

use crate::error::{Error, Result, Step};
use crate::firewall::Firewall;
use crate::links::{self, Addresses, Removal, Veth};
use crate::netlink::Socket;
use crate::owner::Owner;
use crate::{Frontend, Home, HostPort, Protocol, Routing, host};

/// Clear of the defaults of Docker, Podman, k3s, kind, kubeadm and the large clouds.
pub const DEFAULT_RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 73, 0, 0), 16);

#[derive(Clone, Debug)]
pub struct Config {
    /// A name that no other live instance on the machine has.
    pub owner: String,
    /// Where pods' addresses come from. Instances may share a range.
    pub range: Ipv4Net,
    /// A directory that all instances share and that a reboot empties, such as `/run/minke/network`.
    pub shared_dir: PathBuf,
}

/// A pod's place on the network. It lasts until [`Network::detach`] or [`Network::shutdown`], even if dropped, and
/// even if the process ends: the next one can [`Network::adopt`] it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    veth: Veth,
    ports: Vec<HostPort>,
}

impl Attachment {
    pub fn address(&self) -> Ipv4Addr {
        self.veth.address
    }
}

/// Clones share one network. Every method is safe to cancel: the work goes on, and `shutdown` waits for it.
#[derive(Clone)]
pub struct Network(Arc<Inner>);

struct Inner {
    owner: Owner,
    shared_dir: PathBuf,
    addresses: Mutex<Arc<Addresses>>,
    firewall: Arc<Firewall>,
    removal: Removal,
    /// By the index of their links.
    pods: Mutex<HashMap<u32, Pod>>,
    /// Whether the network is shut down. Work in progress holds it for reading.
    closed: Arc<RwLock<bool>>,
    prepared: AtomicBool,
    surveyed: AtomicBool,
}

struct Pod {
    /// Keeps the link, and so the address, ours for as long as a rule may lead to it.
    _netns: OwnedFd,
    _reserved_ports: Vec<OwnedFd>,
}

impl Network {
    /// Changes nothing on the machine.
    pub fn new(config: Config) -> Self {
        let owner = Owner::new(&config.owner);
        Self(Arc::new(Inner {
            firewall: Firewall::new(&owner, &config.shared_dir).into(),
            owner,
            shared_dir: config.shared_dir,
            addresses: Mutex::new(Addresses::new(config.range).into()),
            removal: Removal::default(),
            pods: Mutex::default(),
            closed: Arc::default(),
            prepared: AtomicBool::new(false),
            surveyed: AtomicBool::new(false),
        }))
    }

    /// Makes this a cluster's network, which can have Services. It must come before any call but `admit`.
    pub fn set_home(&self, home: Home) -> Result<()> {
        self.0.firewall.set_home(home);
        crate::set_home(Some(home))
    }

    /// Lets pods reach this port of the machine through the machine's own firewall.
    pub fn admit(&self, protocol: Protocol, address: SocketAddrV4) {
        self.0.firewall.admit(protocol, address);
    }

    /// Changes where frontends lead, in one transaction. `None` closes one. The first call also closes those of an
    /// earlier process that it does not name. After a failure the changes are kept, and the next call tries them again.
    pub async fn route(&self, changes: BTreeMap<Frontend, Option<Routing>>) -> Result<()> {
        let route = move |inner: &Arc<Inner>| {
            if inner.firewall.route(changes)? {
                // It reads all of the kernel's connections, which the next change need not wait for.
                let inner = inner.clone();
                spawn_blocking(move || inner.firewall.forget_stale_flows());
            }
            Ok(())
        };
        self.start(route).await.ok_or(Error::ShutDown)?.finish().await
    }

    /// Leaves the rules as they are, and from now on does not restore them if they are removed.
    pub fn stop_restoring(&self) {
        self.0.firewall.stop_restoring();
    }

    pub fn range(&self) -> Ipv4Net {
        lock(&self.0.addresses).range()
    }

    /// Pods that are attached keep their addresses: each has a route of its own, and no rule names the range.
    pub fn set_range(&self, range: Ipv4Net) {
        let mut addresses = lock(&self.0.addresses);
        if addresses.range() != range.trunc() {
            *addresses = Addresses::new(range).into();
            self.0.surveyed.store(false, Ordering::Relaxed);
        }
    }

    /// Starts, on a thread, the one run of `nft` that the first [`attach`](Self::attach) would wait for. It needs no
    /// async runtime. From here on there is something for [`shutdown`](Self::shutdown) to remove.
    pub fn prepare(&self) {
        if !self.0.prepared.swap(true, Ordering::Relaxed) {
            let inner = self.0.clone();
            // Without the thread, `attach` does the work, and it reports any failure in either case.
            let _ = std::thread::Builder::new().spawn(move || inner.firewall.install().is_ok());
        }
    }

    /// Gives a fresh network namespace `lo`, `eth0`, an address and a default route. On return, outbound NAT and the
    /// host ports work, unless a warning has said otherwise. On an error nothing of the pod's is left.
    pub async fn attach(&self, netns: BorrowedFd<'_>, ports: &[HostPort]) -> Result<Attachment> {
        self.prepare();
        let netns = netns.try_clone_to_owned().step("hold the pod's network namespace")?;
        let ports: Vec<_> = ports.iter().copied().filter(|port| port.host_port != 0).collect();
        let attach = move |inner: &Arc<Inner>| inner.attach(netns, &ports).map(|veth| Attachment { veth, ports });
        let attachment = self.start(attach).await.ok_or(Error::ShutDown)?.finish().await?;
        self.start_survey().await;
        Ok(attachment)
    }

    /// Does now what the first pod would bring about: installs the firewall, and warns of what will get in pods' way.
    /// It must come after any [`adopt`](Self::adopt).
    pub async fn survey(&self) {
        self.0.prepared.store(true, Ordering::Relaxed);
        if let Some(Work(survey)) = self.start_survey().await {
            let _ = survey.await;
        }
    }

    async fn start_survey(&self) -> Option<Work<()>> {
        if self.0.surveyed.swap(true, Ordering::Relaxed) { None } else { self.start(Inner::warn_of_obstacles).await }
    }

    /// On return the pod's host ports are free. Its link is deleted in the background, with any others that are due.
    /// That is many times quicker if nothing else holds the namespace by then, or a few milliseconds later.
    pub async fn detach(&self, attachment: Attachment) -> Result<()> {
        let detach = move |inner: &Arc<Inner>| {
            let withdrawn = inner.release(attachment.veth);
            let inner = inner.clone();
            // A link that resists stays queued, and `shutdown` reports it.
            spawn_blocking(move || inner.removal.flush());
            withdrawn
        };
        match self.start(detach).await {
            Some(work) => work.finish().await,
            None => Ok(()),
        }
    }

    /// Removes everything of this instance's, with any pod that is still attached, and waits until it is gone.
    pub async fn shutdown(&self) -> Result<()> {
        *self.0.closed.write().await = true;
        let (for_links, for_rules) = (self.0.clone(), self.0.clone());
        // Both spend their time waiting for the kernel, so they wait together.
        let links = Work(spawn_blocking(move || {
            lock(&for_links.pods).drain().for_each(|(index, _)| for_links.removal.enqueue(index));
            for_links.removal.flush()
        }));
        let rules = Work(spawn_blocking(move || for_rules.firewall.uninstall()));
        let links = links.finish().await;
        rules.finish().await.and(links)
    }

    /// Removes what a dead instance left. The caller must know that it is dead. Until then its host ports still lead
    /// to its pods' addresses, so sweep before attaching a pod that has any.
    pub async fn sweep(&self, owner: &str) -> Result<()> {
        let owner = Owner::new(owner);
        let firewall = Firewall::new(&owner, &self.0.shared_dir);
        Work(spawn_blocking(move || links::remove_owned_by(&owner, |_| false).and_then(|()| firewall.remove())))
            .finish()
            .await
    }

    /// Starts blocking work that `shutdown` will wait for, unless it is too late.
    async fn start<T: Send + 'static>(&self, work: impl FnOnce(&Arc<Inner>) -> T + Send + 'static) -> Option<Work<T>> {
        let (closed, inner) = (self.0.closed.clone().read_owned().await, self.0.clone());
        (!*closed).then(|| {
            Work(spawn_blocking(move || {
                let _in_progress = closed;
                work(&inner)
            }))
        })
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.firewall.stop_restoring();
    }
}

struct Work<T>(tokio::task::JoinHandle<T>);

impl<T> Work<Result<T>> {
    async fn finish(self) -> Result<T> {
        self.0.await.step("finish a change to the pod network")?
    }
}

impl Inner {
    fn attach(&self, netns: OwnedFd, ports: &[HostPort]) -> Result<Veth> {
        let reserved = ports.iter().map(|port| port.reserve()).collect::<Result<_>>()?;
        let host = Socket::route().step("open a netlink socket")?;
        let pod = Socket::route_in(netns.as_fd()).step("enter the pod's network namespace")?;
        let (mtu, addresses) = (host::uplink_mtu(&host), lock(&self.addresses).clone());
        let create = || Veth::create((&host, &pod), netns.as_fd(), &self.owner, &addresses, mtu);
        let veth = match create() {
            // Links that are on their way out still hold addresses.
            Err(Error::RangeFull(_)) => self.removal.flush().and_then(|()| create()),
            created => created,
        }?;
        lock(&self.pods).insert(veth.index, Pod { _netns: netns, _reserved_ports: reserved });

        let connected = veth.configure((&host, &pod), &self.owner).and_then(|()| match self.firewall.install() {
            Ok(_) if !ports.is_empty() => self.firewall.publish(veth, ports),
            _ => Ok(()),
        });
        if connected.is_err()
            && let Err(error) = self.release(veth).and(self.removal.flush())
        {
            tracing::warn!("{error}");
        }
        connected.map(|()| veth)
    }

    /// Closes the pod's host ports, and only then gives up its reservations and queues its link for deletion.
    fn release(&self, veth: Veth) -> Result<()> {
        let withdrawn = self.firewall.withdraw(veth);
        if lock(&self.pods).remove(&veth.index).is_some() {
            self.removal.enqueue(veth.index);
        }
        withdrawn
    }
}

/// No update under these locks can be left half done, so a panic elsewhere is no reason to stop cleaning up.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
