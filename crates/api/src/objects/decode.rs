//! From what a client sent to an object of the right kind, with only known fields, of the right types.

use minke_fields::{Layout, Struct};
use minke_model::{Findings, Json, Kind, Status};
use serde_json::Value;

use crate::Result;
use crate::request::{Document, Strictness, Target};

/// More than this are not named.
const MAX_STRAYS: usize = 100;

pub(crate) struct Decoder<'a> {
    pub api_version: String,
    pub kind: &'a str,
    schema: Option<&'a Value>,
}

impl<'a> Decoder<'a> {
    pub(crate) fn of(kind: &'a Kind) -> Self {
        Self { api_version: kind.api_version(), kind: &kind.kind, schema: kind.schema.as_deref().map(|it| &**it) }
    }

    pub(crate) fn built_in(api_version: &str, kind: &'a str) -> Self {
        Self { api_version: api_version.into(), kind, schema: None }
    }

    pub(crate) fn layout(&self) -> Layout<'a> {
        let built_in = || Struct::of(&self.api_version, self.kind).map_or(Layout::UNKNOWN, Layout::of);
        self.schema.map_or_else(built_in, Layout::custom)
    }

    /// Returns the paths of the unknown fields, which it drops.
    pub(crate) fn normalize(&self, object: &mut Value) -> Result<Vec<String>, String> {
        match (self.schema, Struct::of(&self.api_version, self.kind)) {
            (Some(schema), _) => minke_extensions::prune(schema, object),
            (None, Some(fields)) => minke_fields::normalize(fields, object),
            (None, None) => Err(format!("the fields of {} are not known", self.kind)),
        }
    }

    /// A whole object in a body.
    pub(crate) fn decode(&self, document: Document, strictness: Strictness, findings: &Findings) -> Result<Value> {
        self.check(document, strictness, findings).map_err(|cause| {
            let version = self.api_version.rsplit('/').next().unwrap_or_default();
            Status::bad_request(format_args!(
                "{0} in version {version:?} cannot be handled as a {0}: {cause}",
                self.kind
            ))
        })
    }

    pub(super) fn check(
        &self,
        document: Document,
        strictness: Strictness,
        findings: &Findings,
    ) -> Result<Value, String> {
        let Document { value: mut object, duplicates } = document;
        // Older clients still send it, and it has the same fields.
        if self.kind == "Eviction" && self.schema.is_none() && object["apiVersion"] == "policy/v1beta1" {
            object.remove("apiVersion");
        }
        for (name, expected) in [("apiVersion", &*self.api_version), ("kind", self.kind)] {
            let is_left_out = object[name].is_null() || object[name] == "";
            if object[name] != expected && (!is_left_out || self.schema.is_some()) {
                return Err(format!("its {name} is {}, not {expected:?}", object[name]));
            }
            object.put(name, expected.into());
        }
        // An empty list asks for them to be cleared, and would not outlast normalizing.
        if object["metadata"]["managedFields"].as_array().is_some_and(Vec::is_empty) {
            object.at("metadata").at("managedFields").push(serde_json::Map::new());
        }
        let unknown = self.normalize(&mut object)?;
        let duplicates = duplicates.iter().map(|path| format!("duplicate field {path:?}"));
        let strays = unknown.iter().map(|path| format!("unknown field {path:?}")).chain(duplicates).take(MAX_STRAYS);
        match strictness {
            Strictness::Ignore => {}
            Strictness::Warn => strays.for_each(|stray| findings.warn(stray)),
            Strictness::Strict => {
                let strays: Vec<_> = strays.collect();
                if !strays.is_empty() {
                    return Err(format!("strict decoding error: {}", strays.join(", ")));
                }
            }
        }
        Ok(object)
    }
}

/// Gives the object the path's namespace, and sees that it has the path's name, if there is one.
pub(super) fn place(object: &mut Value, target: &Target) -> Result<()> {
    if !target.namespace.is_empty() && !["", &target.namespace].contains(&object.namespace()) {
        let message = "the namespace of the provided object does not match the namespace sent on the request";
        return Err(Status::bad_request(message));
    }
    if !target.name.is_empty() && object.name() != target.name {
        let (name, path) = (object.name(), &target.name);
        return Err(Status::bad_request(format!(
            "the name of the object ({name}) does not match the name on the URL ({path})"
        )));
    }
    object.at("metadata").put("namespace", Some(&*target.namespace).filter(|name| !name.is_empty()).into());
    Ok(())
}
