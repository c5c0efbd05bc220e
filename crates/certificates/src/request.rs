//! One CertificateSigningRequest, from its key to its certificate.

use std::collections::BTreeSet;

use base64::prelude::*;
use minke_client::{Change, Client, Error, Watch};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::held::Held;
use crate::store::Store;
use crate::{date, now};

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
pub(crate) const GROUP: &str = "system:nodes";
/// A controller approves and signs well within this.
const UNUSUAL_WAIT: std::time::Duration = std::time::Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Role {
    Client,
    Server,
}

impl Role {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Client => "client certificate",
            Self::Server => "serving certificate",
        }
    }
}

/// Whom a certificate is to name.
pub(crate) struct Subject {
    pub role: Role,
    pub user: String,
    /// Addresses and DNS names.
    pub hosts: BTreeSet<String>,
}

pub(crate) enum Failure {
    /// The same request can be taken up again.
    Call(Error),
    /// So it can after this, which is in words.
    Other(String),
    /// It has come to nothing, and the next try makes another.
    Spent(String),
}

impl Subject {
    pub(crate) fn of_node(role: Role, name: &str, hosts: BTreeSet<String>) -> Self {
        Self { role, user: format!("system:node:{name}"), hosts }
    }

    /// Waits for as long as the request is open. The pending key stays, until the caller has stored the result.
    pub(crate) async fn request(&self, client: &Client, store: &Store) -> Result<Held, Failure> {
        let key = store.pending_key().await.map_err(Failure::Other)?;
        let name = self.request_name(&key);
        let object = self.object(&name, &key).map_err(|error| Failure::Other(error.to_string()))?;
        match client.post(REQUESTS, &object).await {
            Ok(_) => tracing::info!("asked for a {}, in the CertificateSigningRequest {name}", self.role.noun()),
            Err(error) if error.code() == Some(409) => {}
            Err(error) => return Err(Failure::Call(error)),
        }
        let hint = async {
            tokio::time::sleep(UNUSUAL_WAIT).await;
            let noun = self.role.noun();
            tracing::warn!("the node waits for its {noun}; if nothing approves it: kubectl certificate approve {name}");
            std::future::pending().await
        };
        let answer = tokio::select! {
            answer = answer(client, &name) => answer.map_err(Failure::Call)?,
            never = hint => never,
        };
        answer.and_then(|chain| self.accept(&chain, &key)).map_err(|cause| {
            store.drop_pending_key();
            Failure::Spent(format!("the CertificateSigningRequest {name} {cause}"))
        })
    }

    /// The same for the same key and subject, so that no retry makes a second request.
    fn request_name(&self, key: &KeyPair) -> String {
        let names = json!([self.user, self.hosts]).to_string();
        let digest = Sha256::new().chain_update(key.public_key_raw()).chain_update(names).finalize();
        let prefix = if let Role::Client = self.role { "node-csr" } else { "csr" };
        format!("{prefix}-{}", hex::encode(&digest[..10]))
    }

    fn object(&self, name: &str, key: &KeyPair) -> Result<Value, rcgen::Error> {
        let mut parameters = CertificateParams::new(Vec::from_iter(self.hosts.iter().cloned()))?;
        parameters.distinguished_name = DistinguishedName::new();
        parameters.distinguished_name.push(DnType::OrganizationName, GROUP);
        parameters.distinguished_name.push(DnType::CommonName, &self.user);
        let request = BASE64_STANDARD.encode(parameters.serialize_request(key)?.pem()?);
        let (signer, usage) = match self.role {
            Role::Client => ("kubernetes.io/kube-apiserver-client-kubelet", "client auth"),
            Role::Server => ("kubernetes.io/kubelet-serving", "server auth"),
        };
        Ok(json!({
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": {"name": name},
            "spec": {"request": request, "signerName": signer, "usages": ["digital signature", usage]},
        }))
    }

    fn accept(&self, encoded: &str, key: &KeyPair) -> Result<Held, String> {
        let chain = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        let held = Held::parse([chain.trim_ascii(), b"\n", key.serialize_pem().as_bytes()].concat());
        let held = held.map_err(|cause| format!("got an answer that is of no use: {cause}"))?;
        if !held.is_current() {
            let (end, now) = (date(held.end), date(now()));
            return Err(format!(
                "got a certificate that expired at {end}: check this machine's clock, which says {now}, and the \
                 expiry of the cluster's CA"
            ));
        }
        Ok(held)
    }
}

/// The certificate in base64, or what became of the request instead.
async fn answer(client: &Client, name: &str) -> Result<Result<String, String>, Error> {
    let mut watch = Watch::of_some(client.clone(), REQUESTS.into(), "metadata.name", name);
    loop {
        let found = match watch.next().await {
            Change::Listed(mut all) => all.pop(),
            Change::Put(request) => Some(request),
            Change::Deleted(_) => None,
            Change::Failing(error) => return Err(error),
        };
        let Some(request) = found else { return Ok(Err("was deleted".into())) };
        if let Some(verdict) = verdict(&request["status"]) {
            return Ok(verdict);
        }
    }
}

fn verdict(status: &Value) -> Option<Result<String, String>> {
    let condition = |kind| status["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind);
    for (kind, words) in [("Denied", "was denied"), ("Failed", "failed")] {
        if let Some(condition) = condition(kind) {
            let [reason, message] = ["reason", "message"].map(|field| condition[field].as_str().unwrap_or_default());
            return Some(Err(format!("{words} ({reason:.100}): {message:.500}")));
        }
    }
    condition("Approved")?;
    status["certificate"].as_str().filter(|chain| !chain.is_empty()).map(|chain| Ok(chain.into()))
}
