//! The rules that an API server of Kubernetes 1.34 holds a new object to.
//!
//! The node builds paths and writes configuration files from a valid pod's names, so a few rules are stricter than
//! upstream's. Each of those says so.

mod container;
mod data;
mod environment;
mod handlers;
mod metadata;
mod network;
mod pod;
mod resources;
mod rules;
mod scheduling;
mod security;
mod volumes;

pub(crate) use data::{config_map, secret};
pub(crate) use pod::pod;
