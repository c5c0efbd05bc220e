//! A client that trusts a bundle of certificates as Go does.
//!
//! webpki refuses a server whose certificate is marked as an authority's, as `openssl req -x509` marks every one, and
//! a server whose own certificate is in the bundle without its issuer's. Go accepts both, and charts rely on that.
//! Such a certificate still has to be current, to be for a server, and to have the server's name.

use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::Version1;
use crate::encoding::{contents, members, validity};

// Object identifiers, as DER writes them.
const EXTENDED_KEY_USAGE: &[u8] = &[85, 29, 37];
const ANY_USAGE: &[u8] = &[85, 29, 37, 0];
const SERVER_USAGE: &[u8] = &[43, 6, 1, 5, 5, 7, 3, 1];

pub fn bundle_client(
    certificates: Vec<CertificateDer<'static>>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, rustls::Error> {
    let (provider, mut anchors) = (Arc::new(crate::provider()), RootCertStore::empty());
    anchors.add_parsable_certificates(certificates.iter().cloned());
    let bundle = Bundle { certificates, anchors, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(bundle)))
}

#[derive(Debug)]
struct Bundle {
    certificates: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Bundle {
    /// Whether it is in the bundle itself, or is an authority's that one in the bundle has signed.
    fn vouches_for(&self, leaf: &CertificateDer, refusal: &rustls::Error, now: UnixTime) -> bool {
        let is_authority = matches!(refusal, rustls::Error::InvalidCertificate(CertificateError::Other(cause))
            if matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)));
        let is_signed = |leaf: Version1| leaf.verify(&self.anchors.roots, self.algorithms.all, now).is_ok();
        let is_known = self.certificates.iter().any(|each| each == leaf)
            || is_authority && Version1::parse_without_extensions(leaf).is_some_and(is_signed);
        is_known && validity(leaf).is_some_and(|it| it.contains(&now.as_secs())) && may_serve(leaf) == Some(true)
    }
}

fn may_serve(certificate: &[u8]) -> Option<bool> {
    const EXTENSIONS_TAG: u8 = 0xa3;
    let fields = members(members(certificate)?.first()?)?;
    let extensions = fields.into_iter().find(|field| field.first() == Some(&EXTENSIONS_TAG))?;
    for extension in members(contents(extensions)?)? {
        let parts = members(extension)?;
        if contents(parts.first()?)? == EXTENDED_KEY_USAGE {
            let usages = members(contents(parts.last()?)?)?;
            return Some(usages.into_iter().filter_map(contents).any(|it| it == SERVER_USAGE || it == ANY_USAGE));
        }
    }
    Some(true)
}

type Verdict = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Bundle {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, &self.anchors, intermediates, now, self.algorithms.all)
            .or_else(|refusal| if self.vouches_for(leaf, &refusal, now) { Ok(()) } else { Err(refusal) })?;
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Verdict {
        crypto::verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(&self, message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Verdict {
        crypto::verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
