//! The node's side of the Kubernetes API.
//!
//! ```text
//! API ─► pods ─────────┐         ┌─► reports: statuses, events ─► API
//! files ─► static_pods ┼─► Node ─┤
//! API ─► objects ──────┘         └─► mirrors ───────────────────► API
//!
//! runtime ─► health ─► membership: the Node object, its status and its lease ◄─► API
//! ```
//!
//! Each of these is a task that waits for news. `member` puts them together, and `api` has what their calls share.
//! A node with no API has only `static_pods` and `health`.
//! One that restarts while its API is away takes `pods` and `objects` from the `checkpoint`.

mod api;
mod checkpoint;
mod config;
mod health;
mod member;
mod membership;
mod mirrors;
mod objects;
mod pods;
mod reports;
mod static_pods;

pub use config::{Config, Offer, Registration, StaticPods};
pub use member::Member;
pub use membership::ARCHITECTURE;
pub use minke_client::{Client, Error, Transport};
