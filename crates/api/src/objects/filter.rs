//! Which objects a list, a watch or a delete of many is about.

use std::sync::Arc;

use minke_model::{FieldSelector, Kind, LabelSelector, Status};
use minke_store::Object;
use serde_json::Value;

use super::convert::{is_served_as_stored, rewrite_as_served};
use crate::Result;
use crate::call::Call;
use crate::request::ListOptions;

const NAME: &str = "metadata.name";
const NAMESPACE: &str = "metadata.namespace";

pub(super) struct Filter {
    kind: Arc<Kind>,
    /// These two are empty for any.
    namespace: String,
    name: String,
    labels: LabelSelector,
    fields: FieldSelector,
}

impl Filter {
    pub(super) fn new(call: &Call, options: &ListOptions) -> Result<Self> {
        let mut inner_fields = options.fields.fields().filter(|field| ![NAME, NAMESPACE].contains(field));
        if let Some(field) = inner_fields.find(|field| call.kind.rules.selected(&Value::Null, field).is_none()) {
            return Err(Status::bad_request(format_args!("field label not supported: {field}")));
        }
        Ok(Self {
            kind: call.kind.clone(),
            namespace: call.target.namespace.clone(),
            name: call.target.name.clone(),
            labels: options.labels.clone(),
            fields: options.fields.clone(),
        })
    }

    pub(super) fn has_selector(&self) -> bool {
        !self.labels.is_empty() || self.fields.fields().next().is_some()
    }

    pub(super) fn namespace(&self) -> &str {
        &self.namespace
    }

    pub(super) fn matches(&self, object: &Object) -> bool {
        let is = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
        let mut parsed = None;
        let field = |field: &str| match field {
            NAME => object.key.name.clone(),
            NAMESPACE => object.key.namespace.clone(),
            _ => self.kind.rules.selected(parsed.get_or_insert_with(|| self.parse(object)), field).unwrap_or_default(),
        };
        is(&self.namespace, &object.key.namespace)
            && is(&self.name, &object.key.name)
            && self.labels.matches_with(|key| object.label(key))
            && self.fields.matches(field)
    }

    fn parse(&self, object: &Object) -> Value {
        let mut value = object.value();
        if !is_served_as_stored(&self.kind) {
            self.kind.rules.refresh_stored(&mut value);
            rewrite_as_served(&self.kind, &mut value);
        }
        value
    }
}
