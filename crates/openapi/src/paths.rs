//! A kind's paths and operations. Clients read them to find a resource's kind, and which options and patches it takes.

use minke_fields::Struct;
use minke_model::{Json, Kind, Verb};
use serde_json::{Value, json};

use crate::Version;
use crate::schemas::{self, Named, PATCH};

type Parameters = &'static [(&'static str, &'static str)];

const SELECTING: Parameters = &[
    ("continue", "string"),
    ("fieldSelector", "string"),
    ("labelSelector", "string"),
    ("limit", "integer"),
    ("resourceVersion", "string"),
    ("resourceVersionMatch", "string"),
    ("timeoutSeconds", "integer"),
];
const WATCHING: Parameters =
    &[("allowWatchBookmarks", "boolean"), ("sendInitialEvents", "boolean"), ("watch", "boolean")];
const WRITING: Parameters = &[("dryRun", "string"), ("fieldManager", "string"), ("fieldValidation", "string")];
const FORCING: Parameters = &[("force", "boolean")];
const DELETING: Parameters = &[
    ("dryRun", "string"),
    ("gracePeriodSeconds", "integer"),
    ("orphanDependents", "boolean"),
    ("propagationPolicy", "string"),
];

/// Custom resources take all but the last.
const PATCH_TYPES: [&str; 4] = [
    "application/apply-patch+yaml",
    "application/json-patch+json",
    "application/merge-patch+json",
    "application/strategic-merge-patch+json",
];

pub(crate) fn prefix(kind: &Kind) -> String {
    format!("/{}/{}", if kind.group.is_empty() { "api" } else { "apis" }, kind.api_version())
}

/// Whether this is its [`prefix`].
pub(crate) fn is_under(kind: &Kind, prefix: &str) -> bool {
    match prefix.strip_prefix("/apis/") {
        Some(rest) => !kind.group.is_empty() && rest.split_once('/') == Some((&kind.group, &kind.version)),
        None => kind.group.is_empty() && prefix.strip_prefix("/api/") == Some(&kind.version),
    }
}

/// A subresource's verbs, and its type if that is not the resource's. Streams have no schema, and are left out.
pub(crate) fn subresource(name: &str) -> (&'static [Verb], Option<Struct>) {
    use Verb::{Create, Get, Patch, Update};
    match name {
        "attach" | "exec" | "log" | "portforward" | "proxy" => (&[], None),
        "binding" => (&[Create], Some(Struct::Binding)),
        "eviction" => (&[Create], Some(Struct::Eviction)),
        "finalize" => (&[Update], None),
        "scale" => (&[Get, Update, Patch], Some(Struct::Scale)),
        "token" => (&[Create], Some(Struct::AuthenticationV1TokenRequest)),
        _ => (&[Get, Update, Patch], None),
    }
}

pub(crate) fn of(kind: &Kind, version: Version) -> Vec<(String, Value)> {
    use Verb::{Create, Delete, DeleteCollection, Get, List, Patch, Update};
    let (prefix, plural) = (prefix(kind), &kind.plural);
    let (scope, scope_path) = if kind.is_namespaced { ("Namespaced", "/namespaces/{namespace}") } else { ("", "") };
    let collection = format!("{prefix}{scope_path}/{plural}");
    let mut paths = Vec::new();
    let mut add = |path: String, verbs: &[Verb], subject: &Named, noun: String| {
        let mut item = Value::Null;
        for verb in verbs {
            Operation { kind, subject, version }.add(&mut item, *verb, &noun);
        }
        if !item.is_null() {
            for name in ["name", "namespace"].into_iter().filter(|name| path.contains(&format!("{{{name}}}"))) {
                item.at("parameters").push(parameter(version, name, "path", "string"));
            }
            paths.push((path, item));
        }
    };
    let served = |verbs: &[Verb]| verbs.iter().copied().filter(|verb| kind.verbs.contains(verb)).collect::<Vec<_>>();
    let (itself, noun) = (Named::kind(kind), format!("{scope}{}", kind.kind));
    if kind.is_namespaced {
        add(format!("{prefix}/{plural}"), &served(&[List]), &itself, format!("{}ForAllNamespaces", kind.kind));
    }
    add(collection.clone(), &served(&[List, Create, DeleteCollection]), &itself, noun.clone());
    add(format!("{collection}/{{name}}"), &served(&[Get, Update, Patch, Delete]), &itself, noun.clone());
    for name in &kind.subresources {
        let (verbs, of) = subresource(name);
        let (other, noun) = (of.map(Named::built_in), format!("{noun}{}", capitalized(name)));
        add(format!("{collection}/{{name}}/{name}"), verbs, other.as_ref().unwrap_or(&itself), noun);
    }
    paths
}

