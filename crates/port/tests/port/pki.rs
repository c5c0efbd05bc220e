//! Certificates for tests.

use base64::prelude::*;
use der::asn1::{AnyRef, BitStringRef};
use der::{Decode, Encode};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, SigningKey,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

/// In PEM.
#[derive(Clone)]
pub(crate) struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub(crate) fn new() -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap())
    }

    pub(crate) fn pem(&self) -> String {
        self.0.pem()
    }

    /// For a client in the group `staff`, unless `adjust` says otherwise.
    pub(crate) fn issue(&self, name: &str, adjust: impl FnOnce(&mut CertificateParams)) -> Identity {
        let mut parameters = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        parameters.distinguished_name = DistinguishedName::new();
        parameters.distinguished_name.push(DnType::OrganizationName, "staff");
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        adjust(&mut parameters);
        let key = KeyPair::generate().unwrap();
        Identity { certificate: parameters.signed_by(&key, &self.0).unwrap().pem(), key: key.serialize_pem() }
    }

    /// The same as `issue`, but of X.509's first version.
    pub(crate) fn issue_old(&self, name: &str, adjust: impl FnOnce(&mut CertificateParams)) -> Identity {
        let identity = self.issue(name, adjust);
        let modern = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
        let members = |value| Vec::<AnyRef>::from_der(value).unwrap();
        let outer = members(&modern);
        let signed_part = outer[0].to_der().unwrap();
        // Without the version in front, and the extensions behind.
        let signed_part = members(&signed_part)[1..7].to_vec().to_der().unwrap();
        let signature = BitStringRef::from_bytes(&self.0.key().sign(&signed_part).unwrap()).unwrap().to_der().unwrap();
        let old = vec![AnyRef::from_der(&signed_part).unwrap(), outer[1], AnyRef::from_der(&signature).unwrap()];
        let old = BASE64_STANDARD.encode(old.to_der().unwrap());
        Identity { certificate: format!("-----BEGIN CERTIFICATE-----\n{old}\n-----END CERTIFICATE-----\n"), ..identity }
    }
}

pub(crate) fn for_server(parameters: &mut CertificateParams) {
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
}
