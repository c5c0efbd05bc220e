//! The API's own certificates. They are only in memory, and are renewed by the handshake that finds them old.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use minke_tls::server_config;
use rustls::client::{ResolvesClientCert, Resumption};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ServerConfig, SignatureScheme};

use crate::Error;
use crate::authority::Authority;
use crate::identity::{Identity, Profile};

pub(crate) fn server(authority: &Arc<Authority>, profile: Profile, now: u64) -> Result<Arc<ServerConfig>, Error> {
    let identity = Renewing::new(authority, profile, now)?;
    Ok(Arc::new(server_config(minke_tls::provider(), rustls::DEFAULT_VERSIONS, identity, true)?))
}

pub(crate) fn client(authority: &Arc<Authority>, profile: Profile, now: u64) -> Result<Arc<ClientConfig>, Error> {
    let mut config = minke_tls::trusting_client()?.with_client_cert_resolver(Renewing::new(authority, profile, now)?);
    config.alpn_protocols = vec![b"http/1.1".into()];
    // A resumed session would go on with the certificate that it began with.
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

struct Renewing {
    authority: Arc<Authority>,
    profile: Profile,
    identity: Mutex<Identity>,
}

impl Renewing {
    fn new(authority: &Arc<Authority>, profile: Profile, now: u64) -> Result<Arc<Self>, Error> {
        let identity = Mutex::new(profile.issue(authority, now)?);
        Ok(Arc::new(Self { authority: authority.clone(), profile, identity }))
    }

    fn current(&self) -> Arc<CertifiedKey> {
        let (mut identity, now) = (self.identity.lock().unwrap_or_else(PoisonError::into_inner), crate::now());
        if !identity.is_fresh(now) {
            match self.profile.issue(&self.authority, now) {
                Ok(new) => *identity = new,
                Err(error) => tracing::warn!("{error}; the old one stays in use"),
            }
        }
        Arc::new(identity.certified.clone())
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.profile.name)
    }
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }
}

impl ResolvesClientCert for Renewing {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }

    fn has_certs(&self) -> bool {
        true
    }
}
