//! Device plugins: what they offer, and which pod has which device.
//!
//! | Module | Job |
//! |---|---|
//! | `protocol` | the plugins' calls and messages |
//! | `registration` | the socket at which plugins announce themselves |
//! | `plugin` | follows one plugin's list of devices, for as long as it is there |
//! | `inventory` | all devices, and the grants that pods hold |
//! | `allocation` | chooses a pod's devices, and has their plugins ready them |
//! | `checkpoint` | the inventory on disk, as the kubelet keeps it |
//! | `pod_resources` | the socket that tells other programs of the grants |

mod allocation;
mod checkpoint;
mod inventory;
mod plugin;
mod pod_resources;
mod protocol;
mod registration;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use allocation::{Demand, Failure, Want};
use checkpoint::Checkpoint;
use inventory::Inventory;
pub use pod_resources::PodOutline;
pub use protocol::{DeviceNode, Equipment, Mount};
pub use registration::vacate;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

/// Plugins have it built in, whatever the node's root directory is.
pub const PLUGIN_DIRECTORY: &str = "/var/lib/kubelet/device-plugins";

#[derive(Clone, Debug)]
pub struct Config {
    /// Holds the node's socket and the plugins'.
    pub plugin_directory: PathBuf,
    pub checkpoint_directory: PathBuf,
    /// Whether the plugins are left to another node that is serving them already.
    pub yields: bool,
}

/// How many devices of one resource there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub all: usize,
    pub healthy: usize,
}

/// By the resource's name.
pub type Offers = BTreeMap<String, Offer>;

/// What pods may count on, of a resource that a plugin offers or once did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supply {
    /// The plugin is away, and may be back soon.
    Awaited,
    /// Those that are healthy, and those that pods hold all the same.
    Devices(usize),
}

pub struct Devices {
    config: Config,
    inventory: Mutex<Inventory>,
    /// Wakes whoever waits for a plugin or a device.
    changed: Notify,
    offers: watch::Sender<Offers>,
    checkpoint: Checkpoint,
    is_first_start: bool,
    opened: Instant,
    warn: Box<dyn Fn(String) + Send + Sync>,
}

impl Devices {
    /// Takes up the grants of an earlier node. `warn` is told of faults that are no one pod's.
    ///
    /// Call it within a tokio runtime.
    pub fn open(config: Config, warn: impl Fn(String) + Send + Sync + 'static) -> Arc<Self> {
        let checkpoint = Checkpoint::new(&config.checkpoint_directory);
        let inventory = checkpoint.load(&warn);
        let has_served = config.plugin_directory.join(registration::SOCKET).exists();
        let devices = Arc::new(Self {
            is_first_start: !config.yields && !has_served && inventory.resources.is_empty(),
            offers: watch::Sender::new(inventory.offers()),
            inventory: Mutex::new(inventory),
            changed: Notify::new(),
            opened: Instant::now(),
            warn: Box::new(warn),
            config,
            checkpoint,
        });
        plugin::await_all(&devices);
        devices
    }

    /// Whether there is no trace of an earlier node, as on a machine that was made anew under an old name.
    pub fn is_first_start(&self) -> bool {
        self.is_first_start
    }

    pub fn offers(&self) -> watch::Receiver<Offers> {
        self.offers.subscribe()
    }

    /// None if the resource is no plugin's.
    pub fn supply(&self, resource: &str) -> Option<Supply> {
        self.inventory().supply(resource)
    }

    /// Frees the devices of a pod whose containers have stopped for good.
    pub fn release(self: &Arc<Self>, pod: &str) {
        if self.inventory().grants.contains_key(pod) {
            self.change(|inventory| inventory.grants.remove(pod));
            self.save_soon();
        }
    }

    /// The uids of the pods that have devices.
    pub fn holders(&self) -> Vec<String> {
        self.inventory().grants.keys().cloned().collect()
    }

    /// Notes the devices that an earlier node gave to a container, unless the checkpoint has told of them.
    pub fn recover(self: &Arc<Self>, pod: &str, container: &str, ids_by_resource: BTreeMap<String, Vec<String>>) {
        for (resource, ids) in ids_by_resource {
            if self.inventory().grant(pod, container, &resource).is_none() {
                self.change(|inventory| inventory.add_grant(pod, container, &resource, ids).is_recovered = true);
                self.save_soon();
            }
        }
        plugin::await_all(self);
    }

    fn inventory(&self) -> MutexGuard<'_, Inventory> {
        self.inventory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Inventory) -> T) -> T {
        let mut inventory = self.inventory();
        let result = edit(&mut inventory);
        inventory.version += 1;
        let offers = inventory.offers();
        self.offers.send_if_modified(|known| std::mem::replace(known, offers) != *known);
        self.changed.notify_waiters();
        result
    }

    async fn save(self: &Arc<Self>) -> Result<(), String> {
        let this = self.clone();
        let saved = tokio::task::spawn_blocking(move || this.checkpoint.save(|| this.inventory())).await;
        saved.unwrap_or_else(|error| Err(error.to_string()))
    }

    /// For a change whose loss would give no device to two pods.
    fn save_soon(self: &Arc<Self>) {
        let this = self.clone();
        tokio::spawn(async move { this.save().await.inspect_err(|error| tracing::warn!("{error}")) });
    }
}

impl fmt::Debug for Devices {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config.fmt(out)
    }
}

/// The start of what a plugin has said, which may be of any length.
fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(500)]
}
