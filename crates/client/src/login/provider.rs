//! A user's `auth-provider`, the forerunner of plugins: a token in the kubeconfig, or gcp's command that prints one.

use serde_json::Value;

use super::program::{Grant, Program};
use super::{Credential, authorization, text};
use crate::kubeconfig::{Fault, fault};

pub(super) enum Source<'a> {
    /// Nothing renews it.
    Token(&'a str),
    Command(Program),
}

/// Where a command's output has the token and its expiry, as JSON pointers. With no place, the output is the token.
pub(super) struct Places {
    token: Option<String>,
    expiry: Option<String>,
}

pub(super) fn source(provider: &Value) -> Result<Source<'_>, Fault> {
    let setting = |name| text(&provider["config"], name);
    let found = match text(provider, "name") {
        Some("oidc") => setting("id-token").map(Source::Token).ok_or("oidc needs an id-token"),
        Some("gcp") => {
            let command = setting("cmd-path").map(|command| {
                let [token, expiry] = ["token-key", "expiry-key"].map(|name| setting(name).map(pointer));
                let arguments = setting("cmd-args").unwrap_or_default();
                Source::Command(Program::of_provider(command, arguments, Places { token, expiry }))
            });
            let token = |name| setting(name).map(Source::Token);
            let found = token("id-token").or(command).or(token("access-token"));
            found.ok_or("gcp needs an id-token, a cmd-path or an access-token")
        }
        _ => Err("only oidc and gcp are supported"),
    };
    found.map_err(|cause| fault("users[].user.auth-provider", format_args!("{cause}; use an exec plugin")))
}

/// Of a path such as `{.credential.access_token}`.
fn pointer(path: &str) -> String {
    let names = path.trim_matches(['"', '{', '}', '$']).split('.').filter(|name| !name.is_empty());
    names.flat_map(|name| ["/", name]).collect()
}

impl Places {
    pub(super) fn grant(&self, output: &[u8]) -> Result<Grant, String> {
        let answer: Value = match self.token {
            Some(_) => serde_json::from_slice(output).map_err(|_| "its output is not JSON")?,
            None => String::from_utf8_lossy(output).into(),
        };
        let at = |place: &str| answer.pointer(place)?.as_str();
        let header = at(self.token.as_deref().unwrap_or_default()).and_then(|token| authorization("Bearer", token));
        let authorization = Some(header.ok_or("its output has no token where token-key says")?);
        let expiry = self.expiry.as_deref().and_then(at).map(str::parse::<jiff::Timestamp>).transpose();
        let expiry = expiry.map_err(|_| "what its expiry-key names is not an RFC 3339 time")?.map(Into::into);
        Ok(Grant { credential: Credential { authorization, certificate: None }, expiry })
    }
}
