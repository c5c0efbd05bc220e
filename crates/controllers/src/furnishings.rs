//! What a namespace needs before a pod can run in it: the `default` ServiceAccount and the root certificate.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use minke_model::Json;
use serde_json::{Value, json};

use crate::framework::{Change, Cluster, Controller, Key, Next, Outcome, Queue, together};

const ACCOUNT: &str = "default";
const DESCRIPTION: &str = "The certificate with which pods can verify the API server at kubernetes.default.svc.";

struct Furnishings {
    cluster: Arc<Cluster>,
    queue: Queue,
    ca_pem: String,
}

pub(crate) async fn run(cluster: Arc<Cluster>, ca_pem: String) {
    let this = Arc::new(Furnishings { cluster, queue: Queue::new("furnish the namespace"), ca_pem });
    let Cluster { namespaces, accounts, root_certificates, .. } = &*this.cluster;
    let of_content = |this: &Furnishings, change: Change| this.queue.add(&Key::global(change.key().namespace()));
    namespaces.on_change(&this, |this, change| this.queue.add(change.key()));
    accounts.on_change(&this, of_content);
    root_certificates.on_change(&this, of_content);
    this.queue.work(&*this, &[namespaces, accounts, root_certificates]).await;
}

#[async_trait]
impl Controller for Furnishings {
    async fn sync(&self, key: &Key) -> Outcome {
        let Cluster { namespaces, accounts, root_certificates, .. } = &*self.cluster;
        if namespaces.get(key).is_none_or(|namespace| namespace.is_deleting()) {
            return Ok(Next::Rest);
        }
        let (namespace, name, data) = (key.name(), Cluster::ROOT_CERTIFICATE, json!({"ca.crt": self.ca_pem}));
        let stored = root_certificates.value(&Key::new(namespace, name));
        let mut writes = Vec::new();
        if accounts.get(&Key::new(namespace, ACCOUNT)).is_none() {
            writes.push(accounts.create(json!({"metadata": {"namespace": namespace, "name": ACCOUNT}})).boxed());
        }
        match &stored {
            None => {
                let annotations = json!({"kubernetes.io/description": DESCRIPTION});
                let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
                writes.push(root_certificates.create(json!({"metadata": metadata, "data": data})).boxed());
            }
            Some(stored) if stored["data"] != data => {
                let mut patch: Value = stored["data"].entries().map(|(key, _)| (key, Value::Null)).collect();
                patch.put("ca.crt", self.ca_pem.as_str().into());
                writes.push(root_certificates.merge(stored, "", json!({"data": patch})).boxed());
            }
            Some(_) => {}
        }
        together(writes).await.map(|()| Next::Rest)
    }
}
