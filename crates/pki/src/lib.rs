//! The cluster's authority, and the certificates and kubeconfigs that it issues.
//!
//! Only the `authority` is precious, and only it is synced to disk. All else follows from it, and is made again
//! whenever it is missing, damaged, old or for other names: `identity` issues certificates, and `files` and `handshake`
//! keep them current on disk and in memory.

mod authority;
mod error;
mod files;
mod handshake;
mod identity;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use minke_readiness::wall_clock;
use rustls::pki_types::{TrustAnchor, UnixTime};
use rustls::{ClientConfig, ServerConfig};

use crate::authority::Authority;
pub use crate::authority::TokenKey;
pub use crate::error::Error;
use crate::files::KeptFile;
use crate::identity::{Profile, YEAR};

// Under the data directory.
pub const ADMIN_KUBECONFIG: &str = "admin.conf";
pub const NODE_KUBECONFIG: &str = "node.conf";
pub const CA_CERTIFICATE: &str = "pki/ca.crt";
/// All that a backup needs of this crate's files.
pub const CA_KEY: &str = "pki/ca.key";
const NODE_SERVING: &str = "pki/node-serving.pem";

const MASTERS: &str = "system:masters";
/// How soon a renewal that has failed is tried again, in seconds.
const RETRY_AFTER: u64 = 600;

#[derive(Clone, Debug)]
pub struct Names {
    pub node_name: String,
    /// The names and addresses in the API's serving certificate.
    pub hosts: Vec<String>,
    /// The API's URL, in the kubeconfigs.
    pub server: String,
}

pub struct Pki {
    directory: PathBuf,
    authority: Arc<Authority>,
    files: Mutex<Vec<KeptFile>>,
    server_config: Arc<ServerConfig>,
    node_client_config: Arc<ClientConfig>,
}

impl Pki {
    /// Makes the authority if there is none, and brings the other files up to date.
    pub fn open(data_directory: &Path, names: Names) -> Result<Arc<Self>, Error> {
        Self::open_at(data_directory, names, now())
    }

    fn open_at(directory: &Path, names: Names, now: u64) -> Result<Arc<Self>, Error> {
        let authority = Arc::new(Authority::open(&directory.join(CA_KEY))?);
        let pki = Self {
            directory: directory.into(),
            server_config: handshake::server(&authority, Profile::server("minke", names.hosts)?, now)?,
            node_client_config: handshake::client(&authority, Profile::client("minke-api", MASTERS, YEAR), now)?,
            authority,
            files: Mutex::default(),
        };
        files::write_if_changed(&directory.join(CA_CERTIFICATE), 0o644, pki.ca_pem())?;
        let admin = Profile::client("minke-admin", MASTERS, YEAR);
        // A node reads its kubeconfig once, so the certificate has to outlast the process.
        let node = Profile::client(&format!("system:node:{}", names.node_name), "system:nodes", 10 * YEAR);
        for (name, profile) in [(ADMIN_KUBECONFIG, admin), (NODE_KUBECONFIG, node)] {
            pki.keep(KeptFile { path: directory.join(name), profile, server: Some(names.server.clone()) }, now)?;
        }
        Ok(Arc::new(pki))
    }

    /// The path of one PEM file with a certificate for the node's own port, and its key. It is renewed with the others.
    pub fn node_serving_file(&self, hosts: Vec<String>) -> Result<PathBuf, Error> {
        let path = self.directory.join(NODE_SERVING);
        self.keep(
            KeptFile { path: path.clone(), profile: Profile::server("minke-node", hosts)?, server: None },
            now(),
        )?;
        Ok(path)
    }

    fn keep(&self, file: KeptFile, now: u64) -> Result<(), Error> {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        file.refresh(&self.authority, now)?;
        files.retain(|other| other.path != file.path);
        files.push(file);
        Ok(())
    }

    /// Renews the files as they grow old, also when the clock jumps. It never returns.
    pub async fn keep_fresh(&self) {
        loop {
            wall_clock::until(self.refresh(now())).await;
        }
    }

    /// Returns when to do so again.
    fn refresh(&self, now: u64) -> u64 {
        let files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        let due = files.iter().map(|file| {
            file.refresh(&self.authority, now).unwrap_or_else(|error| {
                tracing::warn!("{error}");
                now
            })
        });
        due.min().unwrap_or(now).max(now + RETRY_AFTER)
    }

    pub fn ca_pem(&self) -> &str {
        &self.authority.pem
    }

    /// What clients' certificates are checked against.
    pub fn anchors(&self) -> &[TrustAnchor<'static>] {
        &self.authority.anchors
    }

    pub fn token_key(&self) -> &TokenKey {
        &self.authority.token_key
    }

    /// For HTTP/2 and HTTP/1.1. It asks for a client's certificate, and leaves the judgement of it to each request.
    pub fn server_config(&self) -> Arc<ServerConfig> {
        self.server_config.clone()
    }

    /// For calling the node's port over HTTP/1.1. It accepts any certificate, since a node may have signed its own.
    pub fn node_client_config(&self) -> Arc<ClientConfig> {
        self.node_client_config.clone()
    }
}

/// In seconds since 1970, as all times here are.
fn now() -> u64 {
    UnixTime::now().as_secs()
}
