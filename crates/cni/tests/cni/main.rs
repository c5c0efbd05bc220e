//! Real and scripted plugins, on a throwaway machine.

#![allow(clippy::unwrap_used, reason = "the fixtures are test code too")]

mod configuration;
mod fixture;
mod formats;
mod protocol;
mod real_plugins;
