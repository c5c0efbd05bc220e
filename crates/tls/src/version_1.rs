//! Certificates of X.509's first version, which has no extensions.
//!
//! `openssl x509 -req` makes them by default, and the kubelet accepts them, but webpki does not read them.

use std::ops::RangeInclusive;

use der::Decode;
use der::asn1::BitStringRef;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, TrustAnchor, UnixTime};
use webpki::RawPublicKeyEntity;

use crate::encoding::{contents, members, period};

/// Chooses the six fields that every version has.
type Pick<'a> = for<'b> fn(&'b [&'a [u8]]) -> Option<&'b [&'a [u8]]>;

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

pub struct Version1<'a> {
    pub(crate) subject: &'a [u8],
    key: SubjectPublicKeyInfoDer<'a>,
    issuer: &'a [u8],
    validity: RangeInclusive<u64>,
    signed_part: &'a [u8],
    algorithm: &'a [u8],
    signature: &'a [u8],
}

impl<'a> Version1<'a> {
    pub fn parse(certificate: &'a [u8]) -> Option<Self> {
        Self::read(certificate, |fields| Some(fields))
    }

    /// Reads one of a later version, which has its number in front and its extensions behind, as if it had neither.
    pub(crate) fn parse_without_extensions(certificate: &'a [u8]) -> Option<Self> {
        Self::read(certificate, |fields| fields.get(1..7))
    }

    fn read(certificate: &'a [u8], pick: Pick<'a>) -> Option<Self> {
        let [signed_part, outer_algorithm, signature] = members(certificate)?[..] else { return None };
        let [_serial, algorithm, issuer, validity, subject, key] = *pick(&members(signed_part)?)? else { return None };
        Some(Self {
            subject: contents(subject)?,
            key: key.into(),
            issuer: contents(issuer)?,
            validity: period(validity)?,
            signed_part,
            algorithm: contents(algorithm).filter(|_| algorithm == outer_algorithm)?,
            signature: BitStringRef::from_der(signature).ok()?.as_bytes()?,
        })
    }

    /// Its issuer must be one of the anchors itself, and free of constraints.
    pub(crate) fn verify(&self, anchors: &[TrustAnchor], algorithms: &[Algorithm], now: UnixTime) -> Result<(), &str> {
        if !self.validity.contains(&now.as_secs()) {
            return Err("it has expired, or is not valid yet");
        }
        let named: Vec<_> = algorithms.iter().copied().filter(|it| *it.signature_alg_id() == *self.algorithm).collect();
        let mut issuers = anchors.iter().filter(|it| *it.subject == *self.issuer && it.name_constraints.is_none());
        match issuers
            .any(|issuer| is_signed(&webpki::spki_for_anchor(issuer), &named, self.signed_part, self.signature))
        {
            true => Ok(()),
            false => Err("it is of version 1, and not signed directly by a trusted CA"),
        }
    }

    /// Whether the certificate's own key made `signature`.
    pub(crate) fn has_signed(&self, algorithms: &[Algorithm], message: &[u8], signature: &[u8]) -> bool {
        is_signed(&self.key, algorithms, message, signature)
    }
}

fn is_signed(key: &SubjectPublicKeyInfoDer, algorithms: &[Algorithm], message: &[u8], signature: &[u8]) -> bool {
    RawPublicKeyEntity::try_from(key).is_ok_and(|key| {
        algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
    })
}
