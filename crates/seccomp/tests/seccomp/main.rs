//! Compiled filters, run in an interpreter and held against a plain model of their profiles.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod default_profile;
mod interpreter;
mod model;
mod profiles;
