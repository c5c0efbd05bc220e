//! Tests of the API server, over HTTPS.
#![cfg(test)]

mod abuse;
mod custom;
mod differential;
mod pages;
mod proxies;
mod races;
mod rig;
mod watches;
