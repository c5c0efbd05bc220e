//! What is wrong with an object, by field path, such as `spec.containers[0].name` or `metadata.labels[app]`.

use std::fmt::{self, Display};
use std::ops::{Deref, RangeInclusive};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use crate::Json;
use crate::formats::Format;

/// The most faults, and the most warnings, that are kept. It bounds the answer to a hopeless object.
const MAX_FINDINGS: usize = 100;
const MAX_QUOTED_CHARS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Required,
    Invalid,
    WrongType,
    Unsupported,
    Forbidden,
    Duplicate,
    NotFound,
    TooLong,
    TooMany,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub path: String,
    pub kind: FaultKind,
    /// What follows the kind's own words. It may be empty.
    pub detail: String,
}

impl Fault {
    fn reason_and_message(&self) -> (&'static str, String) {
        let (reason, words) = match self.kind {
            FaultKind::Required => ("FieldValueRequired", "Required value"),
            FaultKind::Invalid => ("FieldValueInvalid", "Invalid value"),
            FaultKind::WrongType => ("FieldValueTypeInvalid", "Invalid value"),
            FaultKind::Unsupported => ("FieldValueNotSupported", "Unsupported value"),
            FaultKind::Forbidden => ("FieldValueForbidden", "Forbidden"),
            FaultKind::Duplicate => ("FieldValueDuplicate", "Duplicate value"),
            FaultKind::NotFound => ("FieldValueNotFound", "Not found"),
            FaultKind::TooLong => ("FieldValueTooLong", "Too long"),
            FaultKind::TooMany => ("FieldValueTooMany", "Too many"),
        };
        (reason, if self.detail.is_empty() { words.into() } else { format!("{words}: {}", self.detail) })
    }

    pub(crate) fn to_cause(&self) -> Value {
        let (reason, message) = self.reason_and_message();
        json!({"reason": reason, "message": message, "field": self.path})
    }
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.path, self.reason_and_message().1)
    }
}

/// Faults refuse a write. Warnings go to the client in headers, whether or not it is refused.
#[derive(Default)]
pub struct Findings {
    faults: Mutex<Vec<Fault>>,
    warnings: Mutex<Vec<String>>,
    is_exact: bool,
}

impl Findings {
    /// For a reader of files: each path is that of the very field at fault, whatever [`At::reported_at`] says.
    pub fn exact() -> Self {
        Self { is_exact: true, ..Self::default() }
    }

    pub fn at<'a>(&'a self, root: &'a Value) -> At<'a> {
        At { value: root, path: String::new(), findings: self }
    }

    pub fn add(&self, fault: Fault) {
        keep(&self.faults, fault);
    }

    pub fn warn(&self, warning: impl Display) {
        keep(&self.warnings, warning.to_string());
    }

    pub fn take_faults(&self) -> Vec<Fault> {
        std::mem::take(&mut open(&self.faults))
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut open(&self.warnings))
    }
}

fn open<T>(all: &Mutex<T>) -> MutexGuard<'_, T> {
    all.lock().unwrap_or_else(PoisonError::into_inner)
}

fn keep<T: PartialEq>(all: &Mutex<Vec<T>>, one: T) {
    let mut all = open(all);
    if all.len() < MAX_FINDINGS && !all.contains(&one) {
        all.push(one);
    }
}

/// A field of the object being checked. It reads as its value, which is null if it is absent.
#[derive(Clone)]
pub struct At<'a> {
    pub value: &'a Value,
    path: String,
    findings: &'a Findings,
}

impl Deref for At<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.value
    }
}

impl<'a> At<'a> {
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn field(&self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { value: &self.value[name], path: [&self.path, dot, name].concat(), findings: self.findings }
    }

    /// The field, if it is set.
    pub fn set(&self, name: &str) -> Option<Self> {
        (!self.value[name].is_null()).then(|| self.field(name))
    }

