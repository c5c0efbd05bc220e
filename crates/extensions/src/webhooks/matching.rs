//! Whether a write is for a webhook.

use std::borrow::Cow;

use minke_model::{Attempt, Findings, Json, Kind, Operation, Status};
use minke_store::{Key, Store};
use serde_json::Value;

use super::Webhooks;
use super::hook::Hook;
use crate::cel::{self, Budget, Failure, Scope};

pub(super) fn operation_name(operation: Operation) -> &'static str {
    match operation {
        Operation::Create => "CREATE",
        Operation::Update => "UPDATE",
        Operation::Delete => "DELETE",
        Operation::Connect => "CONNECT",
    }
}

/// The kind as which the webhook wants to see the write: its own, or failing that one that serves the same objects.
pub(super) fn by_rules<'a>(webhooks: &Webhooks, hook: &Hook, attempt: &Attempt<'a>) -> Option<Cow<'a, Kind>> {
    // Or a broken webhook could keep itself from being removed.
    if attempt.kind.group == "admissionregistration.k8s.io" {
        return None;
    }
    let fits = |pattern: &str, name: &str| pattern == "*" || pattern == name;
    let has = |list: &Value, name: &str| list.texts().any(|pattern| fits(pattern, name));
    let is_named = |pattern: &str| {
        let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
        fits(resource, &attempt.kind.plural) && fits(subresource, attempt.subresource)
    };
    let other_scope = if attempt.kind.is_namespaced { "Cluster" } else { "Namespaced" };
    let mut rules = hook.config["rules"].items().iter().filter(|rule| {
        rule["resources"].texts().any(is_named)
            && has(&rule["operations"], operation_name(attempt.operation))
            && rule["scope"] != other_scope
    });
    let covers =
        |rule: &Value, kind: &Kind| has(&rule["apiGroups"], &kind.group) && has(&rule["apiVersions"], &kind.version);
    if rules.clone().any(|rule| covers(rule, attempt.kind)) {
        return Some(Cow::Borrowed(attempt.kind));
    }
    if hook.config["matchPolicy"] == "Exact" {
        return None;
    }
    let has_subresource = |kind: &Kind| attempt.subresource.is_empty() || kind.has(attempt.subresource);
    let equivalent =
        |rule| webhooks.equivalents(attempt.kind).into_iter().find(|it| covers(rule, it) && has_subresource(it));
    rules.find_map(equivalent).map(Cow::Owned)
}

pub(super) fn by_labels(store: &Store, hook: &Hook, attempt: &Attempt, object: &Value) -> Result<bool, Status> {
    // What has no metadata, such as the options of an exec, cannot have labels.
    let is_chosen = |it: &Value| it["metadata"].is_object() && hook.objects.matches(&it["metadata"]["labels"]);
    if !(hook.objects.is_empty() || is_chosen(object) || is_chosen(attempt.old)) {
        return Ok(false);
    }
    let is_namespace = attempt.kind.resource == "namespaces";
    if hook.namespaces.is_empty() || !(is_namespace || attempt.kind.is_namespaced) {
        return Ok(true);
    }
    if is_namespace && attempt.subresource.is_empty() && !object.is_null() {
        return Ok(hook.namespaces.matches(&object["metadata"]["labels"]));
    }
    let name = if is_namespace { attempt.name } else { attempt.namespace };
    let namespace =
        store.get(&Key::new("namespaces", "", name)).ok_or_else(|| Status::not_found("namespaces", name))?;
    Ok(hook.namespaces.matches_with(|key| namespace.label(key)))
}

/// A condition that cannot be evaluated counts as true: a needless call does less harm than a write let through.
pub(super) fn by_conditions(
    hook: &Hook,
    attempt: &Attempt,
    request: &Value,
    findings: &Findings,
) -> Result<bool, Status> {
    let conditions = hook.config["matchConditions"].items();
    if conditions.is_empty() {
        return Ok(true);
    }
    let budget = Budget::start();
    let mut scope = Scope::new(&budget);
    let objects = ["object", "oldObject"];
    objects.iter().for_each(|name| scope.bind(name, cel::untyped(&request[name])));
    let rest = request.entries().filter(|(name, _)| !objects.contains(name)).map(|(name, value)| (name, value.clone()));
    scope.bind("request", cel::untyped(&rest.collect()));

    let (mut error, mut doubts) = (None, Vec::new());
    for condition in conditions {
        let source = condition["expression"].text();
        match scope.test(source) {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            Err(Failure::Unsupported(cause)) => doubts.push((condition["name"].text(), cause)),
            Err(Failure::Error(cause)) => error = Some(format!("expression '{source}' resulted in error: {cause}")),
            Err(Failure::TooCostly) => error = Some(format!("expression '{source}' takes too long")),
        }
    }
    for (name, cause) in doubts {
        findings.warn(format_args!("minke took condition {name:?} of webhook {:?} as true: {cause}", hook.name()));
    }
    match error {
        Some(cause) if !hook.may_fail() => Err(Status::forbidden(&attempt.kind.resource, attempt.name, cause)),
        error => Ok(error.is_none()),
    }
}
