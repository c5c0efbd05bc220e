//! An APIService for each version of a group that CustomResourceDefinitions add.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use minke_model::Json;
use serde_json::{Value, json};

use crate::framework::{Cluster, Controller, Key, Next, Outcome, Queue, together};

const AUTOMANAGED: &str = "kube-aggregator.kubernetes.io/automanaged";
/// Definitions tend to come many at a time.
const GATHERING: Duration = Duration::from_millis(20);

struct ApiServices {
    cluster: Arc<Cluster>,
    queue: Queue,
}

pub(crate) async fn run(cluster: Arc<Cluster>) {
    let this = Arc::new(ApiServices { cluster, queue: Queue::new("register the API's groups") });
    let Cluster { definitions, api_services, .. } = &*this.cluster;
    definitions.on_write(&this, |this, _| this.queue.add_after(&Key::all(), GATHERING));
    api_services.on_change(&this, |this, change| {
        if change.object.label(AUTOMANAGED) == Some("true") || change.new.is_none() {
            this.queue.add_after(&Key::all(), GATHERING);
        }
    });
    this.queue.work(&*this, &[definitions, api_services]).await;
}

#[async_trait]
impl Controller for ApiServices {
    async fn sync(&self, _: &Key) -> Outcome {
        let Cluster { client, definitions, api_services, .. } = &*self.cluster;
        let (served, definitions) = (client.get("/apis").await?, definitions.all());
        let custom = BTreeSet::from_iter(definitions.iter().filter_map(|it| Some(it.key.name().split_once('.')?.1)));
        let mut wanted = BTreeMap::new();
        for group in served["groups"].items().iter().filter(|group| custom.contains(group["name"].text())) {
            for version in group["versions"].items() {
                let (group, version) = (group["name"].text(), version["version"].text());
                wanted.insert(format!("{version}.{group}"), (group, version));
            }
        }
        let (stored, mut writes) = (api_services.all(), Vec::new());
        for stored in &stored {
            if wanted.remove(stored.key.name()).is_none() && stored.label(AUTOMANAGED) == Some("true") {
                writes.push(api_services.delete(stored, Value::Null).boxed());
            }
        }
        for (name, (group, version)) in wanted {
            let spec =
                json!({"group": group, "version": version, "groupPriorityMinimum": 1000, "versionPriority": 100});
            let metadata = json!({"name": name, "labels": {AUTOMANAGED: "true"}});
            writes.push(api_services.create(json!({"metadata": metadata, "spec": spec})).boxed());
        }
        together(writes).await.map(|()| Next::Rest)
    }
}
