//! The ports on loopback, with real TLS, in front of a node that only pretends.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod access;
mod client;
mod fake_node;
mod fake_runtime;
mod limits;
mod logs;
mod pki;
mod rig;
mod routes;
mod streams;
mod tls;
