//! Throwaway machines, images and registries for tests.
//!
//! ```no_run
//! use minke_testbed::{Image, Layer, Registry, Snapshot, isolated};
//!
//! isolated(|| {
//!     let registry = Registry::start();
//!     let image = Image::busybox().layer(Layer::new().file("hello", "hi\n").mode(0o600));
//!     let reference = registry.push("demo:1", &image);
//!     let before = Snapshot::take();
//!     // ... run something as root ...
//!     before.assert_unchanged();
//! });
//! ```
//!
//! | Module | Has |
//! |---|---|
//! | `isolation`, `netns`, `snapshot` | a throwaway machine, its neighbours, and what a run has left on it |
//! | `images` | small images, and a registry |
//! | `kube`, `upstream` | a client of any API server, and upstream's to compare with |
//! | `systemd`, `logind` | stand-ins for those two |
//! | `samples` | checks of stored formats |
//! | `tools`, `waiting` | the programs that tests need, and time limits |

#![allow(clippy::expect_used, clippy::panic, reason = "only tests use this crate, and a panic is how they fail")]

mod images;
mod isolation;
mod kube;
mod logind;
mod netns;
mod samples;
mod snapshot;
mod systemd;
mod tools;
mod upstream;
mod waiting;

pub use images::{Blob, Compression, Image, Layer, Registry, RegistryOptions};
pub use isolation::{HOSTNAME, HOSTS, RESOLV_CONF, isolated, isolated_program, try_isolated_program};
pub use kube::{Answer, Connection, Kube, TlsStream};
pub use logind::{Bus, Logind, LogindState};
pub use netns::{MACHINE_ADDRESS, Netns, OUTSIDE_ADDRESS};
pub use samples::assert_sample_survives;
pub use snapshot::Snapshot;
pub use systemd::{Mishap, Systemd, SystemdState};
pub use tar::EntryType;
pub use tools::{require_tool, shell};
pub use upstream::Upstream;
pub use waiting::{patience, scaled, wait_until};
