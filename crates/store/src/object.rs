//! An object as the store holds it: JSON text, which is small, and is sent to clients as it is.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use minke_model::Sieve;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::WriteError;

/// The limit of etcd, which clients are written to stay under.
pub const MAX_OBJECT_BYTES: usize = 1536 << 10;
/// The JSON parser stops at 128 levels, and an object must still be readable inside a list or a table.
const MAX_DEPTH: usize = 120;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub resource: String,
    /// Empty for a resource that has none.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(resource: &str, namespace: &str, name: &str) -> Self {
        Self { resource: resource.into(), namespace: namespace.into(), name: name.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    Disk,
    /// A restart may undo this write, though not the object's existence, and it gives the object a new version.
    Memory,
}

#[derive(Debug)]
pub struct Object {
    pub key: Key,
    pub version: u64,
    /// With its `metadata.resourceVersion`.
    pub json: Bytes,
    /// Its row in the database, which is the version at which it was created.
    pub(crate) row: u64,
    /// Whether its row says that there may be later versions in memory alone.
    pub(crate) is_volatile: bool,
    labels: OnceLock<Box<[(String, String)]>>,
}

impl Object {
    pub(crate) fn new(key: Key, version: u64, json: Vec<u8>, row: u64, is_volatile: bool) -> Self {
        Self { key, version, json: json.into(), row, is_volatile, labels: OnceLock::new() }
    }

    pub fn value(&self) -> Value {
        self.part(Sieve::Whole)
    }

    pub fn part(&self, sieve: Sieve) -> Value {
        // It parses: it was written from a value of bounded depth, and has a checksum on disk.
        sieve.parse(&self.json).unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        #[derive(Default, Deserialize)]
        struct Head {
            metadata: Metadata,
        }
        #[derive(Default, Deserialize)]
        struct Metadata {
            labels: BTreeMap<String, String>,
        }
        let labels = self.labels.get_or_init(|| {
            serde_json::from_slice::<Head>(&self.json).unwrap_or_default().metadata.labels.into_iter().collect()
        });
        labels.binary_search_by(|(each, _)| each.as_str().cmp(key)).ok().map(|index| labels[index].1.as_str())
    }

    /// The same object at another version.
    pub(crate) fn renumbered(self, version: u64) -> Self {
        let json = Draft::write(self.value()).finish(version);
        Self::new(self.key, version, json, self.row, self.is_volatile)
    }
}

/// A change of one object. A create has no `old`, and a delete no `new`.
#[derive(Debug)]
pub struct Event {
    pub version: u64,
    pub old: Option<Arc<Object>>,
    pub new: Option<Arc<Object>>,
}

impl Event {
    pub(crate) fn key(&self) -> Option<&Key> {
        self.new.as_ref().or(self.old.as_ref()).map(|object| &object.key)
    }
}

/// An object's text with a gap for its version, so that the one writing thread has only to fill that in.
pub(crate) struct Draft {
    text: Vec<u8>,
    gap: usize,
}

impl Draft {
    pub(crate) fn new(object: Value) -> Result<Self, WriteError> {
        let draft = is_within(&object, MAX_DEPTH).then(|| Self::write(object));
        draft.filter(|draft| draft.text.len() <= MAX_OBJECT_BYTES).ok_or(WriteError::TooLarge)
    }

    fn write(object: Value) -> Self {
        let fields_of = |value| if let Value::Object(fields) = value { fields } else { Map::new() };
        let mut fields = fields_of(object);
        let mut metadata = fields_of(fields.remove("metadata").unwrap_or_default());
        metadata.remove("resourceVersion");
        let is_type = |name: &str| matches!(name, "apiVersion" | "kind");

        let mut text = Vec::with_capacity(2048);
        text.push(b'{');
        write_fields(&mut text, fields.iter().filter(|(name, _)| is_type(name)));
        text.extend(br#""metadata":{"#);
        write_fields(&mut text, metadata.iter());
        text.extend(br#""resourceVersion":""#);
        let gap = text.len();
        text.extend(br#""},"#);
        write_fields(&mut text, fields.iter().filter(|(name, _)| !is_type(name)));
        text.pop();
        text.push(b'}');
        Self { text, gap }
    }

    pub(crate) fn finish(&self, version: u64) -> Vec<u8> {
        [&self.text[..self.gap], version.to_string().as_bytes(), &self.text[self.gap..]].concat()
    }
}

/// Each is followed by a comma.
fn write_fields<'a>(text: &mut Vec<u8>, fields: impl Iterator<Item = (&'a String, &'a Value)>) {
    for (name, value) in fields {
        // Writing JSON to memory cannot fail.
        let _ = serde_json::to_writer(&mut *text, name);
        text.push(b':');
        let _ = serde_json::to_writer(&mut *text, value);
        text.push(b',');
    }
}

fn is_within(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter().all(|item| is_within(item, depth - 1)),
        Value::Object(fields) => depth > 0 && fields.values().all(|field| is_within(field, depth - 1)),
        _ => true,
    }
}
