//! The server's side of the handshake.

mod reloaded;
mod self_signed;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use minke_tls::{KeyHolder, Version1, provider};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, SupportedCipherSuite};
use tokio_rustls::TlsAcceptor;

pub(crate) use self::reloaded::Reloaded;
use crate::{Certificate, Error, Https, TlsVersion};

pub(crate) fn acceptor(node_name: &str, https: &Https) -> Result<TlsAcceptor, Error> {
    let files = match &https.certificate {
        Certificate::Files { certificate, key } => [certificate.clone(), key.clone()],
        Certificate::SelfSigned { directory, addresses } => self_signed::ensure(directory, node_name, addresses)?,
    };
    let identity = Identity(Reloaded::new(files, certified_key)?);

    let mut provider = provider();
    restrict_suites(&mut provider.cipher_suites, &https.cipher_suites);
    let has_old_suite = provider.cipher_suites.iter().any(|suite| suite.tls13().is_none());
    let allows_old = https.min_version == TlsVersion::V1_2 && has_old_suite;
    let versions: &[_] = if allows_old { &[&TLS13, &TLS12] } else { &[&TLS13] };
    let verifier = KeyHolder {
        is_wanted: https.authentication.client_ca.is_some(),
        algorithms: provider.signature_verification_algorithms,
    };
    let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(versions)?
        .with_client_cert_verifier(Arc::new(verifier))
        .with_cert_resolver(Arc::new(identity));
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    // Stored sessions would keep strangers' certificates in memory, and the API server resumes none.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}

fn restrict_suites(suites: &mut Vec<SupportedCipherSuite>, wanted: &[String]) {
    // Go knows some suites without their hash as well.
    let is_named = |suite: &SupportedCipherSuite, name: &str| {
        let name = name.replace("TLS_AES", "TLS13_AES").replace("TLS_CHACHA", "TLS13_CHACHA");
        suite.suite().as_str().is_some_and(|own| own == name || own == name + "_SHA256")
    };
    let unknown = wanted.iter().filter(|name| !suites.iter().any(|suite| is_named(suite, name)));
    let unknown: Vec<_> = unknown.map(String::as_str).collect();
    if !unknown.is_empty() {
        tracing::warn!("tlsCipherSuites: minke has only ECDHE with GCM or ChaCha20, not {}", unknown.join(", "));
    }
    if !wanted.is_empty() {
        suites.retain(|suite| suite.tls13().is_some() || wanted.iter().any(|name| is_named(suite, name)));
    }
}

pub(crate) fn certificates(path: &Path, contents: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_slice_iter(contents).collect::<Result<Vec<_>, _>>() {
        Ok(all) if all.is_empty() => Err(Error::file(path, "it holds no PEM certificate")),
        Ok(all) => Ok(all),
        Err(error) => Err(Error::file(path, pem_fault(error))),
    }
}

/// The error's own words may quote the file, which may hold a key.
fn pem_fault(error: pem::Error) -> &'static str {
    match error {
        pem::Error::NoItemsFound => "it holds no unencrypted PEM private key",
        _ => "its PEM is damaged",
    }
}

fn certified_key([chain_path, key_path]: &[PathBuf; 2], [chain, key]: &[Vec<u8>; 2]) -> Result<CertifiedKey, Error> {
    let chain = certificates(chain_path, chain)?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|error| Error::file(key_path, pem_fault(error)))?;
    let key = provider().key_provider.load_private_key(key);
    let key = key.map_err(|_| Error::file(key_path, "it is not an RSA (2048 to 4096), P-256, P-384 or Ed25519 key"))?;
    let certified = CertifiedKey::new(chain, key);
    match certified.keys_match() {
        Ok(()) => Ok(certified),
        Err(rustls::Error::InconsistentKeys(_)) => {
            Err(Error::file(key_path, format_args!("it is not the key of {}", chain_path.display())))
        }
        Err(_) if certified.cert.first().is_some_and(|leaf| Version1::parse(leaf).is_some()) => Ok(certified),
        Err(error) => Err(Error::file(chain_path, error)),
    }
}

struct Identity(Reloaded<CertifiedKey, 2>);

impl fmt::Debug for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Identity")
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.0.current())
    }
}
