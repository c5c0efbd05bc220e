//! The ways in which tables show values.

use minke_model::Json;
use serde_json::Value;

pub(crate) const NONE: &str = "<none>";
pub(crate) const UNSET: &str = "<unset>";
pub(crate) const UNKNOWN: &str = "<unknown>";

/// A string as it is, a number in digits, and null as nothing.
pub(crate) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub(crate) fn text(value: &Value) -> Value {
    plain(value).into()
}

/// The value, or `otherwise` if it is absent or empty.
pub(crate) fn or(value: &Value, otherwise: &str) -> Value {
    joined([plain(value)], otherwise)
}

pub(crate) fn count(list: &Value) -> Value {
    list.items().len().into()
}

/// With commas between, or `otherwise` if that makes nothing.
pub(crate) fn joined<T: AsRef<str>>(all: impl IntoIterator<Item = T>, otherwise: &str) -> Value {
    let all: Vec<_> = all.into_iter().collect();
    let text = all.iter().map(T::as_ref).collect::<Vec<_>>().join(",");
    if text.is_empty() { otherwise.into() } else { text.into() }
}

/// The first three of `total`, and how many more there are.
pub(crate) fn first_few(all: impl Iterator<Item = String>, total: usize, otherwise: &str) -> Value {
    let shown = joined(all.take(3), otherwise);
    if total > 3 { format!("{} + {} more...", shown.text(), total - 3).into() } else { shown }
}
