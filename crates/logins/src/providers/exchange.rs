//! One run of a provider: a request on its input, and a response on its output.

use std::collections::BTreeMap;
use std::process::Output;
use std::time::Duration;

use minke_cri::AuthConfig;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::process::Command;

use super::Provider;
use super::config::GoDuration;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_LOGGED_BYTES: usize = 2000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Answer {
    api_version: String,
    kind: String,
    #[serde(rename = "cacheKeyType")]
    pub reach: Reach,
    pub cache_duration: Option<GoDuration>,
    /// By scope.
    #[serde(default, deserialize_with = "or_empty")]
    pub auth: BTreeMap<String, Login>,
}

/// The pulls for which an answer may be kept.
#[derive(Clone, Copy, Deserialize)]
pub(super) enum Reach {
    Image,
    Registry,
    Global,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Login {
    username: String,
    pub password: String,
}

pub(super) async fn run(
    provider: &Provider,
    image: &str,
    account: Option<(&str, &BTreeMap<String, String>)>,
) -> Result<Answer, String> {
    let version = provider.entry.api_version.as_str();
    let fields = [("apiVersion", version), ("kind", "CredentialProviderRequest"), ("image", image)];
    let mut request: Map<_, _> = fields.into_iter().map(|(name, text)| (name.to_owned(), text.into())).collect();
    if let Some((token, annotations)) = account {
        request.insert("serviceAccountToken".into(), token.into());
        if !annotations.is_empty() {
            request.insert("serviceAccountAnnotations".into(), Value::from_iter(annotations.clone()));
        }
    }
    let request = Value::Object(request).to_string() + "\n";
    let mut command = Command::new(&provider.program);
    command.args(provider.entry.args.iter().flatten());
    command.envs(provider.entry.env.iter().flatten().map(|variable| (&variable.name, &variable.value)));
    let ended = minke_program::run(&mut command, request.as_bytes(), TIME_LIMIT).await;
    let Output { status, stdout: output, stderr: remarks } = ended.map_err(|error| format!("it {error}"))?;
    if !status.success() {
        // It may have echoed what it knows.
        let remarks = String::from_utf8_lossy(&remarks);
        let remarks = account.map_or(remarks.to_string(), |(token, _)| remarks.replace(token, "<token>"));
        let remarks = &remarks[..remarks.floor_char_boundary(MAX_LOGGED_BYTES)];
        tracing::trace!("the credential provider {} says: {remarks}", provider.name());
        return Err(format!("it has ended with {status}"));
    }
    // The parser's own message may quote a password.
    let answer: Answer = serde_json::from_slice(&output).map_err(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        format!("its output is not a CredentialProviderResponse with a valid cacheKeyType and cacheDuration ({place})")
    })?;
    match answer.api_version == version && answer.kind == "CredentialProviderResponse" {
        true => Ok(answer),
        false => Err(format!("its output is not a CredentialProviderResponse of {version}")),
    }
}

impl Login {
    pub(super) fn to_auth(&self) -> AuthConfig {
        AuthConfig { username: self.username.clone(), password: self.password.clone(), ..AuthConfig::default() }
    }
}

fn or_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Login>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
