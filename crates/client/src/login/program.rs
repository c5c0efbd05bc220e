//! One run of a credential plugin: an ExecCredential goes in by the environment, and comes out with a status.

use std::process::Output;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use minke_program::Error;
use serde_json::{Value, json};
use tokio::process::Command;

use super::provider::Places;
use super::{Credential, authorization, text};
use crate::kubeconfig::{Fault, fault};

const VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
/// Kubernetes' own client refuses it, but kubeconfigs that have it are in use with minke.
const RETIRED_VERSION: &str = "client.authentication.k8s.io/v1alpha1";
/// Less than a call is given, so that the call fails with the plugin's name.
const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_COMPLAINT_CHARS: usize = 500;

pub(super) struct Program {
    command: String,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    form: Form,
    install_hint: Option<String>,
}

/// Of its output.
enum Form {
    /// With its `apiVersion`, if only one will do.
    ExecCredential(Option<&'static str>),
    Provider(Places),
}

pub(super) struct Grant {
    pub credential: Credential,
    pub expiry: Option<SystemTime>,
}

impl fmt::Display for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the credential plugin {}", self.command)
    }
}

impl Program {
    pub(super) fn new(exec: &Value, cluster: Value) -> Result<Self, Fault> {
        let wrong = |field, cause: &str| fault(&format!("users[].user.exec.{field}"), cause);
        let command: String = text(exec, "command").ok_or_else(|| wrong("command", "is not set"))?.into();
        let (asked, advice) = (text(exec, "apiVersion").unwrap_or(RETIRED_VERSION), VERSIONS.join(" or "));
        let version = VERSIONS.into_iter().find(|version| asked == *version);
        if asked == RETIRED_VERSION {
            tracing::warn!("the apiVersion of the credential plugin {command} should be {advice}");
        } else if version.is_none() {
            return Err(wrong("apiVersion", &format!("must be {advice}")));
        }
        if exec["interactiveMode"] == "Always" {
            tracing::warn!("the credential plugin {command} gets no terminal, though its interactiveMode is Always");
        }
        let spec = match exec["provideClusterInfo"] == true {
            true => json!({"interactive": false, "cluster": cluster}),
            false => json!({"interactive": false}),
        };
        let request = json!({"apiVersion": asked, "kind": "ExecCredential", "spec": spec});
        let list = |field| exec[field].as_array().into_iter().flatten();
        let variable = |entry| Some((text(entry, "name")?.into(), text(entry, "value").unwrap_or_default().into()));
        let environment: Option<Vec<_>> = list("env").map(variable).collect();
        let mut environment = environment.ok_or_else(|| wrong("env[].name", "is not set"))?;
        environment.push(("KUBERNETES_EXEC_INFO".into(), request.to_string()));
        let arguments = list("args").filter_map(Value::as_str).map(String::from).collect();
        let install_hint = text(exec, "installHint").map(String::from);
        Ok(Self { command, arguments, environment, form: Form::ExecCredential(version), install_hint })
    }

    pub(super) fn of_provider(command: &str, arguments: &str, places: Places) -> Self {
        let (arguments, form) = (arguments.split_whitespace().map(String::from).collect(), Form::Provider(places));
        Self { command: command.into(), arguments, environment: Vec::new(), form, install_hint: None }
    }

    /// The error follows the plugin's name. It never quotes the output, which may hold a secret.
    pub(super) async fn run(&self) -> Result<Grant, String> {
        let mut command = Command::new(&self.command);
        command.args(&self.arguments).envs(self.environment.iter().cloned());
        let ended = minke_program::run(&mut command, b"", TIME_LIMIT).await;
        let Output { status, stdout: output, stderr: errors } =
            ended.map_err(|error| match (&error, &self.install_hint) {
                (Error::NotStarted(cause), Some(hint)) if cause.kind() == io::ErrorKind::NotFound => {
                    format!("was not found: {}", hint.trim())
                }
                _ => error.to_string(),
            })?;
        if !status.success() {
            let errors = String::from_utf8_lossy(errors.trim_ascii());
            let start = errors.char_indices().nth_back(MAX_COMPLAINT_CHARS).map_or(0, |(at, _)| at);
            return Err(format!("failed ({status}): {}", &errors[start..]));
        }
        let grant = match &self.form {
            Form::ExecCredential(version) => Self::grant(*version, &output),
            Form::Provider(places) => places.grant(&output),
        };
        grant.map_err(|cause| format!("gave no credential: {cause}"))
    }

    fn grant(version: Option<&str>, output: &[u8]) -> Result<Grant, String> {
        let answer: Value = serde_json::from_slice(output).map_err(|_| "its output is not JSON")?;
        let is_of_another_version = version.is_some_and(|version| answer["apiVersion"] != version);
        if is_of_another_version || text(&answer, "kind").is_some_and(|kind| kind != "ExecCredential") {
            return Err(format!("its output is not an ExecCredential of {}", version.unwrap_or("any version")));
        }
        let status = &answer["status"];
        let certificate = match (text(status, "clientCertificateData"), text(status, "clientKeyData")) {
            (Some(chain), Some(key)) => Some(minke_tls::certified_key(chain.as_bytes(), key.as_bytes())),
            (None, None) if text(status, "token").is_some() => None,
            _ => return Err("its status needs a token, or both clientCertificateData and clientKeyData".into()),
        };
        let certificate = certificate.transpose().map_err(|cause| format!("its certificate and key: {cause}"))?;
        let bearer = |token| authorization("Bearer", token).ok_or("its token has a control character in it");
        let authorization = text(status, "token").map(bearer).transpose()?;
        let expiry = text(status, "expirationTimestamp").map(str::parse::<jiff::Timestamp>).transpose();
        let expiry = expiry.map_err(|_| "its expirationTimestamp is not an RFC 3339 time")?.map(SystemTime::from);
        Ok(Grant { credential: Credential { authorization, certificate: certificate.map(Arc::new) }, expiry })
    }
}
