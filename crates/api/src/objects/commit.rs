//! Every change to the store, and what has to stay in step with it.

use std::sync::Arc;

use minke_kinds::Allocations;
use minke_model::{Json, Status};
use minke_store::{Durability, Key, Object, WriteError};
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use crate::catalog::DEFINITIONS;
use crate::server::Server;
use crate::{Result, seeds};

/// A change to one object, which takes effect only if that is still as it was read.
pub(super) struct Commit {
    server: Arc<Server>,
    key: Key,
    old: Option<Arc<Object>>,
    allocations: Option<OwnedMutexGuard<Allocations>>,
}

impl Commit {
    pub(super) async fn begin(server: &Arc<Server>, key: Key, old: Option<&Arc<Object>>) -> Self {
        let is_service = key.resource == "services";
        let allocations = if is_service { Some(server.allocations.clone().lock_owned().await) } else { None };
        Self { server: server.clone(), key, old: old.cloned(), allocations }
    }

    /// If they are, they stay so until this ends.
    pub(super) fn are_addresses_free(&self, object: &Value, old: &Value) -> bool {
        self.allocations.as_ref().is_none_or(|allocations| allocations.are_free_for(object, old))
    }

    pub(super) fn is_name_taken(&self) -> bool {
        self.server.store().get(&self.key).is_some()
    }

    /// None if another write came first.
    pub(super) async fn put(mut self, object: Value) -> Result<Option<Arc<Object>>> {
        // A heartbeat is soon made again, and is all that an idle cluster writes.
        let is_heartbeat = self.old.is_some()
            && (&*self.key.resource, &*self.key.namespace) == ("leases.coordination.k8s.io", "kube-node-lease")
            && !object.is_deleting();
        let durability = if is_heartbeat { Durability::Memory } else { Durability::Disk };
        let is_service = self.allocations.is_some();
        let put = async move {
            let expected = self.old.as_ref().map(|old| old.version);
            let new = self.server.store().put(self.key.clone(), expected, object, durability).await?;
            self.account_for(Some(&new));
            Ok(new)
        };
        outcome(if is_service { to_the_end(put).await } else { put.await })
    }

    /// False if another write came first.
    pub(super) async fn delete(mut self) -> Result<bool> {
        let Some(version) = self.old.as_ref().map(|old| old.version) else { return Ok(false) };
        let delete = async move {
            self.server.store().delete(self.key.clone(), version).await?;
            self.account_for(None);
            if let Err(status) = self.follow_deletion().await {
                tracing::warn!("after the deletion of {} {}: {status}", self.key.resource, self.key.name);
            }
            Ok(())
        };
        Ok(outcome(to_the_end(delete).await)?.is_some())
    }

    fn account_for(&mut self, new: Option<&Object>) {
        let Some(mut allocations) = self.allocations.take() else { return };
        self.old.iter().for_each(|old| allocations.release(&old.value()));
        new.iter().for_each(|new| allocations.hold(&new.value()));
    }

    async fn follow_deletion(&self) -> Result<()> {
        let server = &self.server;
        if seeds::comes_back(&self.key) {
            return seeds::plant(&server.config, &server.catalog).await;
        }
        // Its names are free for a definition that was waiting for them.
        let is_definition = self.key.resource == DEFINITIONS;
        let group = |name: &str| name.split_once('.').map(|(_, group)| group.to_owned());
        for other in if is_definition { server.store().list(DEFINITIONS, "") } else { Vec::new() } {
            if group(&other.key.name) == group(&self.key.name) {
                let mut definition = other.value();
                if definition.condition("NamesAccepted")["status"] == "False" {
                    let mut kinds = server.catalog.all();
                    kinds.retain(|kind| kind.schema.is_none() || kind.resource != other.key.name);
                    minke_extensions::accept_names(&mut definition, &kinds);
                    outcome(
                        server.store().put(other.key.clone(), Some(other.version), definition, Durability::Disk).await,
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// Changes a stored object for the server's own ends, with no admission. None if there is no such object.
pub(crate) async fn rewrite(
    server: &Arc<Server>,
    key: &Key,
    is_dry_run: bool,
    change: &(dyn Fn(&mut Value) -> Result<()> + Sync),
) -> Result<Option<Arc<Object>>> {
    while let Some(stored) = server.store().get(key) {
        let mut object = stored.value();
        change(&mut object)?;
        if is_dry_run {
            return Ok(Some(stored));
        }
        if let Some(new) = Commit::begin(server, key.clone(), Some(&stored)).await.put(object).await? {
            return Ok(Some(new));
        }
    }
    Ok(None)
}

/// The store goes on with a write whose client has hung up, so what follows it must too.
async fn to_the_end<T: Send + 'static>(
    write: impl Future<Output = Result<T, WriteError>> + Send + 'static,
) -> Result<T, WriteError> {
    tokio::spawn(write).await.unwrap_or_else(|error| Err(WriteError::Disk(error.to_string())))
}

pub(crate) fn outcome<T>(result: Result<T, WriteError>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(WriteError::Conflict) => Ok(None),
        Err(error @ WriteError::TooLarge) => Err(Status::too_large(error)),
        Err(error) => Err(Status::internal(error)),
    }
}
