//! The server and the user that a kubeconfig names.

mod file;
mod shapes;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::*;
use minke_files::read_within;
use serde_json::{Map, Value, json};

use self::file::Current;
use crate::impersonation;
use crate::login::{Login, decode, text};
use crate::server::Server;

/// For it, and for each file that it names: a kubeconfig of a thousand clusters.
pub(crate) const MAX_FILE_MIB: u64 = 16;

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
    (field.into(), cause.to_string())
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
    pub fn read(file: &Path) -> Result<Self, KubeconfigError> {
        load(file).map_err(|fault| error(file, fault))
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

fn load(file: &Path) -> Result<Kubeconfig, Fault> {
    let Current { cluster, user } = file::read(file)?;
    let authority = authority(&cluster).map_err(|cause| fault("clusters[].cluster.certificate-authority", cause))?;
    let login = Arc::new(Login::of_user(&user, for_plugins(&cluster, authority.as_deref()))?);
    let entry = only(&cluster, &["certificate-authority", "certificate-authority-data"]).into();
    let server = Arc::new(Server::new(entry, authority.as_deref(), impersonation::headers(&user)?)?);
    Ok(Kubeconfig { file: file.into(), server, user: Arc::new(user), login })
}

/// In PEM.
fn authority(cluster: &Value) -> Result<Option<Vec<u8>>, String> {
    match (text(cluster, "certificate-authority-data"), text(cluster, "certificate-authority")) {
        (Some(encoded), _) => decode(encoded).map(Some).ok_or_else(|| "its data is not base64".into()),
        (_, Some(path)) => {
            read_within(path, MAX_FILE_MIB).map(Some).map_err(|error| format!("cannot read {path}: {error}"))
        }
        (None, None) => Ok(None),
    }
}

/// Those of a cluster's fields that lead to its server, and these others.
fn only(cluster: &Value, others: &[&str]) -> Map<String, Value> {
    let names = ["insecure-skip-tls-verify", "proxy-url", "server", "tls-server-name"].iter().chain(others);
    names.filter_map(|name| Some((name.to_string(), cluster.get(name)?.clone()))).collect()
}

/// The `spec.cluster` of an ExecCredential.
fn for_plugins(cluster: &Value, authority: Option<&[u8]>) -> Value {
    let mut extensions = cluster["extensions"].as_array().into_iter().flatten();
    let extension = extensions.find(|it| it["name"] == "client.authentication.k8s.io/exec");
    let mut fields = only(cluster, &["disable-compression"]);
    fields.extend(authority.map(|pem| ("certificate-authority-data".into(), BASE64_STANDARD.encode(pem).into())));
    fields.extend(extension.map(|named| ("config".into(), named["extension"].clone())));
    fields.into()
}
