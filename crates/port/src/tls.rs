//! The server's side of the handshake.

mod expiry;
mod reloaded;
mod self_signed;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use minke_tls::{Unusable, provider, server_config};
use rustls::SupportedCipherSuite;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};
use tokio_rustls::TlsAcceptor;

use self::expiry::Expiry;
pub(crate) use self::reloaded::Reloaded;
use crate::{Certificate, Error, Https, TlsVersion};

pub(crate) fn acceptor(node_name: &str, https: &Https) -> Result<TlsAcceptor, Error> {
    let identity = Identity::new(node_name, &https.certificate)?;

    let mut provider = provider();
    restrict_suites(&mut provider.cipher_suites, &https.cipher_suites);
    let has_old_suite = provider.cipher_suites.iter().any(|suite| suite.tls13().is_none());
    let allows_old = https.min_version == TlsVersion::V1_2 && has_old_suite;
    let versions: &[_] = if allows_old { &[&TLS13, &TLS12] } else { &[&TLS13] };
    let config = server_config(provider, versions, Arc::new(identity), https.authentication.client_ca.is_some())?;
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

fn certified_key([chain_path, key_path]: &[PathBuf; 2], [chain, key]: &[Vec<u8>; 2]) -> Result<CertifiedKey, Error> {
    minke_tls::certified_key(chain, key).map_err(|fault| match fault {
        Unusable::Certificate(cause) => Error::file(chain_path, cause),
        Unusable::Key(cause) => Error::file(key_path, cause),
        Unusable::Mismatch => Error::file(key_path, format_args!("it is not the key of {}", chain_path.display())),
    })
}

/// Without a certificate, handshakes fail.
struct Identity {
    given: Option<Reloaded<CertifiedKey, 2>>,
    /// It is looked for at each handshake until it is there, and is then `issued`.
    awaited: Option<PathBuf>,
    issued: OnceLock<Reloaded<CertifiedKey, 2>>,
    expiry: Expiry,
}

impl Identity {
    fn new(node_name: &str, certificate: &Certificate) -> Result<Self, Error> {
        let (files, awaited) = match certificate.clone() {
            Certificate::Files { certificate, key } => (Some([certificate, key]), None),
            Certificate::SelfSigned { directory, addresses } => {
                (Some(self_signed::ensure(&directory, node_name, &addresses)?), None)
            }
            Certificate::Awaited { file, meanwhile } => (meanwhile, Some(file)),
        };
        let given = files.map(|files| Reloaded::new(files, certified_key)).transpose()?;
        let identity = Self { given, awaited, issued: OnceLock::new(), expiry: Expiry::of(certificate) };
        // So that one that has expired is told of at the start.
        identity.current();
        Ok(identity)
    }

    fn current(&self) -> Option<Arc<CertifiedKey>> {
        let issued = self.issued.get().or_else(|| {
            let file = self.awaited.clone()?;
            let issued = Reloaded::new([file.clone(), file], certified_key).ok()?;
            Some(self.issued.get_or_init(|| issued))
        });
        let current = issued.or(self.given.as_ref())?.current();
        if let Some(warning) = current.cert.first().and_then(|leaf| self.expiry.news_of(leaf)) {
            tracing::warn!("{warning}");
        }
        Some(current)
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Identity")
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.current()
    }
}
