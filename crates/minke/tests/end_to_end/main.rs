//! The `minke` program as its users meet it: real containers, each test on a throwaway machine of its own.

#![allow(clippy::panic, clippy::unwrap_used, reason = "the harness fails a test by panicking")]

mod applications;
mod behaviour;
mod command_line;
mod confinement;
mod doctor;
mod harness;
mod kubelet;
mod runtime_daemon;
mod up;