struct Operation<'a> {
    kind: &'a Kind,
    /// What is read or written.
    subject: &'a Named,
    version: Version,
}

impl Operation<'_> {
    fn add(&self, item: &mut Value, verb: Verb, noun: &str) {
        let Self { kind, subject, version } = *self;
        let [status, options] = [Struct::Status, Struct::DeleteOptions].map(schemas::name);
        let (list, own) = (Named::list(kind).name, subject.name.as_str());
        let (method, action, word, queries, body, answer): (_, _, _, &[Parameters], _, &str) = match verb {
            Verb::Create => ("post", "post", "create", &[WRITING], Some(own), own),
            Verb::Delete => ("delete", "delete", "delete", &[DELETING], Some(&*options), &status),
            Verb::DeleteCollection => {
                ("delete", "deletecollection", "delete", &[DELETING, SELECTING], Some(&*options), &status)
            }
            Verb::Get => ("get", "get", "read", &[], None, own),
            Verb::List | Verb::Watch => ("get", "list", "list", &[SELECTING, WATCHING], None, &list),
            Verb::Patch => ("patch", "patch", "patch", &[WRITING, FORCING], Some(PATCH), own),
            Verb::Update => ("put", "put", "replace", &[WRITING], Some(own), own),
        };
        let group = if kind.group.is_empty() { "core" } else { kind.group.trim_end_matches(".k8s.io") };
        let group: String = group.split(['.', '-']).map(capitalized).collect();
        let many = if verb == Verb::DeleteCollection { "Collection" } else { "" };
        let operation = item.at(method);
        *operation = json!({
            "operationId": format!("{word}{group}{}{many}{noun}", capitalized(&kind.version)),
            "x-kubernetes-action": action,
            "x-kubernetes-group-version-kind": subject.identity,
        });
        for (name, of) in queries.iter().copied().flatten() {
            operation.at("parameters").push(parameter(version, name, "query", of));
        }
        if let Some(body) = body {
            self.take(operation, body, verb);
        }
        let (code, description) = if verb == Verb::Create { ("201", "Created") } else { ("200", "OK") };
        let schema = version.reference(answer);
        *operation.at("responses").at(code) = match version {
            Version::V2 => json!({"description": description, "schema": schema}),
            Version::V3 => json!({"description": description, "content": {"application/json": {"schema": schema}}}),
        };
    }

    fn take(&self, operation: &mut Value, body: &str, verb: Verb) {
        let media_types = match verb {
            Verb::Patch if self.kind.schema.is_some() => &PATCH_TYPES[..3],
            Verb::Patch => &PATCH_TYPES[..],
            _ => &["*/*"],
        };
        let (schema, is_required) =
            (self.version.reference(body), !matches!(verb, Verb::Delete | Verb::DeleteCollection));
        if self.version == Version::V2 {
            operation.put("consumes", media_types.into());
            operation
                .at("parameters")
                .push(json!({"name": "body", "in": "body", "required": is_required, "schema": schema}));
        } else {
            let request = operation.at("requestBody");
            request.put("required", is_required.into());
            media_types.iter().for_each(|each| request.at("content").at(each).put("schema", schema.clone()));
        }
    }
}

fn parameter(version: Version, name: &str, place: &str, of: &str) -> Value {
    let mut parameter = json!({"name": name, "in": place});
    if place == "path" {
        parameter.put("required", true.into());
    }
    if version == Version::V2 { &mut parameter } else { parameter.at("schema") }.put("type", of.into());
    parameter
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
