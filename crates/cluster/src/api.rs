//! What the node's tasks share in talking to an API server.

mod echo;

pub(crate) use echo::{Echo, Fingerprint};
use k8s_openapi::api::core::v1::PodStatus;
#[cfg(test)]
pub(crate) use minke_client::mock;
pub(crate) use minke_client::{Backoff, Change, Client, Error, PATIENCE, Watch, escaped, meta};

/// An object's namespace and name.
pub(crate) type Name = (String, String);

/// The path of a namespace's objects of one of the core kinds, such as `pods`.
pub(crate) fn collection(namespace: &str, kind: &str) -> String {
    format!("/api/v1/namespaces/{}/{kind}", escaped(namespace))
}

pub(crate) fn object(namespace: &str, kind: &str, name: &str) -> String {
    format!("{}/{}", collection(namespace, kind), escaped(name))
}

/// Whether one resource version of an object came before another. Any that is not a number is taken for new.
pub(crate) fn is_older(version: &str, than: &str) -> bool {
    matches!((version.parse::<u128>(), than.parse::<u128>()), (Ok(version), Ok(than)) if version < than)
}

pub(crate) fn is_final(status: Option<&PodStatus>) -> bool {
    status.and_then(|status| status.phase.as_deref()).is_some_and(minke_model::pod::is_final)
}

/// The present, as the API writes a time.
pub(crate) fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
