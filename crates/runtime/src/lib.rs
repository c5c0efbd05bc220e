//! The built-in container runtime.
//!
//! A `sandbox` is a keeper, an address and a few files. A `container` is an `oci` configuration, which that keeper
//! launches over the layers of one of the `images`, in one of the `cgroups`. `service` offers all this as the CRI trait.
//!
//! `streams` connects clients to processes and ports, a `handler` is another OCI runtime that a sandbox may choose, and
//! `resume` takes over from an earlier process by each `record` that it left.
//!
//! | Module | Also has |
//! |---|---|
//! | `shared` | what every sandbox and container has access to |
//! | `network` | a sandbox's addresses, from minke itself or from CNI plugins |
//! | `exec`, `pipe` | a command in a container, and the runtime's end of its streams |
//! | `selinux`, `stats` | labels, and what containers use |
//! | `unsupported` | the requests that are refused |
//!
//! ```text
//! <state>/<sandbox>/              record.json, hostname, resolv.conf, shm/, handler/, the keeper's socket and userns
//! <state>/<sandbox>/<container>/  record.json, config.json, the keeper's last report, a handler's rootfs/ and image-N/
//! <data>/<container>/             what the container writes: scratch/, volumes/
//! ```

mod cgroups;
mod container;
mod error;
mod exec;
mod handler;
mod images;
mod keeper;
mod network;
mod oci;
mod pipe;
mod record;
mod resume;
mod sandbox;
mod selinux;
mod service;
mod shared;
mod stats;
mod streams;
mod unsupported;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use cgroups::{DriverChoice, hold_scope, put_in_scope};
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
    pub cgroup_driver: DriverChoice,
    pub store: Store,
    pub network: PodNetwork,
    /// For logs whose reader punches a hole in what it has read: a container's output is held back while more than
    /// this is left.
    pub max_unread_log_bytes: Option<u64>,
    /// Whether pods may use [`HOST_IMAGE`].
    pub host_image: bool,
    pub watch_pull: WatchPull,
    /// For each RuntimeClass handler, the program of an OCI runtime: a path, or a name to look for in `PATH`.
    pub handlers: BTreeMap<String, PathBuf>,
}
