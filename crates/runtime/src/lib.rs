//! The built-in container runtime.
//!
//! A `sandbox` is a keeper, an address and a few files. A `container` is an `oci` configuration, which that keeper
//! launches over the layers of one of the `images`. `service` offers all this as the CRI trait.
//!
//! ```text
//! <state>/<sandbox>/              hostname, resolv.conf, shm/, the keeper's socket
//! <state>/<sandbox>/<container>/  config.json
//! <data>/<container>/             what the container writes: scratch/, volumes/
//! ```

mod container;
mod error;
mod exec;
mod images;
mod keeper;
mod network;
mod oci;
mod readiness;
mod sandbox;
mod service;
mod shared;
mod stats;

use std::path::PathBuf;
use std::sync::Arc;

pub use images::{HOST_IMAGE, is_host_image};
use minke_cgroups::Hierarchies;
use minke_images::{Progress, Store};
pub use network::{CniNetwork, OwnNetwork, PodNetwork};
pub use sandbox::remove_state_directory;
pub use service::BuiltinRuntime;

/// Gives whoever should hear about the pull of the named image.
pub type WatchPull = Box<dyn Fn(&str) -> Arc<dyn Progress> + Send + Sync>;

pub struct Config {
    /// For what does not outlive a boot. This runtime's alone, as is the next.
    pub state_directory: PathBuf,
    /// On a filesystem that overlayfs can write to.
    pub data_directory: PathBuf,
    pub cgroups: Hierarchies,
    /// The parent of the containers of a sandbox that names none.
    pub default_cgroup_parent: String,
    pub store: Store,
    pub network: PodNetwork,
    /// For logs whose reader punches a hole in what it has read: a container's output is held back while more than
    /// this is left.
    pub max_unread_log_bytes: Option<u64>,
    /// Whether pods may use [`HOST_IMAGE`].
    pub host_image: bool,
    pub watch_pull: WatchPull,
}
