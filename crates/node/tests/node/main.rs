//! A node on a runtime that only pretends to run containers.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod explanations;
mod fake_runtime;
mod handlers;
mod held_up;
mod in_a_cluster;
mod life;
mod never_blocked;
mod rig;
mod runtime_faults;
mod shutdown;
mod sidecars;
mod surroundings;
