//! A node's credentials, against an API server that signs what the test tells it to.
#![cfg(test)]

mod api;
mod authority;
mod bootstrap;
mod kubeconfigs;
mod log;
mod rig;
mod rotation;
