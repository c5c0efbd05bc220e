//! Talking to an API server: calls, watches, and the way there that a kubeconfig describes.

mod backoff;
mod client;
mod echo;
mod kubeconfig;
#[cfg(test)]
pub(crate) mod mock;
mod watch;

use std::time::Duration;

pub(crate) use backoff::Backoff;
pub use client::{Client, Error, Transport};
pub(crate) use echo::{Echo, Fingerprint};
use k8s_openapi::api::core::v1::PodStatus;
pub use kubeconfig::KubeconfigError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
pub(crate) use watch::{Change, Watch};

/// How long the server has to answer before what it said earlier is used, where that is known.
pub(crate) const PATIENCE: Duration = Duration::from_millis(500);

/// An object's namespace and name.
pub(crate) type Name = (String, String);

/// A name as part of a path or of a query.
pub(crate) fn escaped(name: &str) -> impl std::fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(name, ESCAPED)
}

/// The path of a namespace's objects of one of the core kinds, such as `pods`.
pub(crate) fn collection(namespace: &str, kind: &str) -> String {
    format!("/api/v1/namespaces/{}/{kind}", escaped(namespace))
}

pub(crate) fn object(namespace: &str, kind: &str, name: &str) -> String {
    format!("{}/{}", collection(namespace, kind), escaped(name))
}

/// One of the strings in an object's `metadata`. Empty if it is absent.
pub(crate) fn meta<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

/// Whether one resource version of an object came before another. Any that is not a number is taken for new.
pub(crate) fn is_older(version: &str, than: &str) -> bool {
    matches!((version.parse::<u128>(), than.parse::<u128>()), (Ok(version), Ok(than)) if version < than)
}

pub(crate) fn is_final(status: Option<&PodStatus>) -> bool {
    matches!(status.and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

/// The present, as the API writes a time.
pub(crate) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
