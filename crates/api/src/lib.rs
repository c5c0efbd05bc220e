//! The Kubernetes API server. It has the rules that all kinds share, and gets the rest from each [`minke_model::Kind`].
//!
//! ```text
//! server ─► front: who, may they, how many at once ─┬─► pages         discovery, health, OpenAPI
//!                                                   ├─► objects       get, list, watch, write, delete ─► store
//!                                                   ├─► subresources  scale, binding, eviction, tokens, reviews
//!                                                   ├─► metrics       what nodes and pods use ─► the node
//!                                                   └─► proxy         logs, exec, and proxies ─► the node, pods
//! ```
//!
//! `request` reads what a client sent, and a `call` is one that is authorized. `reply` shapes what the client gets,
//! `catalog` knows which kinds are served now, and `seeds` are the objects that every cluster has.

mod call;
mod catalog;
mod front;
mod metrics;
mod objects;
mod pages;
mod proxy;
mod reply;
mod request;
mod seeds;
mod server;
mod subresources;

pub use minke_kinds::ServiceRanges;
pub use server::{Api, Config};

type Result<T, E = minke_model::Status> = std::result::Result<T, E>;
