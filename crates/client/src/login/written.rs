//! Credentials that are in the kubeconfig, or in files that it names.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::prelude::*;
use http::HeaderValue;
use minke_tls::Unusable;
use serde_json::Value;

use super::{Credential, authorization, decode, text};
use crate::kubeconfig::{Fault, MAX_FILE_MIB, fault};

/// Files are read again by the first call after this. That needs no watch, and misses no way of replacing them.
const FRESH: Duration = Duration::from_secs(1);

pub(crate) struct Written {
    user: Value,
    last: Mutex<Option<Last>>,
}

struct Last {
    good: Arc<Credential>,
    /// What `good` was made of.
    parts: Parts,
    read: Instant,
    is_failing: bool,
}

#[derive(PartialEq)]
struct Parts {
    authorization: Option<HeaderValue>,
    chain_and_key: Option<[Vec<u8>; 2]>,
}

impl Written {
    pub(super) fn new(user: Value) -> Self {
        Self { user, last: Mutex::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        let fields = ["token", "tokenFile", "username", "client-certificate", "client-certificate-data"];
        fields.iter().all(|field| text(&self.user, field).is_none())
    }

    /// While the files are unusable, as between the writing of a certificate and of its key, the last good one holds.
    pub(super) fn credential(&self) -> Result<Arc<Credential>, String> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let explain = |(field, cause): Fault| format!("the kubeconfig's {field}: {cause}");
        let Some(last) = &mut *last else {
            let parts = self.parts().map_err(explain)?;
            let good = parts.credential().map_err(explain)?;
            return Ok(last.insert(Last { good, parts, read: Instant::now(), is_failing: false }).good.clone());
        };
        if last.read.elapsed() >= FRESH {
            let outcome = self.parts().and_then(|parts| last.take_up(parts));
            if let (Err(fault), false) = (&outcome, last.is_failing) {
                tracing::warn!("{}; its earlier version stays in use", explain(fault.clone()));
            }
            (last.read, last.is_failing) = (Instant::now(), outcome.is_err());
        }
        Ok(last.good.clone())
    }

    /// Checks all that there is. The certificate comes before its key.
    pub(super) fn certificate(&self) -> Result<Option<Vec<u8>>, Fault> {
        let parts = self.parts()?;
        parts.credential()?;
        Ok(parts.chain_and_key.map(|[chain, key]| if chain == key { chain } else { [chain, key].join(&b'\n') }))
    }

    fn parts(&self) -> Result<Parts, Fault> {
        let chain_and_key = match (self.pem("client-certificate")?, self.pem("client-key")?) {
            (Some(chain), Some(key)) => Some([chain, key]),
            (Some(_), None) => return Err(of_user("client-key", "is not set, though there is a certificate")),
            (None, _) => None,
        };
        Ok(Parts { authorization: self.authorization()?, chain_and_key })
    }

    fn pem(&self, field: &str) -> Result<Option<Vec<u8>>, Fault> {
        let inline = format!("{field}-data");
        let Some(encoded) = text(&self.user, &inline) else { return self.file(field).transpose() };
        decode(encoded).map(Some).ok_or_else(|| of_user(&inline, "is not base64"))
    }

    fn file(&self, field: &str) -> Option<Result<Vec<u8>, Fault>> {
        let path = text(&self.user, field)?;
        Some(match minke_files::read_within(path, MAX_FILE_MIB) {
            Ok(contents) if contents.trim_ascii().is_empty() => Err(of_user(field, format_args!("{path} is empty"))),
            Ok(contents) => Ok(contents),
            Err(error) => Err(of_user(field, format_args!("cannot read {path}: {error}"))),
        })
    }

    fn authorization(&self) -> Result<Option<HeaderValue>, Fault> {
        let (scheme, secret) = match (self.file("tokenFile"), text(&self.user, "token"), text(&self.user, "username")) {
            (Some(Ok(token)), ..) => ("Bearer", String::from_utf8_lossy(&token).into_owned()),
            (_, Some(token), _) => ("Bearer", token.into()),
            (Some(Err(fault)), ..) => return Err(fault),
            (.., Some(name)) => {
                let password = text(&self.user, "password").unwrap_or_default();
                ("Basic", BASE64_STANDARD.encode(format!("{name}:{password}")))
            }
            _ => return Ok(None),
        };
        authorization(scheme, &secret).map(Some).ok_or_else(|| of_user("token", "has a control character in it"))
    }
}

impl Last {
    fn take_up(&mut self, parts: Parts) -> Result<(), Fault> {
        if parts != self.parts {
            (self.good, self.parts) = (parts.credential()?, parts);
        }
        Ok(())
    }
}

impl Parts {
    fn credential(&self) -> Result<Arc<Credential>, Fault> {
        let certified = self.chain_and_key.as_ref().map(|[chain, key]| minke_tls::certified_key(chain, key));
        let certificate = certified.transpose().map_err(|cause| match cause {
            Unusable::Certificate(_) => of_user("client-certificate", cause),
            _ => of_user("client-key", cause),
        })?;
        Ok(Arc::new(Credential { authorization: self.authorization.clone(), certificate: certificate.map(Arc::new) }))
    }
}

fn of_user(field: &str, cause: impl std::fmt::Display) -> Fault {
    fault(&format!("users[].user.{field}"), cause)
}
