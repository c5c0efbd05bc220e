//! Walks DER.

use der::asn1::AnyRef;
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
