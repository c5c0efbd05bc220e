//! The cluster's Services, cut down to what containers' variables are made of.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Change, Client, Error, Watch, meta};
use crate::checkpoint::{Checkpoint, Entry};

/// A large cluster has many Services, and one or another is always changing.
const TIME_BETWEEN_COPIES: Duration = Duration::from_secs(2);

/// By namespace, then by name.
type Table = HashMap<String, BTreeMap<String, Link>>;

#[derive(Serialize, Deserialize)]
struct Link {
    address: String,
    /// As JSON, which is a fraction of the size of the typed form.
    ports: String,
}

pub(super) struct Services {
    /// None until the first answer.
    table: watch::Receiver<Option<Result<Table, Error>>>,
    _task: AbortOnDropHandle<()>,
}

impl Services {
    pub(super) fn follow(client: Client, checkpoint: &Checkpoint) -> Self {
        let ((sender, table), copy) = (watch::channel(None), checkpoint.entry("services", ""));
        let mut watch = Watch::of_all(client, "/api/v1/services".into());
        let task = tokio::spawn(async move {
            let recall = || drop(sender.send_replace(copy.read().map(Ok)));
            let follow = async {
                loop {
                    let is_first = sender.borrow().is_none();
                    let change = watch.next_or_meanwhile(is_first.then_some(recall)).await;
                    sender.send_if_modified(|table| apply(table, change));
                }
            };
            tokio::join!(follow, keep_copy(sender.subscribe(), &copy));
        });
        Self { table, _task: AbortOnDropHandle::new(task) }
    }

    pub(super) async fn of(&self, namespace: &str) -> Result<Vec<Arc<Service>>, Error> {
        let mut receiver = self.table.clone();
        let known = receiver.wait_for(Option::is_some).await.map_err(|_| Error::Garbled)?;
        let table = known.as_ref().ok_or(Error::Garbled)?.as_ref().map_err(Clone::clone)?;
        let typed = |(name, link): (&String, &Link)| {
            let (cluster_ip, ports) =
                (Some(link.address.clone()), serde_json::from_str(&link.ports).and_then(serde_json::from_value).ok());
            let metadata = ObjectMeta { name: Some(name.clone()), ..Default::default() };
            Arc::new(Service {
                metadata,
                spec: Some(ServiceSpec { cluster_ip, ports, ..Default::default() }),
                status: None,
            })
        };
        Ok(table.get(namespace).into_iter().flatten().map(typed).collect())
    }
}

async fn keep_copy(mut known: watch::Receiver<Option<Result<Table, Error>>>, copy: &Entry) {
    while known.changed().await.is_ok() {
        if let Some(Ok(table)) = &*known.borrow_and_update() {
            copy.write(table);
        }
        tokio::time::sleep(TIME_BETWEEN_COPIES).await;
    }
}

/// Returns whether it was news.
fn apply(known: &mut Option<Result<Table, Error>>, change: Change) -> bool {
    match (change, &mut *known) {
        (Change::Listed(services), _) => {
            let mut table = Table::new();
            services.iter().for_each(|service| put(&mut table, service));
            *known = Some(Ok(table));
        }
        (Change::Put(service), Some(Ok(table))) => put(table, &service),
        (Change::Deleted(service), Some(Ok(table))) => {
            let namespace = meta(&service, "namespace");
            table.get_mut(namespace).map(|own| own.remove(meta(&service, "name")));
            if table.get(namespace).is_some_and(BTreeMap::is_empty) {
                table.remove(namespace);
            }
        }
        (Change::Failing(error), None | Some(Err(_))) => *known = Some(Err(error)),
        _ => return false,
    }
    true
}

fn put(table: &mut Table, service: &Value) {
    let spec = &service["spec"];
    let link =
        Link { address: spec["clusterIP"].as_str().unwrap_or_default().into(), ports: spec["ports"].to_string() };
    table.entry(meta(service, "namespace").into()).or_default().insert(meta(service, "name").into(), link);
}
