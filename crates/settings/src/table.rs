//! Every setting of the kubelet. Reading, defaults, refusals, warnings, `--help` and the docs all come from here.

pub(crate) mod gates;
mod kind;
mod rows;

pub(crate) use kind::Kind;
pub(crate) use rows::SECTIONS;
use serde_json::Value;

/// What minke does with a value other than the default.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Treatment {
    Honoured,
    /// It is named in one warning.
    NoEffect,
    /// The node does not start, since ignoring it would weaken isolation or a guarantee.
    Refused,
}

pub(crate) struct Row {
    /// The field's path in a `KubeletConfiguration`; for a setting that is only a flag, that flag with its dashes.
    pub(crate) name: &'static str,
    /// Without dashes. Empty if there is none.
    pub(crate) flag: &'static str,
    pub(crate) kind: Kind,
    /// As a flag would give it. Empty if there is none.
    pub(crate) default: &'static str,
    pub(crate) treatment: Treatment,
    /// What it does if it is honoured, or else why it is not.
    pub(crate) note: &'static str,
    /// In a file, most zeros and empty strings stand for the default. This one does not.
    pub(crate) zero_counts: bool,
    /// A value that means the same as the default.
    pub(crate) synonym: &'static str,
}

impl Row {
    pub(crate) fn is_field(&self) -> bool {
        !self.name.starts_with("--")
    }

    pub(crate) fn default_value(&self) -> Value {
        if self.default.is_empty() { Value::Null } else { self.kind.read_flag(self.default).unwrap_or_default() }
    }

    /// Whether `value` asks for nothing that the default does not give.
    pub(crate) fn is_default(&self, value: &Value) -> bool {
        *value == self.default_value() || *value == self.synonym || self.default.is_empty() && self.kind.is_zero(value)
    }
}

pub(crate) fn rows() -> impl Iterator<Item = &'static Row> + Clone {
    SECTIONS.iter().flat_map(|(_, rows)| *rows)
}

pub(crate) fn by_name(name: &str) -> Option<&'static Row> {
    rows().find(|row| row.name == name)
}

pub(crate) fn by_flag(flag: &str) -> Option<&'static Row> {
    rows().find(|row| row.flag == flag && !flag.is_empty())
}
