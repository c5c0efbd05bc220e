//! Which certificates to trust for a registry, and which to show it.

use std::path::{Path, PathBuf};

use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::hosts_file;
use crate::{Error, Result};

pub(super) const DOCKER_CERTIFICATES: &str = "/etc/docker/certs.d";

pub(super) fn configuration(registry: &str, authorities: &[PathBuf]) -> Result<ClientConfig> {
    let (mut trusted, mut identity) = (minke_tls::system_certificates(), None);
    for path in authorities {
        trusted.extend(certificates(path)?);
    }
    for path in private_files(registry) {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("crt") => trusted.extend(certificates(&path)?),
            Some("cert") => {
                let key = path.with_extension("key");
                let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| unusable(&key, error))?;
                identity = Some((certificates(&path)?, key, path));
            }
            _ => {}
        }
    }
    let builder =
        minke_tls::registry_client(trusted).map_err(|error| Error::Registry(format!("cannot set up TLS: {error}")))?;
    match identity {
        Some((chain, key, path)) => builder.with_client_auth_cert(chain, key).map_err(|error| unusable(&path, error)),
        None => Ok(builder.with_no_client_auth()),
    }
}

fn private_files(registry: &str) -> Vec<PathBuf> {
    let containerd = hosts_file::directories(registry).into_iter();
    let directories = containerd.chain([Path::new(DOCKER_CERTIFICATES).join(registry)]);
    directories.flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path()).collect()
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = std::fs::read(path).map_err(|error| unusable(path, error))?;
    minke_tls::certificates(&text).map_err(|cause| unusable(path, cause))
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Registry(format!("cannot use {}: {cause}", path.display()))
}
