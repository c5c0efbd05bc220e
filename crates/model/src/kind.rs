//! A served resource, and the rules that it adds to those that all have.

use std::sync::Arc;

use serde_json::Value;

use crate::formats::{self, Format};
use crate::{At, Findings, Json, Schema, time};

/// One version of a resource.
#[derive(Clone)]
pub struct Kind {
    /// Empty for the core group.
    pub group: String,
    pub version: String,
    pub kind: String,
    pub list_kind: String,
    pub plural: String,
    pub singular: String,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub is_namespaced: bool,
    pub verbs: &'static [Verb],
    pub subresources: Vec<&'static str>,
    /// Where the `scale` subresource finds its values, if there is one.
    pub scale: Option<Scale>,
    /// The plural and the group: `pods`, or `deployments.apps`.
    pub resource: String,
    /// The resource under which the store has it. It differs only for a view of another group's objects.
    pub stored_as: String,
    /// The `apiVersion` in which it is written to the store.
    pub stored_version: String,
    /// For a custom resource, its `openAPIV3Schema`.
    pub schema: Option<Arc<Schema>>,
    /// Sent with every write of a kind that nothing enforces, or that is deprecated.
    pub warning: Option<String>,
    pub rules: Arc<dyn Rules>,
}

/// Paths of field names, each after a dot: `.spec.replicas`.
#[derive(Clone)]
pub struct Scale {
    pub wanted: String,
    pub actual: String,
    /// To a label selector, a map of labels or a string. Empty if there is none.
    pub selector: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Create,
    Delete,
    DeleteCollection,
    Get,
    List,
    Patch,
    Update,
    Watch,
}

impl Verb {
    pub const ALL: &[Self] = {
        use Verb::*;
        &[Create, Delete, DeleteCollection, Get, List, Patch, Update, Watch]
    };

    pub fn name(self) -> &'static str {
        ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"][self as usize]
    }
}

impl Kind {
    /// A namespaced kind with every verb and no subresource, stored as it is served.
    pub fn new(api_version: &str, kind: &str, plural: &str, rules: impl Rules + 'static) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = if group.is_empty() { plural.into() } else { format!("{plural}.{group}") };
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            list_kind: format!("{kind}List"),
            plural: plural.into(),
            singular: kind.to_lowercase(),
            short_names: Vec::new(),
            categories: Vec::new(),
            is_namespaced: true,
            verbs: Verb::ALL,
            subresources: Vec::new(),
            scale: None,
            stored_as: resource.clone(),
            resource,
            stored_version: api_version.into(),
            schema: None,
            warning: None,
            rules: Arc::new(rules),
        }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub fn has(&self, subresource: &str) -> bool {
        self.subresources.contains(&subresource)
    }
}

/// What a write starts from.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    /// None for a create.
    pub old: Option<&'a Value>,
    /// Empty for the object itself. A change of scale counts as one of the object.
    pub subresource: &'a str,
}

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    /// `string`, `integer`, `number`, `boolean` or `date`.
    pub kind: String,
    pub format: String,
    pub description: String,
    /// Above 0, only `-o wide` shows it.
    pub priority: i64,
}

impl Column {
    pub fn new(name: &str, kind: &str) -> Self {
        let format = if name == "Name" { "name" } else { "" };
        Self { name: name.into(), kind: kind.into(), format: format.into(), description: String::new(), priority: 0 }
    }

    pub fn wide(self) -> Self {
        Self { priority: 1, ..self }
    }
}

/// What is particular to a kind, as pure functions of objects whose fields have the right types.
///
/// A write passes through these in turn: `default`, the field manager, mutating admission (and `default` again),
/// the common rules, `drop_gated`, `prepare`, `validate`, validating admission.
///
/// The common rules own `metadata`. For a kind with a `status` subresource they also drop the status of a create, keep
/// the old status in an update, and keep all but the status and the metadata in an update of the status.
pub trait Rules: Send + Sync {
    /// Fills in what the client left out.
    fn default(&self, _object: &mut Value) {}

    /// Takes out the fields whose feature gates are off, with a warning for each.
    fn drop_gated(&self, _object: &mut Value, _findings: &Findings) {}

    /// Sets what the server decides, and puts back what this write may not change.
    fn prepare(&self, _object: &mut Value, _write: Write) {}

    /// Checks all but the form of the common metadata.
    fn validate(&self, _object: &At, _write: Write) {}

    fn name_format(&self) -> Format {
        formats::dns_subdomain
    }

    /// Whether it has a `metadata.generation`, which starts at 1 and rises with [`Self::is_new_generation`].
    fn has_generation(&self) -> bool {
        false
    }

    fn is_new_generation(&self, object: &Value, old: &Value) -> bool {
        object["spec"] != old["spec"]
    }

    /// Whether a create keeps the status that it was sent, although the kind has a `status` subresource.
    fn is_created_with_status(&self) -> bool {
        false
    }

    /// Whether an update of an object that does not exist creates it.
    fn is_created_by_update(&self) -> bool {
        false
    }

    /// Whether an update must name the resource version that it replaces.
    fn needs_version_to_update(&self) -> bool {
        false
    }

    /// Whether a delete answers with the object that has gone, in place of a Status.
    fn returns_deleted(&self) -> bool {
        false
    }

    /// The seconds that a delete gives it, given those asked for. None if the kind has no grace period.
    fn grace(&self, _object: &Value, _asked: Option<i64>) -> Option<i64> {
        None
    }

    /// The value that a field selector sees, for a field other than the name and the namespace.
    /// None if the field cannot be selected, whatever the object, which may be null.
    /// Of a built-in kind it may be given only the [outline](crate::Sieve::OUTLINE).
    fn selected(&self, _object: &Value, _field: &str) -> Option<String> {
        None
    }

    /// Fits an object from the store to what the version that it is stored in has now, before any conversion.
    fn refresh_stored(&self, _object: &mut Value) {}

    /// Rewrites an object from the stored version to this one. The caller sets `apiVersion`.
    fn to_served(&self, _object: &mut Value) {}

    /// The reverse.
    fn to_stored(&self, _object: &mut Value) {}

    fn columns(&self) -> Vec<Column> {
        vec![Column::new("Name", "string"), Column::new("Age", "string")]
    }

    /// One cell for each column.
    fn cells(&self, object: &Value) -> Vec<Value> {
        vec![object.name().into(), time::age(&object["metadata"]["creationTimestamp"]).into()]
    }
}