    /// Each item of the list in a field.
    pub fn each(&self, name: &str) -> impl Iterator<Item = Self> + use<'a> {
        let list = self.field(name);
        list.value.items().iter().enumerate().map(move |(index, item)| list.entry(index, item))
    }

    /// Each key and value of the map in a field.
    pub fn each_entry(&self, name: &str) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let map = self.field(name);
        map.value.as_object().into_iter().flatten().map(move |(key, value)| (key.as_str(), map.entry(key, value)))
    }

    pub fn entry(&self, key: impl Display, value: &'a Value) -> Self {
        Self { value, path: format!("{}[{key}]", self.path), findings: self.findings }
    }

    /// The same path, for another value.
    pub fn holding<'b>(&self, value: &'b Value) -> At<'b>
    where
        'a: 'b,
    {
        At { value, path: self.path.clone(), findings: self.findings }
    }

    /// The same value, under another's path: for where upstream names another field than the one at fault.
    pub fn reported_at(&self, other: &At) -> Self {
        Self { path: if self.findings.is_exact { &self.path } else { &other.path }.clone(), ..*self }
    }

    /// Whether the findings are [`Findings::exact`], and so want no fault that only echoes another.
    pub fn is_exact(&self) -> bool {
        self.findings.is_exact
    }

    /// How many faults the whole object has so far.
    pub fn fault_count(&self) -> usize {
        open(&self.findings.faults).len()
    }

    pub fn raise(&self, kind: FaultKind, detail: impl Display) {
        self.findings.add(Fault { path: self.path.clone(), kind, detail: detail.to_string() });
    }

    pub fn warn(&self, warning: impl Display) {
        let colon = if self.path.is_empty() { "" } else { ": " };
        self.findings.warn(format_args!("{}{colon}{warning}", self.path));
    }

    pub fn required(&self, detail: impl Display) {
        self.raise(FaultKind::Required, detail);
    }

    pub fn forbidden(&self, detail: impl Display) {
        self.raise(FaultKind::Forbidden, detail);
    }

    /// It quotes the value, so a secret needs [`Self::raise`].
    pub fn invalid(&self, detail: impl Display) {
        self.raise(FaultKind::Invalid, format_args!("{}: {detail}", self.quoted()));
    }

    pub fn duplicate(&self) {
        self.raise(FaultKind::Duplicate, self.quoted());
    }

    pub fn check(&self, holds: bool, requirement: impl Display) {
        if !holds {
            self.invalid(requirement);
        }
    }

    /// Whether it has a value that is not empty. If not, that is a fault.
    pub fn require(&self) -> bool {
        let is_empty = self.is_null() || self.value == "" || self.as_array().is_some_and(Vec::is_empty);
        if is_empty {
            self.required("");
        }
        !is_empty
    }

    /// This text has the format. An absent one counts as empty.
    pub fn conforms(&self, format: Format) {
        if let Err(requirement) = format(self.value.text()) {
            self.invalid(requirement);
        }
    }

    /// This text is one of `allowed`. An absent one counts as empty.
    pub fn one_of(&self, allowed: &[&str]) {
        if !allowed.contains(&self.value.text()) {
            let all: Vec<_> = allowed.iter().map(|choice| format!("{choice:?}")).collect();
            self.raise(FaultKind::Unsupported, format_args!("{}: supported values: {}", self.quoted(), all.join(", ")));
        }
    }

    /// This number, if it is set, is in the range.
    pub fn within(&self, range: RangeInclusive<i64>) {
        match (self.as_i64().filter(|number| !range.contains(number)), range.into_inner()) {
            (None, _) => {}
            (_, (least, i64::MAX)) => self.invalid(format_args!("must be greater than or equal to {least}")),
            (_, (least, most)) => self.invalid(format_args!("must be between {least} and {most}, inclusive")),
        }
    }

    /// This is as it was.
    pub fn immutable(&self, old: &Value) {
        self.check(self.value == old, "field is immutable");
    }

    /// The value as JSON, cut short if it is long.
    pub fn quoted(&self) -> String {
        let mut text = if self.is_null() { "\"\"".into() } else { self.value.to_string() };
        if let Some((end, _)) = text.char_indices().nth(MAX_QUOTED_CHARS) {
            text.replace_range(end.., "...");
        }
        text
    }
}
