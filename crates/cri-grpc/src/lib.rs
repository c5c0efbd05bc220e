//! CRI over gRPC on a Unix socket: a `client` that is a [`minke_cri::Runtime`], and a `server` for any such runtime.
//!
//! Both work from one table of `calls`, and `wire` translates their errors.

mod calls;
mod client;
mod server;
mod wire;

pub use client::{Client, socket_path};
pub use server::serve;
