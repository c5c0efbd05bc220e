//! A whole node between an API in memory and a runtime that only pretends, in virtual time.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod api;
mod away;
#[allow(dead_code, reason = "the node's own tests use the rest")]
#[path = "../../../node/tests/node/fake_runtime.rs"]
mod fake_runtime;
mod relisting;
mod restarting;
mod rig;
