//! The image store through its public interface, with real registries and real overlay mounts.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a panic is how a test fails")]

mod archives;
mod authentication;
mod bad_layers;
mod certificates;
mod disks;
mod fixture;
mod formats;
mod interruptions;
mod layers;
mod mirrors;
mod mock;
mod names;
mod network;
mod pulls;
mod storage;
mod view;
