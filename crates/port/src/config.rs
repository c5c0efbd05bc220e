//! Which ports are open, and to whom.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

/// An unspecified address, of either family, means all addresses of both.
#[derive(Clone, Debug)]
pub struct Config {
    pub node_name: String,
    pub https: Option<Https>,
    /// Plain HTTP, for `/healthz` alone.
    pub healthz: Option<SocketAddr>,
    /// Plain HTTP, for pods, statistics and metrics. It asks nobody who they are.
    pub read_only: Option<SocketAddr>,
    /// Whether logs, exec and their kin are served.
    pub debugging_handlers: bool,
    /// The body of `/configz`.
    pub configz: serde_json::Value,
}

#[derive(Clone, Debug)]
pub struct Https {
    pub address: SocketAddr,
    /// Further addresses for the same port, which the machine need not have yet.
    pub also_at: Vec<IpAddr>,
    pub certificate: Certificate,
    pub min_version: TlsVersion,
    /// By their IANA names. They restrict TLS 1.2 only, and none means all.
    pub cipher_suites: Vec<String>,
    pub authentication: Authentication,
    pub authorization: Authorization,
}

#[derive(Clone, Debug)]
pub enum Certificate {
    /// In PEM, and read again when they change. The two may be one file.
    Files { certificate: PathBuf, key: PathBuf },
    /// `kubelet.crt` and `kubelet.key`, which are made for the node's name and these addresses unless they exist.
    SelfSigned { directory: PathBuf, addresses: Vec<IpAddr> },
    /// One file with both, which need not exist yet. Until it does, that certificate and key are used, if any.
    Awaited { file: PathBuf, meanwhile: Option<[PathBuf; 2]> },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlsVersion {
    #[default]
    V1_2,
    V1_3,
}

/// The default lets nobody in.
#[derive(Clone, Debug, Default)]
pub struct Authentication {
    /// The issuers of clients' certificates, in PEM. It is read again when it changes.
    pub client_ca: Option<PathBuf>,
    /// With it, bearer tokens are reviewed, and each answer is kept for so long.
    pub token_ttl: Option<Duration>,
    pub anonymous: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Authorization {
    AlwaysAllow,
    /// Access is reviewed, and each answer is kept for so long.
    Webhook {
        allowed_ttl: Duration,
        denied_ttl: Duration,
    },
}
