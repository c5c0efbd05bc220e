//! Custom resources and webhooks.

use std::net::SocketAddr;
use std::sync::Arc;

use minke_model::{Attempt, Findings, Kind, Rules, Status};
use minke_store::Store;
use serde_json::Value;

struct Definition;

impl Rules for Definition {}

pub fn definition_kind() -> Kind {
    let kind =
        Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", Definition);
    Kind { is_namespaced: false, subresources: vec!["status"], ..kind }
}

pub fn accept_names(_definition: &mut Value, _others: &[Arc<Kind>]) {}

pub fn kinds_of(_definition: &bytes::Bytes) -> Vec<Kind> {
    Vec::new()
}

pub fn prune(_schema: &Value, _object: &mut Value) -> Result<Vec<String>, String> {
    Ok(Vec::new())
}

pub fn endpoint(_store: &Store, _namespace: &str, service: &str, _port: &str) -> Result<SocketAddr, Status> {
    Err(Status::unavailable(format_args!("no endpoints available for service {service:?}")))
}

pub struct Webhooks;

impl Webhooks {
    pub fn new(_store: Store) -> Self {
        Self
    }

    pub async fn mutate(&self, _: &Attempt<'_>, _object: &mut Value, _: &Findings) -> Result<bool, Status> {
        Ok(false)
    }

    pub async fn validate(&self, _: &Attempt<'_>, _object: &Value, _: &Findings) -> Result<(), Status> {
        Ok(())
    }

    pub async fn convert(&self, _resource: &str, _objects: &mut [Value], _api_version: &str) -> Result<(), Status> {
        Ok(())
    }
}
