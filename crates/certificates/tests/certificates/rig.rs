//! A node's files, and the node's part that keeps them.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::*;
use minke_certificates::{ClientCertificate, ClientConfig};
use minke_client::Client;
use minke_testbed::patience;
use minke_throttle::Rate;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::api::Api;
use crate::authority::{FRESH, Life};
use crate::log;

pub(crate) const USER: &str = "system:node:a";
pub(crate) const CURRENT: &str = "pki/kubelet-client-current.pem";

pub(crate) struct Rig {
    pub api: Arc<Api>,
    pub rotates: bool,
    directory: TempDir,
}

/// Dropping it is a kill.
pub(crate) struct Node {
    pub client: Client,
    pub tasks: JoinSet<()>,
}

impl Rig {
    pub(crate) async fn new() -> Self {
        log::start();
        Self { api: Api::start(FRESH).await, rotates: true, directory: tempfile::tempdir().unwrap() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Empty if there is none.
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn write_kubeconfig(&self, name: &str, user: Value) {
        let extensions = json!([{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "here"}}]);
        let authority = BASE64_STANDARD.encode(self.api.authority.pem());
        let cluster =
            json!({"server": self.api.url, "certificate-authority-data": authority, "extensions": extensions});
        let kubeconfig = json!({
            "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user}],
        });
        self.write(name, &kubeconfig.to_string());
    }

    /// As `kubeadm init` does. Returns the certificate.
    pub(crate) fn embed(&self, life: Life) -> String {
        let pem = self.api.authority.issue(USER, life);
        let encoded = BASE64_STANDARD.encode(&pem);
        self.write_kubeconfig("kubelet.conf", json!({"client-certificate-data": encoded, "client-key-data": encoded}));
        pem
    }

    /// As a kubelet leaves it. Returns the certificate.
    pub(crate) fn store(&self, life: Life) -> String {
        let (pem, file) = (self.api.authority.issue(USER, life), "pki/kubelet-client-2020-01-01-00-00-00.pem");
        self.write(file, &pem);
        std::os::unix::fs::symlink(self.path(file), self.path(CURRENT)).unwrap();
        self.write_kubeconfig("kubelet.conf", json!({"client-certificate": CURRENT, "client-key": CURRENT}));
        pem
    }

    pub(crate) fn give_token(&self, token: &str) {
        self.write_kubeconfig("bootstrap.conf", json!({"token": token}));
    }

    pub(crate) async fn start(&self) -> Result<Node, String> {
        let certificate = ClientCertificate::open(ClientConfig {
            node_name: "a".into(),
            kubeconfig: self.path("kubelet.conf"),
            bootstrap_kubeconfig: Some(self.path("bootstrap.conf")),
            directory: self.path("pki"),
            rotates: self.rotates,
            user_agent: "test".into(),
        })?;
        let mut node = Node { client: certificate.client(Rate::UNLIMITED), tasks: JoinSet::new() };
        node.tasks.spawn(async move { certificate.keep().await });
        Ok(node)
    }
}

impl Node {
    /// As whom the server sees it, or else the error.
    pub(crate) async fn user(&self) -> String {
        self.client.get("/me").await.map_or_else(|error| error.to_string(), |user| user.as_str().unwrap().into())
    }

    pub(crate) async fn until_user(&self, part: &str) {
        let deadline = Instant::now() + patience();
        while let Some(other) = Some(self.user().await).filter(|user| !user.contains(part)) {
            assert!(Instant::now() < deadline, "{other} is not {part}\n{}", log::text());
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

pub(crate) async fn until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + patience();
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}\n{}", log::text());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub(crate) async fn until_logged(part: &str) {
    until(part, || log::text().contains(part)).await;
}
