//! Reads what a client sent.

mod body;
mod json;
mod options;
mod query;
mod target;

pub(crate) use body::{Body, Document};
use http::{HeaderMap, HeaderName};
pub(crate) use options::{DeleteOptions, ListOptions, Strictness, WriteOptions};
pub(crate) use query::Query;
pub(crate) use target::Target;

pub(crate) type Request = http::Request<minke_serving::Body>;

/// Empty if it is absent, or not text.
pub(crate) fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
