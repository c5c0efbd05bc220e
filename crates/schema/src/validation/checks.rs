//! The checks that fields of every sort are put to.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use minke_model::formats::Format;
use minke_model::{At, FaultKind, Json};
use serde_json::Value;

use crate::Quantity;

pub const NOT_NEGATIVE: RangeInclusive<i64> = 0..=i64::MAX;
pub const POSITIVE: RangeInclusive<i64> = 1..=i64::MAX;
pub const PORTS: RangeInclusive<i64> = 1..=65535;
pub const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];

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
    /// The field at a dotted path.
    fn below(&self, path: &str) -> Self;
    /// Each of these fields is as it is in `old`.
    fn keeps(&self, old: &Value, fields: &[&str]);
    /// The same, for the kinds that call a change forbidden and not invalid.
    fn may_not_change(&self, old: &Value, fields: &[&str]);
    /// This is invalid, and its value is not quoted.
    fn wrong(&self, detail: impl Display);
    /// Exactly one of these fields is set. If not, this is invalid.
    fn exactly_one(&self, names: &[&str]);
    /// The first of these fields that is set. One is required, and any more are forbidden.
    fn first_of(&self, names: &[&'static str]) -> Option<(&'static str, At<'a>)>;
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

    fn below(&self, path: &str) -> Self {
        path.split('.').fold(self.clone(), |parent, name| parent.field(name))
    }

    fn keeps(&self, old: &Value, fields: &[&str]) {
        fields.iter().for_each(|name| self.field(name).immutable(&old[name]));
    }

    fn may_not_change(&self, old: &Value, fields: &[&str]) {
        for name in fields.iter().filter(|name| self[name] != old[name]) {
            self.field(name).forbidden("field is immutable");
        }
    }

    fn wrong(&self, detail: impl Display) {
        self.raise(FaultKind::Invalid, detail);
    }

    fn exactly_one(&self, names: &[&str]) {
        match &those_set(self, names)[..] {
            [] => self.wrong(needs_one(names)),
            [_] => {}
            set => self.wrong(only_one(set)),
        }
    }

    fn first_of(&self, names: &[&'static str]) -> Option<(&'static str, Self)> {
        let set = those_set(self, names);
        for extra in set.iter().skip(1) {
            self.reported_at(&self.field(extra)).forbidden(only_one(&set));
        }
        if set.is_empty() {
            self.required(needs_one(names));
        }
        set.first().map(|name| (*name, self.field(name)))
    }
}

/// Zero if it is absent.
pub fn quantity(value: &Value) -> Quantity {
    value.text().parse().unwrap_or_default()
}

pub fn rule(holds: bool, requirement: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(requirement) }
}

pub(super) fn those_set<'n>(object: &At, names: &[&'n str]) -> Vec<&'n str> {
    names.iter().copied().filter(|name| !object[name].is_null()).collect()
}

pub(super) fn needs_one(names: &[&str]) -> String {
    format!("needs one of {}", names.join(", "))
}

pub(super) fn only_one(names: &[&str]) -> String {
    format!("may have only one of {}", names.join(", "))
}

/// This and the next leave a NUL to the node, as upstream does.
pub(super) fn without_parent(path: &str) -> Result<(), &'static str> {
    rule(!path.split('/').any(|part| part == ".."), "must not have '..' in it")
}

pub(super) fn descending(path: &str) -> Result<(), &'static str> {
    rule(!path.starts_with('/'), "must be a relative path")?;
    without_parent(path)
}

pub(super) fn unpadded(text: &str) -> Result<(), &'static str> {
    rule(text.trim() == text, "must have no white space at either end")
}
