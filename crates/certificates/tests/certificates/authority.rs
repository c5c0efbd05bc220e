//! Signs certificates that begin and end at chosen times.

use std::time::{Duration, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
    PKCS_ECDSA_P256_SHA256, PublicKeyData, SignatureAlgorithm,
};
use rustls::pki_types::CertificateSigningRequestDer;
use rustls::pki_types::pem::PemObject;

/// Its start and its end, in seconds from now.
pub(crate) type Life = [i64; 2];
pub(crate) const FRESH: Life = [-10, 10_000];
pub(crate) const DUE: Life = [-10_000, 500];
pub(crate) const EXPIRED: Life = [-10_000, -10];

pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

struct Point(Vec<u8>);

impl PublicKeyData for Point {
    fn der_bytes(&self) -> &[u8] {
        &self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ECDSA_P256_SHA256
    }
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

    /// A certificate, and then its key.
    pub(crate) fn issue(&self, user: &str, life: Life) -> String {
        let key = KeyPair::generate().unwrap();
        self.sign(&key, user, &["127.0.0.1"], life) + &key.serialize_pem()
    }

    pub(crate) fn grant(&self, request: &[u8], hosts: &[&str], life: Life) -> String {
        let request = CertificateSigningRequestDer::from_pem_slice(request).unwrap();
        let user = minke_tls::Holder::of_request(&request).unwrap();
        assert_eq!(user.groups, ["system:nodes"]);
        // The key is the first bit string of 66 bytes.
        let start = request.windows(4).position(|bytes| bytes == [3, 66, 0, 4]).unwrap() + 3;
        self.sign(&Point(request[start..][..65].into()), &user.name, hosts, life)
    }

    fn sign(&self, key: &impl PublicKeyData, user: &str, hosts: &[&str], life: Life) -> String {
        let mut parameters = CertificateParams::new(Vec::from_iter(hosts.iter().map(|it| it.to_string()))).unwrap();
        parameters.distinguished_name = DistinguishedName::new();
        parameters.distinguished_name.push(DnType::OrganizationName, "system:nodes");
        parameters.distinguished_name.push(DnType::CommonName, user);
        let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
        let time = |offset| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now.saturating_add_signed(offset));
        [parameters.not_before, parameters.not_after] = life.map(time);
        parameters.signed_by(key, &self.0).unwrap().pem()
    }
}
