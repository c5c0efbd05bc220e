//! A server's handshake, and what it asks of a client's certificate.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{NoServerSessionStorage, ResolvesServerCert};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme, SupportedProtocolVersion,
};

use crate::Version1;

/// For HTTP/2 and HTTP/1.1.
pub fn server_config(
    provider: CryptoProvider,
    versions: &[&'static SupportedProtocolVersion],
    identity: Arc<dyn ResolvesServerCert>,
    asks_for_certificates: bool,
) -> Result<ServerConfig, rustls::Error> {
    let verifier =
        KeyHolder { is_wanted: asks_for_certificates, algorithms: provider.signature_verification_algorithms };
    let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(versions)?
        .with_client_cert_verifier(Arc::new(verifier))
        .with_cert_resolver(identity);
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    // Stored sessions would keep strangers' certificates in memory, and Kubernetes' clients resume none.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}

/// Checks only that a client holds the key of its certificate. Whether that is to be trusted is decided for each
/// request, so that the client gets an answer, and so that an expiry or a new CA also affects open connections.
#[derive(Debug)]
struct KeyHolder {
    is_wanted: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict = Result<HandshakeSignatureValid, rustls::Error>;

impl KeyHolder {
    /// `None` leaves the certificate to rustls.
    fn judge_unusual(&self, message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Option<Verdict> {
        let Some(certificate) = Version1::parse(leaf) else {
            // One that neither parser reads need prove nothing, as it will be refused as a credential.
            return webpki::EndEntityCert::try_from(leaf).is_err().then(|| Ok(HandshakeSignatureValid::assertion()));
        };
        let mut schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        Some(match schemes.any(|(_, algorithms)| certificate.has_signed(algorithms, message, signed.signature())) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        })
    }
}

impl ClientCertVerifier for KeyHolder {
    fn offer_client_auth(&self) -> bool {
        self.is_wanted
    }

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Verdict {
        self.judge_unusual(message, leaf, signed)
            .unwrap_or_else(|| crypto::verify_tls12_signature(message, leaf, signed, &self.algorithms))
    }

    fn verify_tls13_signature(&self, message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Verdict {
        self.judge_unusual(message, leaf, signed)
            .unwrap_or_else(|| crypto::verify_tls13_signature(message, leaf, signed, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
