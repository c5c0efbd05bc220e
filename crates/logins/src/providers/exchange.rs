//! One run of a provider: a request on its input, and a response on its output.

use std::collections::BTreeMap;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use minke_cri::AuthConfig;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::Provider;
use super::config::GoDuration;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// For each of its two outputs.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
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

/// Unless it has been waited for, it is killed when this is dropped, with all that it has started.
struct Running(Child);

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
    let ended = tokio::time::timeout(TIME_LIMIT, converse(provider, request.as_bytes())).await;
    let ended = ended.map_err(|_| format!("it has not finished within {TIME_LIMIT:?}"))?;
    let (status, output, remarks) = ended.map_err(|error| error.to_string())?;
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

async fn converse(provider: &Provider, request: &[u8]) -> io::Result<(ExitStatus, Vec<u8>, Vec<u8>)> {
    let mut command = Command::new(&provider.program);
    command.args(provider.entry.args.iter().flatten());
    command.envs(provider.entry.env.iter().flatten().map(|variable| (&variable.name, &variable.value)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let unrunnable = |error| io::Error::other(format!("cannot run {}: {error}", provider.program.display()));
    let mut running = Running(command.spawn().map_err(unrunnable)?);
    let (input, output, remarks) = (running.0.stdin.take(), running.0.stdout.take(), running.0.stderr.take());
    let write = async {
        if let Some(mut input) = input {
            // It need not read its request.
            let _ = input.write_all(request).await;
        }
        Ok(())
    };
    let ((), output, remarks) = tokio::try_join!(write, read(output), read(remarks))?;
    Ok((running.0.wait().await?, output, remarks))
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    }
    match bytes.len() > MAX_OUTPUT_BYTES {
        true => Err(io::Error::other(format!("it has written over {} MiB", MAX_OUTPUT_BYTES >> 20))),
        false => Ok(bytes),
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            // It fails only if nothing is left to kill.
            let _ = kill_process_group(group, Signal::KILL);
        }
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
