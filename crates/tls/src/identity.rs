//! A certificate with its key, read from PEM.

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::{Version1, provider};

/// The part that is at fault, and how. It never quotes the text, which may hold a key.
#[derive(Debug, PartialEq, Eq)]
pub enum Unusable {
    Certificate(&'static str),
    Key(&'static str),
    Mismatch,
}

impl std::fmt::Display for Unusable {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Certificate(cause) | Self::Key(cause) => cause,
            Self::Mismatch => "the key is not the certificate's",
        })
    }
}

/// At least one.
pub fn certificates(text: &[u8]) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    match CertificateDer::pem_slice_iter(text).collect::<Result<Vec<_>, _>>() {
        Ok(all) if all.is_empty() => Err("it holds no PEM certificate"),
        all => all.map_err(pem_fault),
    }
}

/// The two texts may be the same.
pub fn certified_key(chain: &[u8], key: &[u8]) -> Result<CertifiedKey, Unusable> {
    let chain = certificates(chain).map_err(Unusable::Certificate)?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(pem_fault).map_err(Unusable::Key)?;
    let key = provider().key_provider.load_private_key(key);
    let key = key.map_err(|_| Unusable::Key("it is not an RSA (2048 to 4096), P-256, P-384 or Ed25519 key"))?;
    let certified = CertifiedKey::new(chain, key);
    match certified.keys_match() {
        Ok(()) => Ok(certified),
        Err(rustls::Error::InconsistentKeys(_)) => Err(Unusable::Mismatch),
        Err(_) if certified.cert.first().is_some_and(|leaf| Version1::parse(leaf).is_some()) => Ok(certified),
        Err(_) => Err(Unusable::Certificate("its certificate is malformed")),
    }
}

fn pem_fault(error: pem::Error) -> &'static str {
    match error {
        pem::Error::NoItemsFound => "it holds no unencrypted PEM private key",
        _ => "its PEM is damaged",
    }
}
