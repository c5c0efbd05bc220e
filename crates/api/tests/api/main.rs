//! Tests of the API server, over HTTPS.
#![cfg(test)]

mod abuse;
mod differential;
mod proxies;
mod rig;
mod watches;
