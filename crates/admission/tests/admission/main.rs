//! `Admission` on a real store, with objects put straight into it.

#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod limits;
mod objects;
mod pod_security;
mod pods;
mod rig;
