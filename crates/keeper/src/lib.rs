//! Starts and watches one pod's processes.
//!
//! Each process has one role, and one file:
//!
//! ```text
//! runtime ── spawner ── keeper (one per pod) ─┬─ reaper      PID 1 of a shared process namespace
//!                                             ├─ launcher    builds one container's surroundings, then exits
//!                                             ├─ init        drops its privileges and becomes the program
//!                                             └─ supervisor  in place of those two, has an OCI runtime do their work
//! ```
//!
//! A pod with `users` of its own also takes a few `errand`s. A `holder`, beside the keepers, keeps a daemon's sockets
//! open while the daemon restarts.
//!
//! All of them are forks of the spawner, so all are single-threaded and share its pages. The runtime holds a
//! [`Spawner`] and speaks the [`protocol`] over [`Channel`]s.
//!
//! | Module | Also has |
//! |---|---|
//! | `client`, `channel` | the runtime's side, and whole messages with their descriptors |
//! | `config`, `rootfs`, `cgroup` | a container's configuration, its filesystem and its cgroup |
//! | `child` | a process that is known by its pidfd |
//! | `record` | a keeper's last word on a container, for a runtime that was away |
//! | `sys` | the system calls that have no safe wrapper, and the allocator: so all of minke's `unsafe` |

mod cgroup;
mod channel;
mod child;
mod client;
mod config;
mod errand;
mod holder;
mod init;
mod keeper;
mod launcher;
pub mod protocol;
mod reaper;
mod record;
mod rootfs;
mod spawner;
mod supervisor;
#[allow(unsafe_code)]
mod sys;
mod users;

pub use cgroup::limits;
pub use channel::{Channel, Received};
pub use client::{Spawner, connect, find};
pub use config::{encode_config, read_config};
pub use holder::Holder;
pub use record::last_report;
pub use spawner::take_over_if_spawner;
pub use sys::heap::{Heap, release_free_memory, share_one_heap};
pub use sys::{forgo_backtraces_of_errors, take_variable, unshare};
