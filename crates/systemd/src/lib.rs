//! Cgroups on a machine where systemd is their single writer.
//!
//! systemd sets a cgroup's files back to what it knows of them, at each `daemon-reload` and at other times. So a cgroup
//! is either a *slice* whose limits systemd has been told, or it is inside a *scope* that systemd has delegated.
//!
//! | Module | Job |
//! |---|---|
//! | `driver` | names, makes, limits and removes a node's cgroups, as slices or as plain directories |
//! | `scope` | delegated scopes, for the runtime |
//! | `names` | the kubelet's names for slices |
//! | `properties` | limits, as a unit's properties |
//! | `manager` | systemd's calls, and the wait for its jobs |
//! | `connection`, `incoming` | D-Bus on systemd's private socket |
//!
//! Everything here blocks, as `minke_cgroups` does.

mod connection;
mod driver;
mod error;
mod incoming;
mod manager;
mod names;
mod properties;
mod scope;

pub use connection::is_running;
pub use driver::{Driver, remove};
pub use error::{Error, Result};
pub use names::slice_path;
pub use scope::hold;
