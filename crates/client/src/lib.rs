//! Calls and watches to a Kubernetes API server. Objects are plain JSON.
//!
//! | Module | Has |
//! |---|---|
//! | `client` | calls, within a time limit and a rate, over any transport |
//! | `kubeconfig` | the `server` and the `login` that a kubeconfig names |
//! | `login` | tokens and certificates: in the kubeconfig, in files, or from a plugin |
//! | `impersonation` | the headers for acting as another user |
//! | `session` | the transport of a kubeconfig, whose connections end with their certificate |
//! | `watch` | a set of objects, followed through every break |
//! | `backoff` | the wait before a failed call is made again |
//! | `mock` | a scripted server, for tests |

mod backoff;
mod client;
mod impersonation;
mod kubeconfig;
mod login;
#[cfg(any(test, feature = "mock"))]
pub mod mock;
mod server;
mod session;
mod watch;

use std::time::Duration;

pub use backoff::Backoff;
pub use client::{Client, Error, METADATA, METADATA_LIST, Transport};
pub use kubeconfig::{Kubeconfig, KubeconfigError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
pub use session::Access;
pub use watch::{Change, Watch};

/// How long the server has to answer before what it said earlier is used, where that is known.
pub const PATIENCE: Duration = Duration::from_millis(500);

/// A name as part of a path or of a query.
pub fn escaped(name: &str) -> impl std::fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(name, ESCAPED)
}

/// One of the strings in an object's `metadata`. Empty if it is absent.
pub fn meta<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}
