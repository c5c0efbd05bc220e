//! Where the objects that pods refer to come from.

mod storage;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret, Service, ServiceAccountTokenProjection};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tokio::sync::watch;

pub use self::storage::{Backing, Claim, CsiSource, DriverPolicy, Expansion, PersistentVolume, SecretName, Size};

const ANSWER_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectKind {
    ConfigMap,
    Secret,
}

/// The source could not tell, which is not the same as the object's absence.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

#[derive(Clone)]
pub struct Token {
    pub text: String,
    /// From now.
    pub lifetime: Duration,
}

#[async_trait]
pub trait Objects: Send + Sync + 'static {
    async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Arc<ConfigMap>>, Unavailable>;

    /// Only `data` is read: defaulting folds `stringData` into it.
    async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Arc<Secret>>, Unavailable>;

    /// Yields after the object is created, changed or deleted, from now on. Changes may be merged into one.
    fn changes(&self, kind: ObjectKind, namespace: &str, name: &str) -> BoxStream<'static, ()>;

    /// A new token for the pod's service account, or none where nothing issues them.
    async fn token(&self, _: &Pod, _: &ServiceAccountTokenProjection) -> Result<Option<Token>, Unavailable> {
        Ok(None)
    }

    async fn service_account(&self, _namespace: &str, _name: &str) -> Result<ObjectMeta, Unavailable> {
        Err(Unavailable("there is no API server".into()))
    }

    /// Only their names, cluster addresses and ports are read.
    async fn services(&self, _namespace: &str) -> Result<Vec<Arc<Service>>, Unavailable> {
        Ok(Vec::new())
    }

    /// The volume behind one of the pod's claims, or else why the pod cannot have it.
    async fn persistent_volume(&self, _: &Pod, _: &Claim) -> Result<Result<PersistentVolume, String>, Unavailable> {
        Ok(Err("there are no claims without an API server".into()))
    }

    /// Shows in a claim's status how the node is getting on with its new size.
    async fn note_expansion(&self, _: &Pod, _: &Claim, _: Expansion<'_>) -> Result<(), Unavailable> {
        Ok(())
    }

    async fn csi_driver(&self, _name: &str) -> Result<Option<DriverPolicy>, Unavailable> {
        Ok(None)
    }

    /// What a VolumeAttachment gives the driver, or else why its volume is not attached.
    async fn attachment(&self, _name: &str) -> Result<Result<BTreeMap<String, String>, String>, Unavailable> {
        Ok(Err("nothing attaches volumes without an API server".into()))
    }

    /// The handler that a RuntimeClass names, if there is such a class.
    async fn runtime_handler(&self, _class: &str) -> Result<Option<String>, Unavailable> {
        Ok(None)
    }
}

pub(crate) async fn ask<T>(call: impl Future<Output = Result<T, Unavailable>>) -> Result<T, Unavailable> {
    let silent = |_| Err(Unavailable(format!("no answer within {ANSWER_LIMIT:?}")));
    tokio::time::timeout(ANSWER_LIMIT, call).await.unwrap_or_else(silent)
}

/// Objects that are held in memory. It issues no tokens.
#[derive(Default)]
pub struct LocalObjects {
    config_maps: Table<ConfigMap>,
    secrets: Table<Secret>,
}

impl LocalObjects {
    /// Adds it, or replaces the one of its name.
    pub fn put_config_map(&self, config_map: ConfigMap) {
        self.config_maps.put(key_of(&config_map.metadata), config_map);
    }

    /// Adds it, or replaces the one of its name.
    pub fn put_secret(&self, secret: Secret) {
        self.secrets.put(key_of(&secret.metadata), secret);
    }
}

#[async_trait]
impl Objects for LocalObjects {
    async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Arc<ConfigMap>>, Unavailable> {
        Ok(self.config_maps.get(&key(namespace, name)))
    }

    async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Arc<Secret>>, Unavailable> {
        Ok(self.secrets.get(&key(namespace, name)))
    }

    fn changes(&self, kind: ObjectKind, namespace: &str, name: &str) -> BoxStream<'static, ()> {
        match kind {
            ObjectKind::ConfigMap => self.config_maps.changes(key(namespace, name)),
            ObjectKind::Secret => self.secrets.changes(key(namespace, name)),
        }
    }
}

type Key = (String, String);

fn key(namespace: &str, name: &str) -> Key {
    (namespace.to_owned(), name.to_owned())
}

fn key_of(metadata: &ObjectMeta) -> Key {
    key(metadata.namespace.as_deref().unwrap_or("default"), metadata.name.as_deref().unwrap_or_default())
}

#[derive(Default)]
struct Table<T>(watch::Sender<HashMap<Key, Arc<T>>>);

impl<T: PartialEq + Send + Sync + 'static> Table<T> {
    fn put(&self, key: Key, object: T) {
        self.0.send_modify(|table| drop(table.insert(key, Arc::new(object))));
    }

    fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.0.borrow().get(key).cloned()
    }

    fn changes(&self, key: Key) -> BoxStream<'static, ()> {
        stream::unfold((self.0.subscribe(), self.get(&key), key), |(mut table, seen, key)| async move {
            let now = table.wait_for(|table| table.get(&key) != seen.as_ref()).await.ok()?.get(&key).cloned();
            Some(((), (table, now, key)))
        })
        .boxed()
    }
}
