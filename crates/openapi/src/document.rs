//! Finds the document that a request is for.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use minke_model::Kind;
use serde_json::{Map, Value, json};

use crate::descriptions::{self, Descriptions};
use crate::schemas::Schemas;
use crate::{Version, json, paths, protobuf};

/// Clients ask for it with an `@` before `v1.0`, which they could not parse in an answer.
const PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

/// Its body has yet to be written, so that a client that has it already costs next to nothing.
pub struct Document {
    pub content_type: &'static str,
    /// It changes when the body does. The index puts it in each URL, as `hash`.
    pub etag: String,
    form: Form,
    kinds: Vec<Arc<Kind>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Index,
    Json(Version),
    Protobuf,
}

/// `path` is `/openapi/v2`, `/openapi/v3`, or one that the latter lists.
pub fn document(path: &str, accept: &str, kinds: &[Arc<Kind>]) -> Option<Document> {
    let is_served = |offer: &&str| ["proto-openapi.spec.v2", "json", "/*"].iter().any(|sign| offer.contains(sign));
    let wants_protobuf = accept.split(',').find(is_served).is_some_and(|offer| offer.contains("protobuf"));
    let form = match path.trim_end_matches('/') {
        "/openapi/v2" if wants_protobuf => Form::Protobuf,
        "/openapi/v2" => Form::Json(Version::V2),
        "/openapi/v3" => Form::Index,
        path => return Document::of_group_version(path.strip_prefix("/openapi/v3")?, kinds),
    };
    Some(Document::new(form, kinds.into()))
}

impl Document {
    fn new(form: Form, kinds: Vec<Arc<Kind>>) -> Self {
        let mut hasher = DefaultHasher::new();
        (env!("SOURCE_DIGEST"), form).hash(&mut hasher);
        for kind in &kinds {
            [&kind.group, &kind.version, &kind.kind, &kind.list_kind, &kind.plural].hash(&mut hasher);
            let schema = kind.schema.as_ref().map(|schema| schema.digest());
            (kind.is_namespaced, &kind.subresources, schema).hash(&mut hasher);
            kind.verbs.iter().for_each(|verb| verb.name().hash(&mut hasher));
        }
        let content_type = if form == Form::Protobuf { PROTOBUF } else { "application/json" };
        Self { content_type, etag: format!("{:016X}", hasher.finish()), form, kinds }
    }

    fn of_group_version(prefix: &str, kinds: &[Arc<Kind>]) -> Option<Self> {
        let kinds: Vec<_> = kinds.iter().filter(|kind| paths::is_under(kind, prefix)).cloned().collect();
        (!kinds.is_empty()).then(|| Self::new(Form::Json(Version::V3), kinds))
    }

    /// This takes milliseconds, or more with many custom resources.
    pub fn body(&self) -> Vec<u8> {
        let version = match self.form {
            Form::Index => return self.index().to_string().into(),
            Form::Json(version) => version,
            Form::Protobuf => Version::V2,
        };
        let unpacked = descriptions::unpack();
        let schemas = Schemas::new(version, Descriptions::new(&unpacked), &self.kinds);
        let paths = self.kinds.iter().flat_map(|kind| paths::of(kind, version));
        if self.form == Form::Protobuf { protobuf::write(paths, schemas) } else { json::write(version, paths, schemas) }
    }

    fn index(&self) -> Value {
        let prefixes: BTreeSet<_> = self.kinds.iter().map(|kind| paths::prefix(kind)).collect();
        let entry = |prefix: &String| {
            let url = format!("/openapi/v3{prefix}?hash={}", Self::of_group_version(prefix, &self.kinds)?.etag);
            Some((prefix[1..].into(), json!({"serverRelativeURL": url})))
        };
        json!({"paths": prefixes.iter().filter_map(entry).collect::<Map<_, _>>()})
    }
}
