//! Real containers, driven through the CRI trait on a throwaway machine.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test's helper fails")]

mod calls;
mod cdi;
mod client;
mod confinement;
mod handlers;
mod harness;
mod image_volumes;
mod limits;
mod requests;
mod restarts;
mod scopes;
mod security_modules;
mod stats;
mod streams;
mod users;

minke_keeper::take_over_before_main!();
