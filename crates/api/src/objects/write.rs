//! One try at a write: admission, the rules, and the commit.

use std::sync::Arc;

use bytes::Bytes;
use minke_merge::Writer;
use minke_model::{Attempt, Json, Operation, Status};
use minke_store::Object;
use serde_json::Value;

use super::commit::Commit;
use super::convert::{is_served_as_stored, served_json, to_served, to_stored};
use super::decode::{Decoder, place};
use super::rules::{is_released, prepare};
use crate::Result;
use crate::call::Call;
use crate::catalog::DEFINITIONS;
use crate::request::WriteOptions;

pub(crate) struct Write<'a> {
    pub call: &'a Call<'a>,
    pub options: &'a WriteOptions,
    /// None for a create.
    pub stored: Option<&'a Arc<Object>>,
    /// That object as it is served, or null.
    pub old: &'a Value,
}

impl<'a> Call<'a> {
    pub(crate) fn writer<'b>(&'b self, decoder: &'b Decoder, options: &'b WriteOptions) -> Writer<'b> {
        let unowned: &[&str] = match self.target.subresource.as_str() {
            "status" if self.kind.schema.is_some() => &["metadata", "spec"],
            "status" => &["spec"],
            "" | "finalize" | "resize" | "ephemeralcontainers" if self.kind.has("status") => &["status"],
            _ => &[],
        };
        let (manager, subresource) = (&options.manager, &self.target.subresource);
        Writer { manager, api_version: &decoder.api_version, subresource, layout: decoder.layout(), unowned }
    }

    /// Mutating admission. The object is null for a delete.
    pub(crate) async fn mutate(&self, attempt: &Attempt<'_>, object: &mut Value) -> Result<()> {
        let server = self.server;
        server.admission.mutate(attempt, object, self.findings)?;
        // What a webhook has added, such as a container, needs the same as the rest.
        if server.webhooks.mutate(attempt, object, self.findings).await? {
            place(object, &self.target)?;
            server.admission.mutate(attempt, object, self.findings)?;
        }
        Ok(())
    }

    /// Validating admission.
    pub(crate) async fn approve(&self, attempt: &Attempt<'_>, object: &Value) -> Result<()> {
        self.server.access.check_write(attempt, object)?;
        self.server.admission.validate(attempt, object, self.findings)?;
        self.server.webhooks.validate(attempt, object, self.findings).await
    }

    /// Both, for an object that is not stored, or for none.
    pub(crate) async fn admit(&self, attempt: &Attempt<'_>, object: &mut Value) -> Result<()> {
        self.mutate(attempt, object).await?;
        self.approve(attempt, object).await
    }
}

impl Write<'_> {
    fn attempt<'b>(&'b self, name: &'b str) -> Attempt<'b> {
        let operation = if self.stored.is_some() { Operation::Update } else { Operation::Create };
        Attempt { name, ..self.call.attempt(operation, self.old, self.options) }
    }

    pub(super) async fn mutate(&self, object: &mut Value) -> Result<()> {
        let name = object.name().to_owned();
        self.call.mutate(&self.attempt(&name), object).await?;
        Decoder::of(&self.call.kind).normalize(object).map_err(Status::internal)?;
        self.call.kind.rules.default(object);
        Ok(())
    }

    /// Returns the object as it is served now. None if another write came first.
    pub(crate) async fn finish(&self, mut object: Value) -> Result<Option<Bytes>> {
        let Call { server, kind, findings, target, .. } = self.call;
        // A change of scale has been admitted as a Scale, and is then an update like any other.
        let subresource = if target.subresource == "scale" { "" } else { &target.subresource };
        let write = minke_model::Write { old: self.stored.map(|_| self.old), subresource };
        if let Some(warning) = kind.warning.as_ref().filter(|_| subresource.is_empty()) {
            findings.warn(warning);
        }
        prepare(kind, &mut object, write, findings)?;

        let commit = self.approved(&mut object, write).await?;
        let _naming = if kind.resource == DEFINITIONS { Some(self.accept_names(&mut object).await) } else { None };

        if self.options.is_dry_run {
            to_stored(server, kind, &mut object).await?;
            to_served(server, kind, std::slice::from_mut(&mut object)).await?;
            return Ok((self.stored.is_some() || !commit.is_name_taken()).then(|| object.to_string().into()));
        }
        if self.stored.is_some() && self.old.is_deleting() && is_released(kind, &object) {
            return Ok(commit.delete().await?.then(|| object.to_string().into()));
        }
        minke_merge::keep_times(self.old, &mut object);
        to_stored(server, kind, &mut object).await?;
        if self.stored.is_none() {
            // Either may have gone while a webhook was asked, and nothing would then ever remove the object.
            server.admission.check_namespace(&self.attempt(object.name()), &object)?;
            self.check_definition(&object)?;
        }
        let stored = match self.stored {
            Some(stored) if is_served_as_stored(kind) && object == *self.old => Some(stored.clone()),
            Some(stored) if !is_served_as_stored(kind) && object == stored.value() => Some(stored.clone()),
            _ => commit.put(object).await?,
        };
        let Some(stored) = stored else { return Ok(None) };
        Ok(Some(served_json(server, kind, stored).await?))
    }

    /// Validation and validating admission. A webhook sees a Service with its addresses, but must not hold other
    /// Services up, so if one of those takes an address meanwhile they are chosen again.
    async fn approved(&self, object: &mut Value, write: minke_model::Write<'_>) -> Result<Commit> {
        let Call { server, kind, findings, target, .. } = self.call;
        let unassigned = if kind.resource == "services" { Some(object.clone()) } else { None };
        loop {
            if let Some(unassigned) = &unassigned {
                object.clone_from(unassigned);
                server.allocations.lock().await.assign(object, write.old, findings)?;
            }
            self.validate(object, write)?;
            if target.subresource != "scale" {
                self.call.approve(&self.attempt(object.name()), object).await?;
            }
            let commit = Commit::begin(server, self.call.key(object.name()), self.stored).await;
            if commit.are_addresses_free(object, self.old) {
                return Ok(commit);
            }
        }
    }

    /// A custom resource is created only while its definition stays.
    pub(super) fn check_definition(&self, object: &Value) -> Result<()> {
        let Call { server, kind, .. } = self.call;
        if kind.schema.is_none() {
            return Ok(());
        }
        let definitions = server.catalog.definitions();
        if definitions.iter().find(|it| it.name == kind.resource).ok_or_else(Status::no_such_path)?.is_deleting {
            let cause = "create not allowed while custom resource definition is terminating";
            return Err(Status::forbidden(&kind.resource, object.name(), cause));
        }
        Ok(())
    }

    async fn accept_names(&self, definition: &mut Value) -> tokio::sync::MutexGuard<'_, ()> {
        let server = self.call.server;
        let turn = server.naming.lock().await;
        let mut others = server.catalog.all();
        others.retain(|kind| kind.schema.is_none() || kind.resource != definition.name());
        minke_extensions::accept_names(definition, &others);
        turn
    }

    fn validate(&self, object: &Value, write: minke_model::Write) -> Result<()> {
        let (kind, root) = (&self.call.kind, self.call.findings.at(object));
        minke_kinds::metadata(&root, kind, write.old);
        kind.rules.validate(&root, write);
        minke_extensions::check_conditions(kind, &root);
        let faults = self.call.findings.take_faults();
        // A view's objects are refused as those of the group that stores them.
        let group = kind.stored_as.split_once('.').unwrap_or_default().1;
        if faults.is_empty() { Ok(()) } else { Err(Status::invalid_as(group, &kind.kind, object.name(), &faults)) }
    }
}
