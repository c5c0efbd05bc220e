//! What a kubeconfig's user shows the server.

mod plugin;
mod program;
mod provider;
mod written;

use std::sync::Arc;

use base64::prelude::*;
use http::HeaderValue;
use rustls::sign::CertifiedKey;
use serde_json::Value;

use self::plugin::Plugin;
use self::program::Program;
use self::provider::Source;
use self::written::Written;
use crate::kubeconfig::Fault;

pub(crate) struct Credential {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<Arc<CertifiedKey>>,
}

pub(crate) enum Login {
    Written(Written),
    Plugin(Arc<Plugin>),
}

impl Login {
    /// A plugin counts only if the user has nothing else.
    pub(crate) fn of_user(user: &Value, cluster: Value) -> Result<Self, Fault> {
        if !user["auth-provider"].is_null() {
            return Ok(match provider::source(&user["auth-provider"])? {
                Source::Command(program) => Self::Plugin(Arc::new(Plugin::new(program))),
                Source::Token(token) => {
                    let mut fields = user.as_object().cloned().unwrap_or_default();
                    fields.remove("tokenFile");
                    fields.insert("token".into(), token.into());
                    Self::Written(Written::new(fields.into()))
                }
            });
        }
        let written = Written::new(user.clone());
        if user["exec"].is_null() || !written.is_empty() {
            return Ok(Self::Written(written));
        }
        Ok(Self::Plugin(Arc::new(Plugin::new(Program::new(&user["exec"], cluster)?))))
    }

    pub(crate) fn written(user: &Value) -> Self {
        Self::Written(Written::new(user.clone()))
    }

    pub(crate) fn certificate(&self) -> Result<Option<Vec<u8>>, Fault> {
        match self {
            Self::Written(written) => written.certificate(),
            Self::Plugin(_) => Ok(None),
        }
    }

    pub(crate) async fn credential(&self) -> Result<Arc<Credential>, String> {
        match self {
            Self::Written(written) => written.credential(),
            Self::Plugin(plugin) => plugin.credential().await,
        }
    }

    pub(crate) fn note_verdict(&self, credential: &Arc<Credential>, is_accepted: bool) {
        if let Self::Plugin(plugin) = self {
            plugin.note_verdict(credential, is_accepted);
        }
    }
}

/// `None` if no header can hold it.
fn authorization(scheme: &str, secret: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(&format!("{scheme} {}", secret.trim())).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// `None` if it is empty.
pub(crate) fn text<'a>(object: &'a Value, field: &str) -> Option<&'a str> {
    object[field].as_str().filter(|text| !text.is_empty())
}

/// A `-data` field, which may be wrapped.
pub(crate) fn decode(encoded: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(String::from_iter(encoded.split_whitespace())).ok()
}
