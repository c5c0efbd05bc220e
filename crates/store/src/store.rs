//! The handle: reads and writes.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use minke_model::Sieve;
use serde_json::Value;

use crate::directory::Directory;
use crate::object::Draft;
use crate::state::{Shared, State};
use crate::writer::Queue;
use crate::{Durability, Gone, Key, Object, OpenError, Watch, WriteError};

/// Dropping the last clone waits for the writes in hand, and releases the directory.
#[derive(Clone)]
pub struct Store {
    state: Shared,
    queue: Arc<Queue>,
}

impl Store {
    /// Opens the store in a directory, or makes one. Only one process can have it open.
    pub fn open(directory: &Path) -> Result<Self, OpenError> {
        let locked = Directory::lock(directory)?;
        let (database, contents) = locked.open()?;
        // No write is ever given the reserved version itself, so it is later than all that a client has seen.
        let version = contents.versions.reserved;
        let renumber = |object: Object| if object.is_volatile { object.renumbered(version) } else { object };
        let state = Shared::new(State::new(version, contents.objects.into_iter().map(renumber).collect()));
        let queue = Queue::start(state.clone(), database, locked).map_err(|error| OpenError::io(directory, error))?;
        Ok(Self { state, queue: Arc::new(queue) })
    }

    /// The version of the latest write. It is never 0.
    pub fn version(&self) -> u64 {
        self.state.read().version
    }

    /// Why the last write to the disk failed, if it did.
    pub fn failure(&self) -> Option<WriteError> {
        self.state.read().failure.clone()
    }

    pub(crate) fn changed(&self, resources: &[&str]) -> u64 {
        let state = self.state.read();
        resources.iter().map(|resource| state.changed(resource)).max().unwrap_or(0)
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.state.read().get(key).cloned()
    }

    /// Its [content](Sieve::CONTENT): for looking at, and not for writing back.
    pub fn read(&self, resource: &str, namespace: &str, name: &str) -> Option<Value> {
        self.get(&Key::new(resource, namespace, name)).map(|object| object.part(Sieve::CONTENT))
    }

    /// Only its [outline](Sieve::OUTLINE).
    pub fn outline(&self, resource: &str, namespace: &str, name: &str) -> Option<Value> {
        self.get(&Key::new(resource, namespace, name)).map(|object| object.part(Sieve::OUTLINE))
    }

    /// Gives `take` each object in order of namespace and name, until it says to stop, and returns the version listed.
    /// An empty `namespace` is all. `at` is a recent version, and `after` the last key of the page before.
    /// No lock is held while `take` runs.
    pub fn scan(
        &self,
        resource: &str,
        namespace: &str,
        at: Option<u64>,
        after: Option<&Key>,
        take: impl FnMut(&Arc<Object>) -> ControlFlow<()>,
    ) -> Result<u64, Gone> {
        let state = self.state.read();
        let version = at.map_or(state.version, |at| at.min(state.version));
        let objects = state.list(resource, namespace, version, after)?;
        drop(state);
        let _ = objects.iter().try_for_each(take);
        Ok(version)
    }

    pub fn list(&self, resource: &str, namespace: &str) -> Vec<Arc<Object>> {
        let state = self.state.read();
        // The present is never gone.
        state.list(resource, namespace, state.version, None).unwrap_or_default()
    }

    /// Follows a resource's changes after a version.
    pub fn watch(&self, resource: &str, after: u64) -> Result<Watch, Gone> {
        Watch::new(&self.state, resource, after)
    }

    /// Stores an object in place of the `expected` version, or of none. If this is cancelled, the write is either made
    /// whole or not at all.
    pub async fn put(
        &self,
        key: Key,
        expected: Option<u64>,
        object: Value,
        durability: Durability,
    ) -> Result<Arc<Object>, WriteError> {
        let event = self.queue.write(key, expected, Some(Draft::new(object)?), durability).await?;
        event.new.clone().ok_or(WriteError::Conflict)
    }

    /// Returns the version of the deletion.
    pub async fn delete(&self, key: Key, expected: u64) -> Result<u64, WriteError> {
        Ok(self.queue.write(key, Some(expected), None, Durability::Disk).await?.version)
    }
}
