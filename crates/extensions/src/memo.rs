//! Compiled programs, by their source.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

const MAX_ENTRIES: usize = 256;

/// Definitions repeat the same few patterns and rules, and most are never used, so all share what has been compiled.
pub(crate) struct Memo<T>(Mutex<BTreeMap<Box<str>, Arc<T>>>);

impl<T> Memo<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(crate) fn get(&self, source: &str, compile: fn(&str) -> T) -> Arc<T> {
        let open = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = open().get(source) {
            return known.clone();
        }
        let compiled = Arc::new(compile(source));
        let mut all = open();
        if all.len() >= MAX_ENTRIES {
            all.clear();
        }
        all.insert(source.into(), compiled.clone());
        compiled
    }
}
