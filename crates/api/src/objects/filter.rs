//! Which objects a list, a watch or a delete of many is about.

use std::sync::Arc;

use minke_model::{FieldSelector, Kind, LabelSelector, Sieve, Status};
use minke_store::Object;
use serde_json::Value;

use super::convert::{BATCH, is_served_as_stored, rewrite_as_served, to_served};
use crate::Result;
use crate::call::Call;
use crate::request::ListOptions;
use crate::server::Server;

const NAME: &str = "metadata.name";
const NAMESPACE: &str = "metadata.namespace";

pub(crate) struct Filter {
    kind: Arc<Kind>,
    /// These two are empty for any.
    namespace: String,
    name: String,
    labels: LabelSelector,
    fields: FieldSelector,
    /// Whether it selects by a custom resource's own fields, which it may take a conversion webhook to tell.
    pub needs_narrowing: bool,
}

impl Filter {
    pub(crate) fn new(call: &Call, options: &ListOptions) -> Result<Self> {
        let inner_fields = || options.fields.fields().filter(|field| ![NAME, NAMESPACE].contains(field));
        if let Some(field) = inner_fields().find(|field| call.kind.rules.selected(&Value::Null, field).is_none()) {
            return Err(Status::bad_request(format_args!("field label not supported: {field}")));
        }
        Ok(Self {
            kind: call.kind.clone(),
            namespace: call.target.namespace.clone(),
            name: call.target.name.clone(),
            labels: options.labels.clone(),
            fields: options.fields.clone(),
            needs_narrowing: call.kind.schema.is_some() && inner_fields().next().is_some(),
        })
    }

    pub(super) fn has_selector(&self) -> bool {
        !self.labels.is_empty() || self.fields.fields().next().is_some()
    }

    pub(super) fn namespace(&self) -> &str {
        &self.namespace
    }

    /// All that can be told with no call. What it lets through has yet to pass [`Self::narrow`].
    pub(crate) fn may_match(&self, object: &Object) -> bool {
        let is = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
        is(&self.namespace, &object.key.namespace)
            && is(&self.name, &object.key.name)
            && self.labels.matches_with(|key| object.label(key))
            && (self.needs_narrowing || self.has_fields(object, None))
    }

    /// Those that do match. It may stop once it has found more than `enough`.
    pub(super) async fn narrow(
        &self,
        server: &Server,
        candidates: Vec<Arc<Object>>,
        enough: usize,
    ) -> Result<Vec<Arc<Object>>> {
        if !self.needs_narrowing {
            return Ok(candidates);
        }
        let mut found = Vec::new();
        for batch in candidates.chunks(BATCH) {
            let mut values = Vec::from_iter(batch.iter().map(|object| object.value()));
            to_served(server, &self.kind, &mut values).await?;
            for (object, value) in batch.iter().zip(values) {
                found.extend(self.has_fields(object, Some(value)).then(|| object.clone()));
            }
            if found.len() > enough {
                break;
            }
        }
        Ok(found)
    }

    /// The object, if there is one and it matches.
    pub(super) async fn select(&self, server: &Server, object: Option<&Arc<Object>>) -> Result<Option<Arc<Object>>> {
        match object.filter(|object| self.may_match(object)).cloned() {
            // Boxed, so that every other watch does not carry the state of a conversion.
            Some(object) if self.needs_narrowing => Ok(Box::pin(self.narrow(server, vec![object], 1)).await?.pop()),
            object => Ok(object),
        }
    }

    fn has_fields(&self, object: &Object, mut served: Option<Value>) -> bool {
        self.fields.matches(|field: &str| match field {
            NAME => object.key.name.clone(),
            NAMESPACE => object.key.namespace.clone(),
            _ => self.kind.rules.selected(served.get_or_insert_with(|| self.parse(object)), field).unwrap_or_default(),
        })
    }

    /// Of a built-in kind.
    fn parse(&self, object: &Object) -> Value {
        if is_served_as_stored(&self.kind) {
            return object.part(Sieve::OUTLINE);
        }
        let mut value = object.value();
        rewrite_as_served(&self.kind, &mut value);
        value
    }
}
