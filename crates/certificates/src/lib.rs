//! Gets a node's certificates from its cluster, and renews them.
//!
//! | Module | Has |
//! |---|---|
//! | `client` | what the node calls the API with: TLS bootstrap, rotation, and recovery after an expiry |
//! | `serving` | the certificate of the node's port, for the addresses that its Node has |
//! | `request` | one CertificateSigningRequest, from its key to its certificate |
//! | `store` | the kubelet's files in `--cert-dir` |
//! | `held` | a certificate that the node has, and when it is due |
//! | `pace` | the wait after each outcome, and what is logged of it |
//! | `metrics` | how long each has left |
//!
//! The files are all the state that there is. Each turn reads them and does what they call for, so a node that was
//! killed, or that follows the kubelet, goes on in the same way.

mod client;
mod held;
mod metrics;
mod pace;
mod request;
mod serving;
mod store;

pub use client::{ClientCertificate, ClientConfig};
pub use metrics::time_to_live;
pub use request::Role;
pub use serving::{keep_serving_certificate, serving_certificate_file};

/// In seconds since 1970, as certificates count.
fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn date(seconds: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(seconds.try_into().unwrap_or(i64::MAX)).unwrap_or(jiff::Timestamp::MAX)
}
