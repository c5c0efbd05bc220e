//! A certificate with its key, and when it is renewed.

use std::time::Duration;

use minke_tls::Holder;
use rcgen::{CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use webpki::{EndEntityCert, KeyUsage};

use crate::Error;
use crate::authority::{Authority, new_key};

pub(crate) const DAY: u64 = 24 * 60 * 60;
pub(crate) const YEAR: u64 = 365 * DAY;
/// Early, so that a copy of a kubeconfig has most of its life ahead whenever it is taken.
pub(crate) const RENEW_AFTER: u64 = 30 * DAY;
/// The start of 2026. A clock that says less has not been set yet, and what it dated would expire once it is.
pub(crate) const EARLIEST: u64 = 1_767_225_600;

/// What a certificate says.
pub(crate) struct Profile {
    pub name: String,
    role: Role,
    lifetime: u64,
}

enum Role {
    Client { group: &'static str },
    Server { hosts: Vec<String> },
}

pub(crate) struct Identity {
    pub certificate_pem: String,
    pub key_pem: String,
    pub certified: CertifiedKey,
    /// When it was issued, going by when it expires.
    issued: u64,
}

impl Profile {
    pub(crate) fn client(name: &str, group: &'static str, lifetime: u64) -> Self {
        Self { name: name.into(), role: Role::Client { group }, lifetime }
    }

    pub(crate) fn server(name: &str, mut hosts: Vec<String>) -> Result<Self, Error> {
        hosts.sort();
        hosts.dedup();
        let is_host = |host: &str| ServerName::try_from(host.strip_prefix("*.").unwrap_or(host)).is_ok();
        match hosts.iter().find(|host| !is_host(host)) {
            Some(host) => Err(Error::Host(host.clone())),
            None => Ok(Self { name: name.into(), role: Role::Server { hosts }, lifetime: YEAR }),
        }
    }

    /// It is valid from 1970 on, so that no clock is too far behind for it.
    pub(crate) fn issue(&self, authority: &Authority, now: u64) -> Result<Identity, Error> {
        let mut subject = DistinguishedName::new();
        let (mut parameters, usage) = match &self.role {
            Role::Server { hosts } => (CertificateParams::new(hosts.clone())?, ExtendedKeyUsagePurpose::ServerAuth),
            Role::Client { group } => {
                subject.push(DnType::OrganizationName, *group);
                (CertificateParams::default(), ExtendedKeyUsagePurpose::ClientAuth)
            }
        };
        subject.push(DnType::CommonName, &self.name);
        parameters.distinguished_name = subject;
        parameters.is_ca = IsCa::ExplicitNoCa;
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        parameters.extended_key_usages = vec![usage];
        parameters.use_authority_key_identifier_extension = true;
        parameters.not_before = rcgen::date_time_ymd(1970, 1, 1);
        parameters.not_after = parameters.not_before + Duration::from_secs(now.max(EARLIEST) + self.lifetime);
        let key = new_key()?;
        let certificate = parameters.signed_by(&key, &authority.issuer)?;
        self.read(&(certificate.pem() + &key.serialize_pem())).ok_or(rcgen::Error::CouldNotParseCertificate.into())
    }

    /// The identity in a PEM text, if it is whole, this authority's, unexpired, and says what this profile does.
    pub(crate) fn recognize(&self, pem: &str, authority: &Authority, now: u64) -> Option<Identity> {
        let identity = self.read(pem)?;
        let (leaf, anchors) = (identity.certified.cert.first()?, &authority.anchors);
        let algorithms = minke_tls::provider().signature_verification_algorithms.all;
        let now = UnixTime::since_unix_epoch(Duration::from_secs(now));
        let is_right = match &self.role {
            Role::Client { group } => {
                let holder = Holder::verify(leaf, &[], anchors, algorithms, now).ok()?;
                holder.name == self.name && holder.groups == [*group]
            }
            Role::Server { hosts } => {
                let leaf = EndEntityCert::try_from(leaf).ok()?;
                leaf.verify_for_usage(algorithms, anchors, &[], now, KeyUsage::server_auth(), None, None).ok()?;
                let mut names = hosts.iter().map(|host| ServerName::try_from(host.as_str()));
                names.all(|name| name.is_ok_and(|name| leaf.verify_is_valid_for_subject_name(&name).is_ok()))
            }
        };
        is_right.then_some(identity)
    }

    fn read(&self, pem: &str) -> Option<Identity> {
        let (certificate_pem, key_pem) = (pem_block(pem, "CERTIFICATE")?, pem_block(pem, "PRIVATE KEY")?);
        let certificate = CertificateDer::from_pem_slice(certificate_pem.as_bytes()).ok()?;
        let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes()).ok()?;
        let issued = minke_tls::validity(&certificate)?.end().saturating_sub(self.lifetime);
        let certified = CertifiedKey::from_der(vec![certificate], key, &minke_tls::provider()).ok()?;
        Some(Identity { certificate_pem: certificate_pem.into(), key_pem: key_pem.into(), certified, issued })
    }
}

impl Identity {
    pub(crate) fn due(&self) -> u64 {
        self.issued + RENEW_AFTER
    }

    /// One from the future is not, or it would live for longer than it should.
    pub(crate) fn is_fresh(&self, now: u64) -> bool {
        (self.issued.saturating_sub(DAY)..self.due()).contains(&now.max(EARLIEST))
    }
}

/// The first one with this label.
pub(crate) fn pem_block<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (start, last_line) = (text.find(&format!("-----BEGIN {label}-----"))?, format!("-----END {label}-----\n"));
    text.get(start..text.find(&last_line)? + last_line.len())
}
