//! Which certificates to trust for a registry, and which to show it.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::hosts_file;
use crate::{Error, Result};

pub(super) const DOCKER_CERTIFICATES: &str = "/etc/docker/certs.d";
const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs";

pub(super) fn configuration(registry: &str, authorities: &[PathBuf]) -> Result<ClientConfig> {
    let (mut trusted, mut identity) = (system_certificates(), None);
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
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and needs only a C compiler")]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = Verifier { roots, trusted, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::Registry(format!("cannot set up TLS: {error}")))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    match identity {
        Some((chain, key, path)) => builder.with_client_auth_cert(chain, key).map_err(|error| unusable(&path, error)),
        None => Ok(builder.with_no_client_auth()),
    }
}

/// There may be none, which is no obstacle to plain HTTP or to a private CA.
fn system_certificates() -> Vec<CertificateDer<'static>> {
    let mut found = rustls_native_certs::load_native_certs();
    for error in found.errors {
        tracing::debug!("reading the system's certificates: {error}");
    }
    // As in OpenSSL and Go, naming a file does not turn the usual directory off.
    if env::var_os("SSL_CERT_FILE").is_some() && env::var_os("SSL_CERT_DIR").is_none() {
        found.certs.extend(rustls_native_certs::load_certs_from_paths(None, Some(SYSTEM_CERTIFICATES.as_ref())).certs);
    }
    found.certs
}

fn private_files(registry: &str) -> Vec<PathBuf> {
    let containerd = hosts_file::directories(registry).into_iter();
    let directories = containerd.chain([Path::new(DOCKER_CERTIFICATES).join(registry)]);
    directories.flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path()).collect()
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => Err(unusable(path, "it holds no PEM certificate")),
        result => result.map_err(|error| unusable(path, error)),
    }
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Registry(format!("cannot use {}: {cause}", path.display()))
}

/// The usual checks, except that a server may present a trusted certificate itself, even one that is marked as a CA.
/// That is what `openssl req -x509` makes, and what most guides to a private registry lead to.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all) {
            Err(rustls::Error::InvalidCertificate(error)) if is_about_issuer(&error) => {
                if !self.trusted.contains(leaf) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
            }
            result => result?,
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// These come up only once the certificate's dates have passed their check.
fn is_about_issuer(error: &CertificateError) -> bool {
    match error {
        CertificateError::Other(other) => matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)),
        error => *error == CertificateError::UnknownIssuer,
    }
}
