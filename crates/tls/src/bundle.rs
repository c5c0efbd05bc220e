//! A client that trusts a bundle of certificates.
//!
//! webpki refuses a server whose certificate is marked as an authority's, as `openssl req -x509` marks every one, and
//! a server whose own certificate is in the bundle without its issuer's. Go accepts both, and charts and private
//! registries rely on that. Such a certificate still has to be current, and to have the server's name.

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

type Builder = Result<ConfigBuilder<ClientConfig, WantsClientCert>, rustls::Error>;
/// Has the last word on a certificate that webpki has refused.
type Appeal = fn(&Bundle, &CertificateDer, rustls::Error, UnixTime) -> Result<(), rustls::Error>;

/// It trusts what Go would.
pub fn bundle_client(certificates: Vec<CertificateDer<'static>>) -> Builder {
    client(certificates, Bundle::as_go_does)
}

/// For a bundle that has the public authorities in it too. It excuses only a certificate that is itself in the bundle.
pub fn registry_client(certificates: Vec<CertificateDer<'static>>) -> Builder {
    client(certificates, Bundle::if_listed)
}

fn client(certificates: Vec<CertificateDer<'static>>, appeal: Appeal) -> Builder {
    let (provider, mut anchors) = (Arc::new(crate::provider()), RootCertStore::empty());
    anchors.add_parsable_certificates(certificates.iter().cloned());
    let bundle = Bundle { certificates, anchors, appeal, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(bundle)))
}

#[derive(Debug)]
struct Bundle {
    certificates: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
    appeal: Appeal,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Bundle {
    /// It may be in the bundle itself, or be an authority's that one in the bundle has signed.
    fn as_go_does(&self, leaf: &CertificateDer, refusal: rustls::Error, now: UnixTime) -> Result<(), rustls::Error> {
        let is_signed = |leaf: Version1| leaf.verify(&self.anchors.roots, self.algorithms.all, now).is_ok();
        let is_known = self.has(leaf)
            || is_for_being_an_authority(&refusal) && Version1::parse_without_extensions(leaf).is_some_and(is_signed);
        let is_current = || validity(leaf).is_some_and(|it| it.contains(&now.as_secs()));
        if is_known && is_current() && may_serve(leaf) == Some(true) { Ok(()) } else { Err(refusal) }
    }

    fn if_listed(&self, leaf: &CertificateDer, refusal: rustls::Error, _: UnixTime) -> Result<(), rustls::Error> {
        let unknown = rustls::Error::from(CertificateError::UnknownIssuer);
        // These two come up only once the certificate's dates have passed their check.
        if refusal != unknown && !is_for_being_an_authority(&refusal) {
            return Err(refusal);
        }
        if self.has(leaf) { Ok(()) } else { Err(unknown) }
    }

    fn has(&self, leaf: &CertificateDer) -> bool {
        self.certificates.iter().any(|each| each == leaf)
    }
}

fn is_for_being_an_authority(refusal: &rustls::Error) -> bool {
    matches!(refusal, rustls::Error::InvalidCertificate(CertificateError::Other(cause))
        if matches!(cause.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)))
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
            .or_else(|refusal| (self.appeal)(self, leaf, refusal, now))?;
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
