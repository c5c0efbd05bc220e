//! Credentials whose signatures have been checked, since a check costs more than most requests do.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};

/// When it is full it starts again.
const CAPACITY: usize = 2048;

/// It keeps only their hashes, and only of good ones, so a stranger cannot fill it.
pub(crate) struct Remembered<T>(Mutex<HashMap<[u8; 32], T>>);

impl<T> Default for Remembered<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Remembered<T> {
    pub(crate) fn get_or_check(&self, credential: &[u8], check: impl FnOnce() -> Option<T>) -> Option<T> {
        let (hash, open) =
            (Sha256::digest(credential).into(), || self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(known) = open().get::<[u8; 32]>(&hash) {
            return Some(known.clone());
        }
        let found = check()?;
        let mut all = open();
        if all.len() >= CAPACITY {
            all.clear();
        }
        all.insert(hash, found.clone());
        Some(found)
    }
}
