//! The checks of `metadata` that every kind has, custom ones too.

use std::collections::BTreeSet;

use minke_model::formats::{self, Format};
use minke_model::{At, Json, Kind};
use serde_json::Value;

use crate::checks::{self, Checks, NOT_NEGATIVE};

const STANDARD_FINALIZERS: [&str; 3] = ["kubernetes", "orphan", "foregroundDeletion"];

/// The built-in resources and groups that take a finalizer with no domain, as custom resources do.
const TAKE_ANY_FINALIZER: [&str; 7] = [
    "events",
    "poddisruptionbudgets.policy",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "coordination.k8s.io",
    "node.k8s.io",
];

/// Checks the metadata of a whole object, against the one that it replaces if there is one.
pub fn metadata(object: &At, kind: &Kind, old: Option<&Value>) {
    let metadata = object.field("metadata");
    match old {
        None => identity(&metadata, kind),
        Some(old) => change(&metadata, old),
    }
    metadata.field("generation").within(NOT_NEGATIVE);
    checks::labels(&metadata.field("labels"));
    checks::annotations(&metadata.field("annotations"));
    owners(&metadata.field("ownerReferences"));
    finalizers(&metadata, kind, old);
}

fn identity(metadata: &At, kind: &Kind) {
    let (name, namespace) = (metadata.field("name"), metadata.field("namespace"));
    let format = kind.rules.name_format();
    prefix(&metadata.field("generateName"), format);
    if name.is_blank() {
        name.required("name or generateName is required");
    } else if let Err(requirement) = format(name.text()).and(checks::path_segment(name.text())) {
        name.invalid(requirement);
    }
    if kind.is_namespaced {
        namespace.needs(formats::dns_label);
    } else if !namespace.is_blank() {
        namespace.forbidden("not allowed on this type");
    }
}

/// The start of a name is as a name, but that it may end with a dash.
fn prefix(prefix: &At, format: Format) {
    let Some(text) = prefix.as_str().filter(|text| !text.is_empty()) else { return };
    let whole = match text.strip_suffix('-').and_then(|start| start.char_indices().next_back()) {
        Some((last, _)) => format!("{}a", &text[..last]),
        None => text.into(),
    };
    if let Err(requirement) = format(&whole) {
        prefix.invalid(requirement);
    }
}

fn change(metadata: &At, old: &Value) {
    for field in ["name", "namespace", "uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"] {
        metadata.field(field).immutable(&old["metadata"][field]);
    }
    let generation = metadata.field("generation");
    generation.check(generation.as_i64() >= old["metadata"]["generation"].as_i64(), "must not be decremented");
    if old.is_deleting() {
        let had: BTreeSet<_> = old["metadata"]["finalizers"].texts().collect();
        if let Some(added) = metadata["finalizers"].texts().find(|name| !had.contains(name)) {
            let why = "no new finalizers can be added if the object is being deleted";
            metadata.field("finalizers").forbidden(format_args!("{why}, and {added:?} is new"));
        }
    }
}

/// As upstream's, these faults do not say which of the references has them.
fn owners(list: &At) {
    for owner in list.items().iter().map(|owner| list.holding(owner)) {
        let api_version = owner["apiVersion"].text();
        let version = api_version.split_once('/').map_or(api_version, |(_, version)| version);
        owner.field("apiVersion").check(!version.is_empty() && !version.contains('/'), "must name a version");
        for field in ["kind", "name", "uid"].map(|name| owner.field(name)) {
            field.check(!field.is_blank(), "must not be empty");
        }
        owner.check(api_version != "v1" || owner["kind"] != "Event", "an Event cannot be an owner");
    }
    let controllers = list.items().iter().filter(|owner| owner["controller"] == true);
    list.check(controllers.count() <= 1, "Only one reference can have Controller set to true");
}

fn finalizers(metadata: &At, kind: &Kind, old: Option<&Value>) {
    let list = metadata.field("finalizers");
    list.texts().for_each(|name| list.has_text(name, formats::qualified_name));
    let has = |wanted| list.texts().any(|name| name == wanted);
    list.check(!(has("orphan") && has("foregroundDeletion")), "orphan and foregroundDeletion exclude each other");

    let had: BTreeSet<_> = old.into_iter().flat_map(|old| old["metadata"]["finalizers"].texts()).collect();
    let takes_any = [&kind.resource, &kind.group].iter().any(|name| TAKE_ANY_FINALIZER.contains(&name.as_str()));
    for finalizer in metadata.each("finalizers").filter(|name| !had.contains(name.text())) {
        match finalizer_owner(finalizer.text()) {
            Ok(()) => {}
            Err(advice) if kind.schema.is_some() => list.warn(format_args!("{}: {advice}", finalizer.quoted())),
            Err(requirement) => finalizer.check(takes_any, requirement),
        }
    }
}

/// A finalizer's name says whose it is.
pub(crate) fn finalizer_owner(name: &str) -> Result<(), &'static str> {
    let is_owned = name.contains('/') || STANDARD_FINALIZERS.contains(&name);
    checks::rule(is_owned, "a finalizer that is not a standard one needs a domain, as in example.com/cleanup")
}
