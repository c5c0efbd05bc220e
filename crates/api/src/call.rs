//! One authorized request for a resource.

use std::sync::Arc;

use http::HeaderMap;
use http::header::USER_AGENT;
use minke_model::{Attempt, Findings, Kind, Operation, Status, User, Verb};
use minke_store::{Key, Object};
use serde_json::Value;

use crate::request::{Query, Target, WriteOptions, header};
use crate::server::Server;
use crate::{Result, subresources};

pub(crate) struct Call<'a> {
    pub server: &'a Arc<Server>,
    pub user: &'a User,
    pub kind: Arc<Kind>,
    pub target: Target,
    pub query: Query,
    pub agent: String,
    pub findings: &'a Findings,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        server: &'a Arc<Server>,
        user: &'a User,
        kind: Arc<Kind>,
        target: Target,
        query: Query,
        headers: &HeaderMap,
        findings: &'a Findings,
    ) -> Self {
        Self { server, user, kind, target, query, agent: header(headers, USER_AGENT).into(), findings }
    }

    /// Sees that the path names something. One that puts a cluster's object in a namespace would be authorized by that
    /// namespace's roles.
    pub(crate) fn check_path(&self) -> Result<()> {
        let (kind, Target { namespace, name, subresource, rest, .. }) = (&self.kind, &self.target);
        let is_in_scope =
            if kind.is_namespaced { !namespace.is_empty() || name.is_empty() } else { namespace.is_empty() };
        let has_subresource = subresource.is_empty() || kind.has(subresource);
        if !is_in_scope || !has_subresource || !rest.is_empty() && subresource != "proxy" {
            return Err(Status::no_such_path());
        }
        Ok(())
    }

    /// The verb, if what the path names takes it.
    pub(crate) fn allowed_verb(&self) -> Result<Verb> {
        let (kind, Target { namespace, name, subresource, verb, .. }) = (&self.kind, &self.target);
        let verbs = if subresource.is_empty() { kind.verbs } else { subresources::describe(kind, subresource).verbs };
        let fits = |verb: &Verb| match verb {
            Verb::Create => name.is_empty() == subresource.is_empty(),
            Verb::Update | Verb::Patch => !name.is_empty(),
            _ => true,
        };
        let spans_namespaces = kind.is_namespaced && namespace.is_empty();
        let verb = verb.filter(|verb| !spans_namespaces || matches!(verb, Verb::List | Verb::Watch));
        verb.filter(|verb| verbs.contains(verb) && fits(verb)).ok_or_else(method_not_allowed)
    }

    pub(crate) fn key(&self, name: &str) -> Key {
        Key::new(&self.kind.stored_as, &self.target.namespace, name)
    }

    /// The object that the path names.
    pub(crate) fn stored(&self) -> Result<Arc<Object>> {
        self.server.store().get(&self.key(&self.target.name)).ok_or_else(|| self.not_found())
    }

    pub(crate) fn not_found(&self) -> Status {
        Status::not_found(&self.kind.resource, &self.target.name)
    }

    pub(crate) fn attempt<'b>(
        &'b self,
        operation: Operation,
        old: &'b Value,
        options: &'b WriteOptions,
    ) -> Attempt<'b> {
        Attempt {
            user: self.user,
            operation,
            kind: &self.kind,
            subresource: &self.target.subresource,
            namespace: &self.target.namespace,
            name: &self.target.name,
            old,
            options: &options.for_admission,
            is_dry_run: options.is_dry_run,
        }
    }
}

pub(crate) fn method_not_allowed() -> Status {
    Status::new(405, "MethodNotAllowed", "the server does not allow this method on the requested resource").of("", "")
}
