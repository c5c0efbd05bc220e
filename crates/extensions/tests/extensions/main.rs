//! Custom resources, and webhooks against servers on loopback. The API's differential test has the definitions' rules.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers fail it")]

mod admission;
mod conversion;
mod mock;
mod reaching;
mod resources;
mod rules;
mod world;
