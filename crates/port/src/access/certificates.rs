//! Users who show a client certificate: its common name is theirs, and its organizations are their groups.

use std::path::PathBuf;

use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use sha2::{Digest, Sha256};
use webpki::{EndEntityCert, KeyUsage};

use super::{Finding, User};
use crate::Error;
use crate::tls::encoding::{contents, members, values};
use crate::tls::{self, Reloaded, Version1};

// Object identifiers, as DER writes them.
const COMMON_NAME: &[u8] = &[85, 4, 3];
const ORGANIZATION: &[u8] = &[85, 4, 10];
/// 1.3.6.1.4.1.57683.2
const KUBERNETES_UID: &[u8] = &[43, 6, 1, 4, 1, 131, 194, 83, 2];

const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

pub(super) struct Issuers {
    anchors: Reloaded<Vec<TrustAnchor<'static>>, 1>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Issuers {
    pub(super) fn new(file: PathBuf) -> Result<Self, Error> {
        let anchors = Reloaded::new([file], |[path], [pem]| {
            let anchor = |it| webpki::anchor_from_trusted_cert(it).map(|anchor| anchor.to_owned());
            let certificates = tls::certificates(path, pem)?;
            let anchors: Result<_, _> = certificates.iter().map(anchor).collect();
            anchors.map_err(|error| Error::file(path, format_args!("a certificate in it is malformed ({error})")))
        })?;
        Ok(Self { anchors, algorithms: tls::provider().signature_verification_algorithms })
    }

    pub(super) fn identify(&self, chain: &[CertificateDer]) -> Finding {
        let Some((leaf, intermediates)) = chain.split_first() else { return Ok(None) };
        let user = self.verify(leaf, intermediates);
        let user = user.map_err(|cause| format!("the client's certificate is not accepted: {cause}"))?;
        let id = format!("X509SHA256={}", hex::encode(Sha256::digest(leaf)));
        Ok((!user.name.is_empty()).then(|| User { extra: Some([(CREDENTIAL_ID.into(), vec![id])].into()), ..user }))
    }

    fn verify(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
    ) -> Result<User, Box<dyn std::error::Error>> {
        let (anchors, algorithms, now) = (self.anchors.current(), self.algorithms.all, UnixTime::now());
        let user = if let Some(certificate) = Version1::parse(leaf) {
            certificate.verify(&anchors, algorithms, now)?;
            user_of(certificate.subject)
        } else {
            let (certificate, usage) = (EndEntityCert::try_from(leaf)?, KeyUsage::client_auth());
            certificate.verify_for_usage(algorithms, &anchors, intermediates, now, usage, None, None)?;
            user_of(certificate.subject())
        };
        Ok(user.ok_or("its subject is malformed")?)
    }
}

/// A subject is a row of sets of pairs, each of an object identifier and a string.
fn user_of(subject: &[u8]) -> Option<User> {
    let mut user = User::default();
    for set in values(subject)? {
        for pair in members(set)? {
            let [kind, value] = members(pair)?[..] else { return None };
            let text = || String::from_utf8(contents(value)?.into()).ok();
            match contents(kind)? {
                COMMON_NAME => user.name = text()?,
                ORGANIZATION => user.groups.push(text()?),
                KUBERNETES_UID => user.uid = Some(text()?),
                _ => {}
            }
        }
    }
    Some(user)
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
        assert_eq!(user_of(&subject), Some(User { name: "zoë".into(), uid: Some("7".into()), groups, extra: None }));
        assert_eq!(user_of(&subject[..subject.len() - 1]), None);
    }
}
