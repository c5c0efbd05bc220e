//! Whom a client's certificate names: its common name is the user's, and its organizations are their groups.

use std::error::Error;

use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, TrustAnchor, UnixTime};
use sha2::{Digest, Sha256};
use webpki::{EndEntityCert, KeyUsage};

use crate::Version1;
use crate::encoding::{contents, members, values};

// Object identifiers, as DER writes them.
const COMMON_NAME: &[u8] = &[85, 4, 3];
const ORGANIZATION: &[u8] = &[85, 4, 10];
/// 1.3.6.1.4.1.57683.2
const KUBERNETES_UID: &[u8] = &[43, 6, 1, 4, 1, 131, 194, 83, 2];

/// The key, among a user's extras, of what tells one of their credentials from another.
pub const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holder {
    pub name: String,
    pub uid: Option<String>,
    pub groups: Vec<String>,
}

impl Holder {
    /// Fails unless the certificate is for a client, valid at `now`, and issued under one of the anchors.
    pub fn verify(
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        anchors: &[TrustAnchor],
        algorithms: &[&'static dyn SignatureVerificationAlgorithm],
        now: UnixTime,
    ) -> Result<Self, Box<dyn Error>> {
        let holder = if let Some(certificate) = Version1::parse(leaf) {
            certificate.verify(anchors, algorithms, now)?;
            holder_of(certificate.subject)
        } else {
            let (certificate, usage) = (EndEntityCert::try_from(leaf)?, KeyUsage::client_auth());
            certificate.verify_for_usage(algorithms, anchors, intermediates, now, usage, None, None)?;
            holder_of(certificate.subject())
        };
        Ok(holder.ok_or("its subject is malformed")?)
    }

    /// Whom a certificate names. It proves nothing.
    pub fn of_certificate(certificate: &CertificateDer) -> Option<Self> {
        holder_of(EndEntityCert::try_from(certificate).ok()?.subject())
    }

    /// Whom a certificate signing request asks to name. It proves nothing.
    pub fn of_request(request: &[u8]) -> Option<Self> {
        holder_of(contents(members(members(request)?.first()?)?.get(1)?)?)
    }
}

pub fn credential_id(certificate: &CertificateDer) -> String {
    format!("X509SHA256={}", hex::encode(Sha256::digest(certificate)))
}

/// A subject is a row of sets of pairs, each of an object identifier and a string.
fn holder_of(subject: &[u8]) -> Option<Holder> {
    let mut holder = Holder::default();
    for set in values(subject)? {
        for pair in members(set)? {
            let [kind, value] = members(pair)?[..] else { return None };
            let text = || String::from_utf8(contents(value)?.into()).ok();
            match contents(kind)? {
                COMMON_NAME => holder.name = text()?,
                ORGANIZATION => holder.groups.push(text()?),
                KUBERNETES_UID => holder.uid = Some(text()?),
                _ => {}
            }
        }
    }
    Some(holder)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
        let contents = parts.concat();
        [&[tag, contents.len() as u8], &contents[..]].concat()
    }

    #[test]
    fn groups_may_share_a_set_or_have_one_each() {
        let pair = |kind, text: &str| value(0x30, &[&value(0x06, &[kind]), &value(0x0c, &[text.as_bytes()])]);
        let subject = [
            value(0x31, &[&pair(ORGANIZATION, "a"), &pair(ORGANIZATION, "b")]),
            value(0x31, &[&pair(ORGANIZATION, "c")]),
            value(0x31, &[&pair(&[85, 4, 11], "unit")]),
            value(0x31, &[&pair(KUBERNETES_UID, "7")]),
            value(0x31, &[&pair(COMMON_NAME, "zoë")]),
        ]
        .concat();
        let groups = ["a", "b", "c"].map(String::from).into();
        assert_eq!(holder_of(&subject), Some(Holder { name: "zoë".into(), uid: Some("7".into()), groups }));
        assert_eq!(holder_of(&subject[..subject.len() - 1]), None);
    }
}
