//! The cluster's Services, cut down to what containers' variables are made of.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Change, Client, Error, Watch, meta};

/// By namespace, then by name.
type Table = HashMap<String, BTreeMap<String, Link>>;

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
    pub(super) fn follow(client: Client) -> Self {
        let (sender, table) = watch::channel(None);
        let mut watch = Watch::of_all(client, "/api/v1/services".into());
        let task = tokio::spawn(async move {
            loop {
                let change = watch.next().await;
                sender.send_modify(|table| apply(table, change));
            }
        });
        Self { table, _task: AbortOnDropHandle::new(task) }
    }

    pub(super) async fn of(&self, namespace: &str) -> Result<Vec<Arc<Service>>, Error> {
        let mut receiver = self.table.clone();
        let known = receiver.wait_for(Option::is_some).await.map_err(|_| Error::Garbled)?;
        let table = known.as_ref().ok_or(Error::Garbled)?.as_ref().map_err(Clone::clone)?;
        let typed = |(name, link): (&String, &Link)| {
            let (cluster_ip, ports) = (Some(link.address.clone()), serde_json::from_str(&link.ports).ok());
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

fn apply(known: &mut Option<Result<Table, Error>>, change: Change) {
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
        _ => {}
    }
}

fn put(table: &mut Table, service: &Value) {
    let spec = &service["spec"];
    let link =
        Link { address: spec["clusterIP"].as_str().unwrap_or_default().into(), ports: spec["ports"].to_string() };
    table.entry(meta(service, "namespace").into()).or_default().insert(meta(service, "name").into(), link);
}
