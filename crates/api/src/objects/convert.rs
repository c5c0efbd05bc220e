//! Between the version that an object is stored in and the one that it is served in.

use std::sync::Arc;

use bytes::Bytes;
use minke_model::{Json, Kind};
use minke_store::Object;
use serde_json::Value;

use crate::Result;
use crate::server::Server;

/// Parsed objects are many times their size, and a webhook's answer has a limit.
pub(super) const BATCH: usize = 100;

/// Whether the stored bytes are the answer. A custom resource's schema can have changed since they were written.
pub(super) fn is_served_as_stored(kind: &Kind) -> bool {
    kind.schema.is_none() && kind.stored_version == kind.api_version()
}

pub(super) async fn served(server: &Server, kind: &Kind, objects: &[Arc<Object>]) -> Result<Vec<Bytes>> {
    if is_served_as_stored(kind) {
        return Ok(objects.iter().map(|object| object.json.clone()).collect());
    }
    let mut all = Vec::new();
    for batch in objects.chunks(BATCH) {
        let mut values: Vec<_> = batch.iter().map(|object| object.value()).collect();
        to_served(server, kind, &mut values).await?;
        all.extend(values.iter().map(|value| Bytes::from(value.to_string())));
    }
    Ok(all)
}

pub(super) async fn served_json(server: &Server, kind: &Kind, object: Arc<Object>) -> Result<Bytes> {
    Ok(served(server, kind, &[object]).await?.pop().unwrap_or_default())
}

pub(crate) async fn served_value(server: &Server, kind: &Kind, object: &Object) -> Result<Value> {
    let mut value = object.value();
    to_served(server, kind, std::slice::from_mut(&mut value)).await?;
    Ok(value)
}

pub(super) async fn to_served(server: &Server, kind: &Kind, objects: &mut [Value]) -> Result<()> {
    if is_served_as_stored(kind) {
        return Ok(());
    }
    if kind.schema.is_some() {
        objects.iter_mut().for_each(|object| kind.rules.refresh_stored(object));
        server.webhooks.convert(&kind.resource, objects, &kind.api_version()).await?;
    }
    objects.iter_mut().for_each(|object| rewrite_as_served(kind, object));
    Ok(())
}

/// The part of a conversion that needs no webhook.
pub(super) fn rewrite_as_served(kind: &Kind, object: &mut Value) {
    kind.rules.to_served(object);
    object.put("apiVersion", kind.api_version().into());
}

pub(super) async fn to_stored(server: &Server, kind: &Kind, object: &mut Value) -> Result<()> {
    if is_served_as_stored(kind) {
        return Ok(());
    }
    if kind.schema.is_some() {
        server.webhooks.convert(&kind.resource, std::slice::from_mut(object), &kind.stored_version).await?;
    }
    kind.rules.to_stored(object);
    object.put("apiVersion", kind.stored_version.as_str().into());
    Ok(())
}
