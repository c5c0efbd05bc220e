//! The server and the user that a kubeconfig names.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::*;
use kube_client::config::{self, AuthInfo, KubeConfigOptions};
use serde_json::{Value, json};

use crate::login::Login;
use crate::server::Server;

#[derive(Debug, thiserror::Error)]
#[error("{}: {}{cause}", file.display(), if field.is_empty() { String::new() } else { format!("{field}: ") })]
pub struct KubeconfigError {
    file: PathBuf,
    field: String,
    cause: String,
}

/// A field, and what is wrong with it.
pub(crate) type Fault = (String, String);

pub(crate) fn fault(field: &str, cause: impl Display) -> Fault {
    // A parser goes on to quote the lines around, which hold keys.
    (field.into(), cause.to_string().lines().next().unwrap_or_default().into())
}

#[derive(Clone)]
pub struct Kubeconfig {
    file: PathBuf,
    pub(crate) server: Arc<Server>,
    /// What it says of the user, who is the `login`.
    user: Arc<Value>,
    pub(crate) login: Arc<Login>,
}

impl PartialEq for Kubeconfig {
    fn eq(&self, other: &Self) -> bool {
        (&self.server.entry, &self.user) == (&other.server.entry, &other.user)
    }
}

impl Kubeconfig {
    /// It reads none of the user's files yet, and runs no plugin.
    pub async fn read(file: &Path) -> Result<Self, KubeconfigError> {
        load(file).await.map_err(|fault| error(file, fault))
    }

    /// Reads the user's files, and gives their certificate and its key in PEM, if they have one.
    pub fn certificate(&self) -> Result<Option<Vec<u8>>, KubeconfigError> {
        self.login.certificate().map_err(|fault| error(&self.file, fault))
    }

    /// The same server, for the holder of the certificate and the key that are both in this file.
    pub fn certified_by(&self, file: &Path) -> Self {
        let file = file.to_string_lossy();
        let user = json!({"client-certificate": file, "client-key": file});
        Self { login: Arc::new(Login::written(&user)), user: Arc::new(user), ..self.clone() }
    }

    /// What [`Self::certified_by`] gives, as a file. Its entries have the names that the kubelet gives them.
    pub fn text_certified_by(&self, file: &Path) -> String {
        let fields = self.server.entry.as_object().into_iter().flatten();
        let cluster: String = fields.map(|(name, value)| format!("    {name}: {}\n", scalar(value))).collect();
        let file = scalar(&file.to_string_lossy().into());
        format!(
            "\
apiVersion: v1
clusters:
- cluster:
{cluster}  name: default-cluster
contexts:
- context:
    cluster: default-cluster
    namespace: default
    user: default-auth
  name: default-context
current-context: default-context
kind: Config
users:
- name: default-auth
  user:
    client-certificate: {file}
    client-key: {file}
"
        )
    }
}

/// Without quotes where that is safe, since scripts cut these files up with `sed` and `awk`.
fn scalar(value: &Value) -> String {
    let is_plain = |text: &&str| {
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=:._-".contains(&byte))
            && !text.ends_with(':')
            && ["/", "http://", "https://", "LS0t"].iter().any(|start| text.starts_with(start))
    };
    value.as_str().filter(is_plain).map_or_else(|| value.to_string(), String::from)
}

fn error(file: &Path, (field, cause): Fault) -> KubeconfigError {
    KubeconfigError { file: file.into(), field, cause }
}

async fn load(file: &Path) -> Result<Kubeconfig, Fault> {
    use config::KubeconfigError::*;
    let explain = |error| match error {
        ReadConfig(cause, _) => fault("", format_args!("cannot read it: {cause}")),
        CurrentContextNotSet => fault("current-context", "is not set"),
        LoadContext(name) => fault("current-context", format_args!("there is no context {name:?}")),
        LoadClusterOfContext(name) => fault("contexts[].context.cluster", format_args!("there is no cluster {name:?}")),
        MissingClusterUrl => fault("clusters[].cluster.server", "is not set"),
        ParseClusterUrl(cause) => fault("clusters[].cluster.server", cause),
        ParseProxyUrl(cause) => fault("clusters[].cluster.proxy-url", cause),
        LoadCertificateAuthority(cause) => fault("clusters[].cluster.certificate-authority", cause),
        ParseCertificates(cause) => fault("clusters[].cluster.certificate-authority", cause),
        other => fault("", other),
    };
    let whole = config::Kubeconfig::read_from(file).map_err(explain)?;
    let current = whole.contexts.iter().find(|context| Some(&context.name) == whole.current_context.as_ref());
    let current = current.and_then(|named| named.context.clone()).unwrap_or_default();
    if let Some(user) =
        current.user.filter(|user| !user.is_empty() && whole.auth_infos.iter().all(|it| it.name != *user))
    {
        return Err(fault("contexts[].context.user", format_args!("there is no user {user:?}")));
    }
    let cluster = whole.clusters.iter().find(|each| each.name == current.cluster).and_then(|it| it.cluster.clone());
    let cluster = cluster.unwrap_or_default();
    let options = KubeConfigOptions::default();
    let mut config = kube_client::Config::from_custom_kubeconfig(whole, &options).await.map_err(explain)?;
    // The environment's is judged later, by rules that spare this machine.
    config.proxy_url.take_if(|_| cluster.proxy_url.is_none());
    if !matches!(config.cluster_url.scheme_str(), Some("https" | "http")) {
        return Err(fault("clusters[].cluster.server", "must start with https://"));
    }

    // The library would run a plugin on this thread, with no time limit. It is left only whom to impersonate.
    let user = serde_json::to_value(&config.auth_info).map_err(|error| fault("users[].user", error))?;
    let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } = config.auth_info;
    config.auth_info =
        AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, ..AuthInfo::default() };
    let login = Arc::new(Login::of_user(&user, for_plugins(&cluster))?);
    let server = Arc::new(Server::new(&config, entry(&cluster))?);
    Ok(Kubeconfig { file: file.into(), server, user: Arc::new(user), login })
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

fn entry(cluster: &config::Cluster) -> Value {
    without_nulls(json!({
        "certificate-authority": cluster.certificate_authority,
        "certificate-authority-data": cluster.certificate_authority_data,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "proxy-url": cluster.proxy_url,
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
    }))
}

/// The `spec.cluster` of an ExecCredential.
fn for_plugins(cluster: &config::Cluster) -> Value {
    let from_file = || Some(BASE64_STANDARD.encode(std::fs::read(cluster.certificate_authority.as_ref()?).ok()?));
    let extension = cluster.extensions.iter().flatten().find(|it| it.name == "client.authentication.k8s.io/exec");
    without_nulls(json!({
        "certificate-authority-data": cluster.certificate_authority_data.clone().or_else(from_file),
        "config": extension.map(|named| &named.extension),
        "disable-compression": cluster.disable_compression,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "proxy-url": cluster.proxy_url,
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
    }))
}
