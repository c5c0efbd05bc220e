//! The store, through its public interface, on real files.
#![allow(clippy::unwrap_used, clippy::panic)]

mod files;
mod full_disk;
mod kills;
mod reading;
mod writing;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use minke_store::{Durability, Key, Object, Store};
use serde_json::{Value, json};
use tempfile::TempDir;

fn fresh() -> (TempDir, Store) {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(directory.path()).unwrap();
    (directory, store)
}

fn key(name: &str) -> Key {
    Key::new("things", "default", name)
}

/// Creates or replaces an object.
async fn set(store: &Store, key: Key, data: impl Into<Value>, durability: Durability) -> Arc<Object> {
    let expected = store.get(&key).map(|old| old.version);
    store.put(key, expected, json!({"data": data.into()}), durability).await.unwrap()
}

fn data(store: &Store, name: &str) -> Value {
    store.get(&key(name)).map_or(Value::Null, |object| object.value()["data"].take())
}

fn files(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = std::fs::read_dir(directory).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap())).collect()
}

/// What a kill would leave of an open store that is not being written to.
fn crash_copy(directory: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    files(directory).iter().for_each(|(name, bytes)| std::fs::write(copy.path().join(name), bytes).unwrap());
    copy
}
