//! PAX records, which extend and override a tar header.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::Timespec;

use crate::error::malformed;

/// Keys and values, in their order.
#[derive(Default)]
pub(super) struct Records(Vec<(Vec<u8>, Vec<u8>)>);

impl Records {
    /// Each record is `LENGTH KEY=VALUE\n`, where the length counts all of that and the value may be any bytes.
    pub(super) fn parse(mut bytes: &[u8]) -> io::Result<Self> {
        let mut records = Vec::new();
        while !bytes.is_empty() {
            let mut next = || {
                let space = bytes.iter().position(|&byte| byte == b' ')?;
                let (record, rest) = bytes.split_at_checked(decimal(&bytes[..space]).ok()?.try_into().ok()?)?;
                let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
                let equals = pair.iter().position(|&byte| byte == b'=')?;
                bytes = rest;
                Some((pair[..equals].to_vec(), pair[equals + 1..].to_vec()))
            };
            records.push(next().ok_or_else(|| malformed("corrupt: a PAX record is invalid"))?);
        }
        Ok(Self(records))
    }

    pub(super) fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(move |(name, _)| name == key.as_bytes()).map(|(_, value)| value.as_slice())
    }

    pub(super) fn get<'a>(&'a self, key: &'a str) -> Option<&'a [u8]> {
        self.all(key).last().filter(|value| !value.is_empty())
    }

    pub(super) fn number(&self, key: &str) -> io::Result<Option<u64>> {
        self.get(key).map(decimal).transpose()
    }

    /// `None` also for a time before 1970.
    pub(super) fn time(&self, key: &str) -> Option<Timespec> {
        let text = str::from_utf8(self.get(key)?).ok()?;
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
        let nanoseconds = format!("{fraction:0<9.9}").parse::<u32>().ok()?;
        Some(Timespec { tv_sec: seconds.parse::<u64>().ok()?.try_into().ok()?, tv_nsec: nanoseconds as _ })
    }

    pub(super) fn xattrs(&self) -> Vec<(OsString, Vec<u8>)> {
        let xattr = |(key, value): &(Vec<u8>, Vec<u8>)| {
            Some((OsStr::from_bytes(key.strip_prefix(b"SCHILY.xattr.")?).to_owned(), value.clone()))
        };
        self.0.iter().filter_map(xattr).collect()
    }
}

pub(super) fn decimal(text: &[u8]) -> io::Result<u64> {
    let number = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(|| malformed("corrupt: a number in an entry's headers is invalid"))
}
