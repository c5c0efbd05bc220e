//! `Access` on a real store, with objects put straight into it.

#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod authentication;
mod escalation;
mod nodes;
mod reviews;
mod rig;
mod roles;
mod tokens;
