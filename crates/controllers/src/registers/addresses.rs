//! An IPAddress for each Service's cluster address.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use minke_model::Json;
use serde_json::{Value, json};

use crate::framework::{Change, Cluster, Controller, Key, Next, Object, Outcome, Queue, lock};

const MANAGED_BY: &str = "ipaddress.kubernetes.io/managed-by";
const MANAGER: &str = "ipallocator.k8s.io";

struct Addresses {
    cluster: Arc<Cluster>,
    queue: Queue,
    /// The Service that has each address.
    holders: Mutex<BTreeMap<Key, Key>>,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(Addresses { cluster, queue: Queue::new("register the address"), holders: Mutex::default() });
    let Cluster { services, addresses, .. } = &*this.cluster;
    services.on_change(&this, Addresses::see_service);
    addresses.on_change(&this, |this, change| this.queue.add(change.key()));
    this.queue.work(&*this, &[services, addresses]).await;
}

fn address_of(service: &Arc<Object>) -> Option<Key> {
    let address: IpAddr = service.value()["spec"]["clusterIP"].text().parse().ok()?;
    Some(Key::global(&address.to_string()))
}

impl Addresses {
    fn see_service(&self, change: Change) {
        let (old, new) = (change.old.and_then(address_of), change.new.and_then(address_of));
        if old != new {
            let mut holders = lock(&self.holders);
            // A list may tell of an address's next holder first.
            if let Some(old) = old.as_ref().filter(|old| holders.get(old) == Some(change.key())) {
                holders.remove(old);
            }
            holders.extend(new.clone().map(|new| (new, change.key().clone())));
            old.iter().chain(&new).for_each(|address| self.queue.add(address));
        }
    }
}

#[async_trait]
impl Controller for Addresses {
    async fn sync(&self, key: &Key) -> Outcome {
        let addresses = &self.cluster.addresses;
        let parent =
            |service: &Key| json!({"resource": "services", "namespace": service.namespace(), "name": service.name()});
        let parent = lock(&self.holders).get(key).map(parent).unwrap_or_default();
        match addresses.get(key) {
            Some(stored) if stored.label(MANAGED_BY) != Some(MANAGER) || stored.is_deleting() => {}
            Some(stored) if stored.value()["spec"]["parentRef"] != parent => {
                addresses.delete(&stored, Value::Null).await?
            }
            None if !parent.is_null() => {
                let family = if key.name().contains(':') { "IPv6" } else { "IPv4" };
                let labels = json!({MANAGED_BY: MANAGER, "ipaddress.kubernetes.io/ip-family": family});
                let metadata = json!({"name": key.name(), "labels": labels});
                addresses.create(json!({"metadata": metadata, "spec": {"parentRef": parent}})).await?;
            }
            _ => {}
        }
        Ok(Next::Rest)
    }
}
