//! The descriptions of built-in types and fields, which `build.rs` compresses.

use std::io::Read;

use flate2::read::DeflateDecoder;

static PACKED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptions.deflate"));

/// U+0001 ends each type. Within it, U+0000 parts its name, then the name and the description of each field.
pub(crate) fn unpack() -> String {
    let mut text = String::new();
    DeflateDecoder::new(PACKED).read_to_string(&mut text).map_or(String::new(), |_| text)
}

pub(crate) struct Descriptions<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Descriptions<'a> {
    pub(crate) fn new(unpacked: &'a str) -> Self {
        Self(unpacked.split('\u{1}').filter_map(|each| each.split_once('\0')).collect())
    }

    /// Each field's name and description. The type's own has an empty name.
    pub(crate) fn of(&self, schema_name: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let mut parts = self.0.iter().find(|(name, _)| *name == schema_name).map_or("", |found| found.1).split('\0');
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }
}
