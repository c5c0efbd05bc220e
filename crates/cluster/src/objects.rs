//! The objects that pods refer to, as the node's authorizer lets it read them.

mod claims;
mod classes;
mod drivers;
mod followed;
mod growth;
mod services;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret, Service, ServiceAccountTokenProjection};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use minke_node::{Claim, DriverPolicy, Expansion, ObjectKind, Objects, PersistentVolume, Token, Unavailable};
use serde_json::json;

use self::classes::Classes;
pub(crate) use self::drivers::MIGRATED;
use self::followed::Followed;
use self::services::Services;
use crate::api::{self, Backoff, Client, Error};
use crate::checkpoint::Checkpoint;

const DEFAULT_TOKEN_SECONDS: i64 = 3600;

pub(crate) struct ApiObjects {
    client: Client,
    config_maps: Followed<ConfigMap>,
    secrets: Followed<Secret>,
    services: Services,
    classes: Classes,
}

impl ApiObjects {
    pub(crate) fn new(client: Client, checkpoint: &Checkpoint) -> Self {
        Self {
            config_maps: Followed::new(&client, checkpoint, "configmaps"),
            secrets: Followed::new(&client, checkpoint, "secrets"),
            services: Services::follow(client.clone(), checkpoint),
            classes: Classes::new(client.clone(), checkpoint),
            client,
        }
    }
}

fn unavailable(error: Error) -> Unavailable {
    Unavailable(error.to_string())
}

#[async_trait]
impl Objects for ApiObjects {
    async fn config_map(&self, namespace: &str, name: &str) -> Result<Option<Arc<ConfigMap>>, Unavailable> {
        self.config_maps.get(namespace, name).await.map_err(unavailable)
    }

    async fn secret(&self, namespace: &str, name: &str) -> Result<Option<Arc<Secret>>, Unavailable> {
        self.secrets.get(namespace, name).await.map_err(unavailable)
    }

    fn changes(&self, kind: ObjectKind, namespace: &str, name: &str) -> BoxStream<'static, ()> {
        match kind {
            ObjectKind::ConfigMap => self.config_maps.changes(namespace, name),
            ObjectKind::Secret => self.secrets.changes(namespace, name),
        }
    }

    async fn token(&self, pod: &Pod, request: &ServiceAccountTokenProjection) -> Result<Option<Token>, Unavailable> {
        let account = pod.spec.as_ref().and_then(|spec| spec.service_account_name.as_deref()).unwrap_or("default");
        let path =
            api::object(pod.metadata.namespace.as_deref().unwrap_or_default(), "serviceaccounts", account) + "/token";
        let seconds = request.expiration_seconds.unwrap_or(DEFAULT_TOKEN_SECONDS);
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {
            "audiences": Vec::from_iter(request.audience.iter().filter(|audience| !audience.is_empty())),
            "expirationSeconds": seconds,
            "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod.metadata.name, "uid": pod.metadata.uid},
        }});
        let mut backoff = Backoff::default();
        let answer = loop {
            match self.client.post(&path, &request).await {
                // The server's own caches may not have the pod yet.
                Err(error) if matches!(error.code(), Some(403 | 404)) && !backoff.has_lasted() => {
                    backoff.wait_after(&error).await
                }
                answer => break answer.map_err(unavailable)?,
            }
        };
        // The server may have shortened it. Both times are by its clock, which need not agree with ours.
        let time = |pointer| answer.pointer(pointer)?.as_str()?.parse::<Timestamp>().ok();
        let granted = time("/status/expirationTimestamp").zip(time("/metadata/creationTimestamp"));
        let granted = granted.map(|(end, start)| end.as_second() - start.as_second());
        let seconds = granted.or(answer["spec"]["expirationSeconds"].as_i64()).unwrap_or(seconds);
        let text = answer["status"]["token"].as_str().ok_or(Error::Garbled).map_err(unavailable)?.into();
        Ok(Some(Token { text, lifetime: Duration::from_secs(seconds.try_into().unwrap_or(0)) }))
    }

    async fn service_account(&self, namespace: &str, name: &str) -> Result<ObjectMeta, Unavailable> {
        let account = self.client.get(&api::object(namespace, "serviceaccounts", name)).await.map_err(unavailable)?;
        serde_json::from_value(account["metadata"].clone()).map_err(|_| unavailable(Error::Garbled))
    }

    async fn services(&self, namespace: &str) -> Result<Vec<Arc<Service>>, Unavailable> {
        self.services.of(namespace).await.map_err(unavailable)
    }

    async fn persistent_volume(
        &self,
        pod: &Pod,
        claim: &Claim,
    ) -> Result<Result<PersistentVolume, String>, Unavailable> {
        claims::volume(&self.client, pod, claim).await.map_err(unavailable)
    }

    async fn note_expansion(&self, pod: &Pod, claim: &Claim, step: Expansion<'_>) -> Result<(), Unavailable> {
        growth::note(&self.client, &claims::path(pod, claim), step).await.map_err(unavailable)
    }

    async fn csi_driver(&self, name: &str) -> Result<Option<DriverPolicy>, Unavailable> {
        drivers::policy(&self.client, name).await.map_err(unavailable)
    }

    async fn attachment(&self, name: &str) -> Result<Result<BTreeMap<String, String>, String>, Unavailable> {
        drivers::attachment(&self.client, name).await.map_err(unavailable)
    }

    async fn runtime_handler(&self, class: &str) -> Result<Option<String>, Unavailable> {
        self.classes.handler(class).await.map_err(unavailable)
    }
}
