//! Users who show a client certificate: its common name is theirs, and its organizations are their groups.

use std::path::PathBuf;

use der::asn1::AnyRef;
use der::{Decode, Reader, SliceReader};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use sha2::{Digest, Sha256};
use webpki::{EndEntityCert, KeyUsage};

use super::{Finding, User};
use crate::Error;
use crate::tls::{self, Reloaded};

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
        let anchors = Reloaded::new([file], |[path], [contents]| {
            let anchor = |it| webpki::anchor_from_trusted_cert(it).map(|anchor| anchor.to_owned());
            let certificates = tls::certificates(path, contents)?;
            let anchors: Result<_, _> = certificates.iter().map(anchor).collect();
            anchors.map_err(|error| Error::file(path, format_args!("a certificate in it is malformed ({error})")))
        })?;
        Ok(Self { anchors, algorithms: tls::provider().signature_verification_algorithms })
    }

    pub(super) fn identify(&self, chain: &[CertificateDer]) -> Finding {
        let Some((leaf, intermediates)) = chain.split_first() else { return Ok(None) };
        let refuse = |error: webpki::Error| format!("the client's certificate is not accepted: {error}");
        let certificate = EndEntityCert::try_from(leaf).map_err(refuse)?;
        let (anchors, now, usage) = (self.anchors.current(), UnixTime::now(), KeyUsage::client_auth());
        certificate
            .verify_for_usage(self.algorithms.all, &anchors, intermediates, now, usage, None, None)
            .map_err(refuse)?;

        let user = user_of(certificate.subject()).ok_or("the subject of the client's certificate is malformed")?;
        let id = format!("X509SHA256={}", hex::encode(Sha256::digest(leaf)));
        Ok((!user.name.is_empty()).then(|| User { extra: Some([(CREDENTIAL_ID.into(), vec![id])].into()), ..user }))
    }
}

/// A subject is a row of sets of pairs, each of an object identifier and a string.
fn user_of(subject: &[u8]) -> Option<User> {
    let mut user = User::default();
    for set in items(subject)? {
        for pair in items(set)? {
            let [kind, value] = items(pair)?[..] else { return None };
            let text = || String::from_utf8(value.into()).ok();
            match kind {
                COMMON_NAME => user.name = text()?,
                ORGANIZATION => user.groups.push(text()?),
                KUBERNETES_UID => user.uid = Some(text()?),
                _ => {}
            }
        }
    }
    Some(user)
}

/// The contents of each DER value in a row of them.
fn items(row: &[u8]) -> Option<Vec<&[u8]>> {
    let mut reader = SliceReader::new(row).ok()?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| AnyRef::decode(&mut reader).ok().map(AnyRef::value)))
        .collect()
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
