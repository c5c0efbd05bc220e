//! The checks that fields of every sort are put to.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::field_path::At;
use crate::spelling::nearest;
use minke_model::formats::Format;

pub(super) const NOT_NEGATIVE: RangeInclusive<i64> = 0..=i64::MAX;
pub(super) const POSITIVE: RangeInclusive<i64> = 1..=i64::MAX;
pub(super) const PORTS: RangeInclusive<i64> = 1..=65535;

impl At<'_> {
    /// This field is not empty, and has the format.
    pub(super) fn conforms(&self, text: &str, format: Format) {
        if text.is_empty() {
            self.error("is required");
        } else if let Err(requirement) = format(text) {
            self.error(format_args!("{text:?} {requirement}"));
        }
    }

    /// The field `name` is not empty, and has the format.
    pub(super) fn text(&self, name: &str, text: &str, format: Format) {
        self.field(name).conforms(text, format);
    }

    pub(super) fn optional_text(&self, name: &str, text: &Option<String>, format: Format) {
        if let Some(text) = text {
            self.text(name, text, format);
        }
    }

    /// The field `name`, if it is set, is one of `allowed`.
    pub(super) fn choice<'v>(&self, name: &str, value: impl Into<Option<&'v String>>, allowed: &[&str]) {
        let Some(value) = value.into().filter(|value| !allowed.contains(&value.as_str())) else { return };
        let named = allowed.iter().copied().filter(|choice| !choice.is_empty());
        let hint = nearest(value, named.clone()).map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
        self.field(name).error(format_args!("{value:?} is not one of {}{hint}", named.collect::<Vec<_>>().join(", ")));
    }

    /// This number is in the range.
    pub(super) fn within(&self, number: i64, range: RangeInclusive<i64>) {
        match range.into_inner() {
            (least, most) if (least..=most).contains(&number) => {}
            (least, i64::MAX) => self.error(format_args!("{number} must be at least {least}")),
            (least, most) => self.error(format_args!("{number} must be from {least} to {most}")),
        }
    }

    /// The field `name`, if it is set, is in the range.
    pub(super) fn number(&self, name: &str, number: Option<impl Into<i64>>, range: RangeInclusive<i64>) {
        if let Some(number) = number {
            self.field(name).within(number.into(), range);
        }
    }

    /// Exactly one of these fields is set.
    pub(super) fn one_of(&self, fields: &[(&str, bool)]) {
        let names = |only_set: bool| {
            fields.iter().filter(|(_, set)| *set || !only_set).map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
        };
        match fields.iter().filter(|(_, set)| *set).count() {
            0 => self.error(format_args!("needs one of {}", names(false))),
            1 => {}
            _ => self.error(format_args!("may have only one of {}", names(true))),
        }
    }

    /// The field `name` differs from all those `seen`, which it joins.
    pub(super) fn unique<'v>(&self, name: &str, text: &'v str, seen: &mut BTreeSet<&'v str>) {
        if !seen.insert(text) && !text.is_empty() {
            self.field(name).error(format_args!("duplicate {name} {text:?}"));
        }
    }

    /// The field `name` is not set. Upstream drops such a field, and the pod then does something else than was asked.
    pub(super) fn gated(&self, name: &str, is_set: bool, gate: &str) {
        if is_set {
            let cause = format!("is not supported: it needs the feature gate {gate}, which is off in Kubernetes 1.34");
            self.field(name).error(cause);
        }
    }
}
