//! Token Secrets are filled in, and go when their ServiceAccount does. One is read only while it is worked on.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use minke_client::Error;
use minke_model::{Json, Status};
use serde_json::{Value, json};

use crate::Config;
use crate::framework::{Cluster, Controller, Key, Next, Outcome, Queue};

const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

struct Tokens {
    cluster: Arc<Cluster>,
    queue: Queue,
    config: Config,
}

pub(crate) async fn run(cluster: Arc<Cluster>, config: Config) {
    let this = Arc::new(Tokens { cluster, queue: Queue::new("fill in the token Secret"), config });
    let Cluster { token_secrets, accounts, .. } = &*this.cluster;
    token_secrets.on_write(&this, |this, change| this.queue.add(change.key()));
    accounts.on_change(&this, |this, change| {
        if change.new.is_none() {
            let secrets = this.cluster.token_secrets.within(change.key().namespace(), |_| true);
            secrets.iter().for_each(|secret| this.queue.add(&secret.key));
        }
    });
    this.queue.work(&*this, &[token_secrets, accounts]).await;
}

#[async_trait]
impl Controller for Tokens {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { token_secrets, accounts, .. } = &*self.cluster;
        let Some(known) = token_secrets.get(key).filter(|known| !known.is_deleting()) else { return Ok(Next::Rest) };
        let Some(secret) = token_secrets.read(key).await?.filter(|secret| secret.uid() == &*known.uid) else {
            return Ok(Next::Rest);
        };
        let annotations = &secret["metadata"]["annotations"];
        let account = accounts.read(&Key::new(key.namespace(), annotations[ACCOUNT_NAME].text())).await?;
        match account.filter(|account| ["", account.uid()].contains(&annotations[ACCOUNT_UID].text())) {
            None => token_secrets.delete(&known, Value::Null).await?,
            Some(account) => {
                if let Some(patch) = filling(&secret, &account, &self.config).map_err(refusal)? {
                    token_secrets.merge(&secret, "", patch).await?;
                }
            }
        }
        Ok(Next::Rest)
    }
}

fn refusal(status: Status) -> Error {
    Error::Refused { code: status.code, message: status.message, retry_after: Default::default() }
}

/// The patch that gives a Secret what it lacks. A token that it has is never replaced.
fn filling(secret: &Value, account: &Value, config: &Config) -> Result<Option<Value>, Status> {
    let encoded = |text: &str| Value::from(BASE64_STANDARD.encode(text));
    let (stored, mut data) = (&secret["data"], Value::Null);
    if stored["token"].text().is_empty() {
        data.put("token", encoded(&(config.sign_secret_token)(account, secret)?));
    }
    if stored["namespace"].text().is_empty() {
        data.put("namespace", encoded(secret.namespace()));
    }
    if stored["ca.crt"] != encoded(&config.ca_pem) {
        data.put("ca.crt", encoded(&config.ca_pem));
    }
    Ok((!data.is_null()).then(|| json!({"metadata": {"annotations": {ACCOUNT_UID: account.uid()}}, "data": data})))
}
