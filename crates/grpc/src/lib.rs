//! gRPC on a Unix socket, as runtimes and plugins speak it.
//!
//! A protocol is a table of `calls`. The `client` makes them, and the `server` answers them, most simply by a `router`.
//! Both leave gRPC's framing to tonic by way of `wire`.

mod calls;
mod client;
mod router;
mod server;
mod wire;

pub use calls::Call;
pub use client::{Answers, Channel, Connection};
pub use router::Router;
pub use server::{Replies, Service, listen, serve};
pub use tonic::{Code, Status};
pub use wire::describe;
