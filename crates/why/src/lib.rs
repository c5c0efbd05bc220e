//! Both ends of the root-only socket by which `minke why` asks a node about a pod.
//!
//! A node runs the `server`, which makes the `choice` of pod. The command is the `client`. They speak the `protocol`.

mod choice;
mod client;
mod protocol;
mod server;

pub use client::ask;
pub use protocol::{Question, SOCKET, SOCKET_VARIABLE};
pub use server::Server;
