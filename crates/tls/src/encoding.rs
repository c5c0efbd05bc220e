//! Walks DER.

use std::ops::RangeInclusive;

use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{Decode, Reader, SliceReader};

/// Cuts a row of values apart. Each keeps its tag and length.
pub(crate) fn values(row: &[u8]) -> Option<Vec<&[u8]>> {
    let mut reader = SliceReader::new(row).ok()?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.tlv_bytes().ok())).collect()
}

pub(crate) fn contents(value: &[u8]) -> Option<&[u8]> {
    AnyRef::from_der(value).ok().map(AnyRef::value)
}

/// Of a sequence or a set.
pub(crate) fn members(value: &[u8]) -> Option<Vec<&[u8]>> {
    values(contents(value)?)
}

/// When a certificate of any version is valid, in seconds since 1970.
pub fn validity(certificate: &[u8]) -> Option<RangeInclusive<u64>> {
    const VERSION_TAG: u8 = 0xa0;
    let signed_part = members(members(certificate)?.first()?)?;
    period(signed_part.into_iter().filter(|member| member.first() != Some(&VERSION_TAG)).nth(3)?)
}

pub(crate) fn period(validity: &[u8]) -> Option<RangeInclusive<u64>> {
    let [from, until] = members(validity)?[..] else { return None };
    let time = |value| match UtcTime::from_der(value) {
        Ok(time) => Some(time.to_unix_duration().as_secs()),
        Err(_) => GeneralizedTime::from_der(value).ok().map(|time| time.to_unix_duration().as_secs()),
    };
    Some(time(from)?..=time(until)?)
}
