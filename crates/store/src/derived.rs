//! A value that is worked out from stored objects, and kept until they change.

use std::sync::{Arc, Mutex, PoisonError};

use crate::Store;

/// It holds the value, with the version of the last change that went into it.
pub struct Derived<T>(Mutex<Option<(u64, Arc<T>)>>);

impl<T> Default for Derived<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Derived<T> {
    /// The value, made again if one of the resources has changed. It reflects every write that has been acknowledged.
    pub fn get(&self, store: &Store, resources: &[&str], make: impl FnOnce() -> T) -> Arc<T> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Read first, so that a change during `make` has it made again.
        let changed = store.changed(resources);
        match &*kept {
            Some((version, value)) if *version == changed => value.clone(),
            _ => kept.insert((changed, Arc::new(make()))).1.clone(),
        }
    }
}
