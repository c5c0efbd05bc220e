//! Faults that can still be weighed or dropped, at paths that cost nothing until they are shown.

use std::fmt::{self, Display};

use minke_model::{At, FaultKind, Findings};
use serde_json::Value;

const MAX_FAULTS: usize = 100;

/// What upstream gives as the field of a fault that it cannot place.
pub(super) const NOWHERE: &str = "<nil>";

#[derive(Clone, Copy)]
pub(crate) enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    /// Of a map's entry. It is shown as `map[key]`, or with `{:#}` as `map.key`: upstream has both.
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Root => Ok(()),
            Self::Key(parent, key) if !out.alternate() => write!(out, "{parent}[{key:.253}]"),
            Self::Field(Self::Root, name) | Self::Key(Self::Root, name) => write!(out, "{name:.253}"),
            Self::Field(parent, name) | Self::Key(parent, name) => parent.fmt(out).and(write!(out, ".{name:.253}")),
            Self::Index(parent, index) => parent.fmt(out).and(write!(out, "[{index}]")),
        }
    }
}

#[derive(Default)]
pub(crate) struct Faults {
    all: Vec<(String, FaultKind, String)>,
    warnings: Vec<String>,
}

impl Faults {
    pub(crate) fn add(&mut self, path: &dyn Display, kind: FaultKind, detail: impl Display) {
        if !self.is_full() {
            self.all.push((path.to_string(), kind, detail.to_string()));
        }
    }

    pub(super) fn warn(&mut self, path: Path, warning: impl Display) {
        if self.warnings.len() < MAX_FAULTS {
            let colon = if matches!(path, Path::Root) { "" } else { ": " };
            self.warnings.push(format!("{path}{colon}{warning}"));
        }
    }

    pub(super) fn append(&mut self, mut others: Self) {
        self.all.append(&mut others.all);
        self.all.truncate(MAX_FAULTS);
    }

    pub(super) fn count(&self) -> usize {
        self.all.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.all.len() >= MAX_FAULTS
    }

    pub(super) fn has(&self, kinds: &[FaultKind]) -> bool {
        self.all.iter().any(|(_, kind, _)| kinds.contains(kind))
    }

    /// Their paths start at `root`.
    pub(crate) fn report(self, root: &At) {
        for (path, kind, detail) in self.all {
            match path.as_str() {
                "" | NOWHERE if !root.path().is_empty() => root.raise(kind, detail),
                "" => root.field(NOWHERE).raise(kind, detail),
                path => root.field(path).raise(kind, detail),
            }
        }
        self.warnings.iter().for_each(|warning| root.warn(warning));
    }
}

/// The value as JSON, cut short if it is long.
pub(crate) fn quoted(value: &Value) -> String {
    if value.is_null() { "null".into() } else { Findings::default().at(value).quoted() }
}
