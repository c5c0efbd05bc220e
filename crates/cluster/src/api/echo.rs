//! Whether a status must be written: because it has changed, or because somebody has written over it.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

/// Stands for the node's own part of a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    pub(crate) fn of(status: &Value) -> Self {
        Self::of_json(&status.to_string())
    }

    pub(crate) fn of_json(status: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        status.hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// What the server made of the last write. It may spell a value in its own way, or drop a field that it does not know,
/// and writing again would change nothing.
#[derive(Default)]
pub(crate) struct Echo(Option<(Fingerprint, Fingerprint)>);

impl Echo {
    pub(crate) fn must_write(&self, wanted: Fingerprint, stored: Fingerprint) -> bool {
        wanted != stored && self.0 != Some((wanted, stored))
    }

    pub(crate) fn note(&mut self, written: Fingerprint, stored: Fingerprint) {
        self.0 = Some((written, stored));
    }
}
