//! Checks that many kinds share.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use minke_model::formats::{self, Format};
use minke_model::{At, FaultKind, Json};
use minke_schema::Quantity;
use serde_json::Value;

pub(crate) const NOT_NEGATIVE: RangeInclusive<i64> = 0..=i64::MAX;
pub(crate) const POSITIVE: RangeInclusive<i64> = 1..=i64::MAX;
pub(crate) const PORTS: RangeInclusive<i64> = 1..=65535;
pub(crate) const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// More of what [`At`] has.
pub trait Checks<'a> {
    /// Whether it is absent or the empty string.
    fn is_blank(&self) -> bool;
    /// This text is there, and has the format.
    fn needs(&self, format: Format);
    /// This text has the format, unless it is blank.
    fn may_be(&self, format: Format);
    /// This text is there, and is one of `allowed`.
    fn needs_one_of(&self, allowed: &[&str]);
    /// This text is one of `allowed`, unless it is absent.
    fn may_be_one_of(&self, allowed: &[&str]);
    /// Some text other than the value has the format, such as a key of this map.
    fn has_text(&self, text: &str, format: Format);
    /// Whether this text is short enough.
    fn at_most_bytes(&self, most: usize) -> bool;
    /// Whether this list or map is short enough.
    fn at_most_items(&self, most: usize) -> bool;
    /// This text differs from all those `seen`, which it joins.
    fn unique(&self, seen: &mut BTreeSet<&'a str>);
    /// This is absent.
    fn unwanted(&self, why: impl Display);
    /// This quantity, if it is set, is 0 or more.
    fn not_negative(&self);
}

impl<'a> Checks<'a> for At<'a> {
    fn is_blank(&self) -> bool {
        self.is_null() || self.value == ""
    }

    fn needs(&self, format: Format) {
        if self.require() {
            self.conforms(format);
        }
    }

    fn may_be(&self, format: Format) {
        if !self.is_blank() {
            self.conforms(format);
        }
    }

    fn needs_one_of(&self, allowed: &[&str]) {
        if self.require() {
            self.one_of(allowed);
        }
    }

    fn may_be_one_of(&self, allowed: &[&str]) {
        if !self.is_null() {
            self.one_of(allowed);
        }
    }

    fn has_text(&self, text: &str, format: Format) {
        if let Err(requirement) = format(text) {
            self.holding(&text.into()).invalid(requirement);
        }
    }

    fn at_most_bytes(&self, most: usize) -> bool {
        let fits = self.text().len() <= most;
        if !fits {
            self.raise(FaultKind::TooLong, format_args!("may not be more than {most} bytes"));
        }
        fits
    }

    fn at_most_items(&self, most: usize) -> bool {
        let count = self.as_object().map_or(self.items().len(), |map| map.len());
        if count > most {
            self.raise(FaultKind::TooMany, format_args!("{count}: must have at most {most} items"));
        }
        count <= most
    }

    fn unique(&self, seen: &mut BTreeSet<&'a str>) {
        if !seen.insert(self.value.text()) {
            self.duplicate();
        }
    }

    fn unwanted(&self, why: impl Display) {
        if !self.is_null() {
            self.forbidden(why);
        }
    }

    fn not_negative(&self) {
        self.check(quantity(self) >= Quantity::ZERO, "must be greater than or equal to 0");
    }
}

/// Zero if it is absent.
pub(crate) fn quantity(value: &Value) -> Quantity {
    value.text().parse().unwrap_or_default()
}

pub(crate) fn rule(holds: bool, requirement: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(requirement) }
}

/// The loosest name that can be part of a URL's path.
pub fn path_segment(text: &str) -> Result<(), &'static str> {
    rule(!matches!(text, "." | ".."), "may not be '.' or '..'")?;
    rule(!text.contains(['/', '%']), "may not contain '/' or '%'")
}

/// A DNS label that starts with a letter.
pub fn dns_1035_label(text: &str) -> Result<(), &'static str> {
    formats::dns_label(text)?;
    rule(text.starts_with(|first: char| first.is_ascii_lowercase()), "must start with a letter")
}

pub(crate) fn label_value_or_empty(text: &str) -> Result<(), &'static str> {
    if text.is_empty() { Ok(()) } else { formats::label_value(text) }
}

/// A map of labels. Its faults are the map's own, not its entries'.
pub fn labels(map: &At) {
    for (key, value) in map.entries() {
        map.has_text(key, formats::qualified_name);
        map.has_text(value.text(), label_value_or_empty);
    }
}

pub fn annotations(map: &At) {
    map.entries().for_each(|(key, _)| map.has_text(key, formats::annotation_key));
    if map.entries().map(|(key, value)| key.len() + value.text().len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        map.raise(FaultKind::TooLong, format_args!("may not be more than {MAX_ANNOTATION_BYTES} bytes"));
    }
}

/// The `conditions` of a status, where they are of the standard type that has `observedGeneration`.
pub(crate) fn conditions(status: &At) {
    let mut types = BTreeSet::new();
    for condition in status.each("conditions") {
        condition.field("type").unique(&mut types);
        condition.field("type").conforms(formats::qualified_name);
        condition.field("status").one_of(&["False", "True", "Unknown"]);
        condition.field("observedGeneration").within(NOT_NEGATIVE);
        condition.field("lastTransitionTime").require();
        condition.field("reason").needs(reason);
        condition.field("reason").at_most_bytes(1024);
        condition.field("message").at_most_bytes(32 << 10);
    }
}

fn reason(text: &str) -> Result<(), &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_,:".contains(&byte);
    let starts_well = text.starts_with(|first: char| first.is_ascii_alphabetic());
    rule(
        starts_well && text.bytes().all(is_allowed) && !text.ends_with([',', ':']),
        "must be letters, digits, '_', ',' and ':', start with a letter, and not end with ',' or ':'",
    )
}
