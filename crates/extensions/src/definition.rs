//! The rules of CustomResourceDefinition itself.
//!
//! Upstream checks an older form of the kind, so some faults are at paths that v1 does not have, such as
//! `spec.validation` and `spec.conversion.webhookClientConfig`. They are the same here.

mod conversion;
mod keywords;
mod names;
mod rules;
mod structure;
mod versions;

use std::collections::BTreeSet;

use minke_kinds::Checks;
use minke_model::{At, Column, Json, Kind, Rules, Write, formats};
use serde_json::{Value, json};

pub use self::names::accept_names;

pub(crate) const DEFINITIONS: &str = "customresourcedefinitions.apiextensions.k8s.io";

pub fn definition_kind() -> Kind {
    Kind {
        is_namespaced: false,
        short_names: vec!["crd".into(), "crds".into()],
        categories: vec!["api-extensions".into()],
        subresources: vec!["status"],
        ..Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", Definition)
    }
}

struct Definition;

impl Rules for Definition {
    fn default(&self, definition: &mut Value) {
        let names = definition.at("spec").at("names");
        let kind = names["kind"].text().to_owned();
        if !kind.is_empty() {
            names.or_set("singular", kind.to_lowercase());
            names.or_set("listKind", kind + "List");
        }
        let conversion = definition.at("spec").or_set("conversion", json!({"strategy": "None"}));
        if let Some(service) = conversion.pointer_mut("/webhook/clientConfig/service") {
            service.or_set("port", 443);
        }
        if definition["status"]["storedVersions"].items().is_empty() {
            note_storage_version(definition);
        }
    }

    fn prepare(&self, definition: &mut Value, write: Write) {
        if write.subresource.is_empty() {
            note_storage_version(definition);
        }
    }

    fn validate(&self, definition: &At, write: Write) {
        let (spec, status) = (definition.field("spec"), definition.field("status"));
        if write.subresource == "status" {
            return names::check(&status.field("acceptedNames"));
        }
        let (group, names) = (spec.field("group"), spec.field("names"));
        group.needs(|text| formats::dns_subdomain(text).and(has_dot(text)));
        spec.field("scope").needs_one_of(&["Cluster", "Namespaced"]);
        ["plural", "singular", "kind", "listKind"].iter().for_each(|field| _ = names.field(field).require());
        names::check(&names);
        names::check_approval(definition, write.old);
        versions::check(&spec);
        conversion::check(&spec, write.old);
        check_stored_versions(&spec, &status);
        match write.old {
            Some(old) => check_change(&spec, old),
            None => {
                let wanted = format!("{}.{}", names["plural"].text(), group.text());
                let name = definition.field("metadata").field("name");
                name.check(name.is_blank() || name.text() == wanted, r#"must be spec.names.plural+"."+spec.group"#);
            }
        }
        let preserves = spec.field("preserveUnknownFields");
        preserves.check(*preserves != true, "cannot be true: use x-kubernetes-preserve-unknown-fields in the schema");
    }

    fn has_generation(&self) -> bool {
        true
    }

    fn needs_version_to_update(&self) -> bool {
        true
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::new("Name", "string"), Column::new("Created At", "date")]
    }

    fn cells(&self, definition: &Value) -> Vec<Value> {
        vec![definition.name().into(), definition["metadata"]["creationTimestamp"].clone()]
    }
}

fn has_dot(group: &str) -> Result<(), &'static str> {
    group.contains('.').then_some(()).ok_or("should be a domain with at least one dot")
}

fn is_established(definition: &Value) -> bool {
    definition.condition("Established")["status"] == "True"
}

fn storage_versions(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["versions"].items().iter().filter(|version| version["storage"] == true).map(|version| &version["name"])
}

fn note_storage_version(definition: &mut Value) {
    let Some(name) = storage_versions(&definition["spec"]).next().cloned() else { return };
    let stored = definition.at("status").at("storedVersions");
    if !stored.items().contains(&name) {
        stored.push(name);
    }
}

fn check_stored_versions(spec: &Value, status: &At) {
    let list = status.field("storedVersions");
    let stored: BTreeSet<_> = list.texts().collect();
    list.check(!stored.is_empty(), "must have at least one stored version");
    list.check(storage_versions(spec).all(|name| stored.contains(name.text())), "must have the storage version");
    let declared: BTreeSet<_> = spec["versions"].items().iter().map(|version| version["name"].text()).collect();
    for version in status.each("storedVersions") {
        let why = "must appear in spec.versions, until no object is stored in it and it is taken off this list";
        version.check(declared.contains(version.text()), why);
    }
}

fn check_change(spec: &At, old: &Value) {
    let (names, old_spec) = (spec.field("names"), &old["spec"]);
    spec.field("group").immutable(&old_spec["group"]);
    names.field("plural").immutable(&old_spec["names"]["plural"]);
    if is_established(old) {
        spec.field("scope").immutable(&old_spec["scope"]);
        names.field("kind").immutable(&old_spec["names"]["kind"]);
    }
}
