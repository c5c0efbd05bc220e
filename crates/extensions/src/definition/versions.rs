//! Checks `spec.versions`.

use std::collections::BTreeSet;

use minke_kinds::{Checks, dns_1035_label};
use minke_model::{At, FaultKind, Json};
use serde_json::Value;

use super::{keywords, storage_versions, structure};
use crate::resource::JsonPath;
use crate::schema::{self, PRESERVE, RULES};

const MAX_SELECTABLE: usize = 8;

/// The keywords that leave a status checkable by its own schema alone.
const AT_ROOT_WITH_STATUS: &str = "description example exclusiveMaximum exclusiveMinimum externalDocs format items \
    maxItems maxLength maximum minItems minLength minimum multipleOf pattern properties required title type uniqueItems";

pub(super) fn check(spec: &At) {
    let (list, versions) = (spec.field("versions"), spec.each("versions").collect::<Vec<_>>());
    let names: BTreeSet<_> = versions.iter().map(|version| version["name"].text()).collect();
    let shown = versions.iter().map(|version| version["name"].clone()).collect();
    list.holding(&shown).check(names.len() == versions.len(), "must contain unique version names");
    list.holding(&shown).check(storage_versions(spec).count() == 1, "must have exactly one storage version");
    spec.field("version").holding(&list[0]["name"]).may_be(dns_1035_label);

    // A part that is the same in every version is reported, and checked, once.
    let is_shared = |field: &str| versions.iter().all(|version| version[field] == list[0][field]);
    let parts = [
        ("schema", "validation"),
        ("subresources", "subresources"),
        ("additionalPrinterColumns", "additionalPrinterColumns"),
        ("selectableFields", "selectableFields"),
    ];
    let parts = parts.map(|(field, shared_name)| (field, is_shared(field).then_some(shared_name)));
    let has_status = |version: &At| version["subresources"]["status"].is_object();
    let is_schema_shared = parts[0].1.is_some();
    for (index, version) in versions.iter().enumerate() {
        version.field("name").conforms(dns_1035_label);
        deprecation(version);
        version.field("schema").field("openAPIV3Schema").require();
        let [schema, subresources, columns, selectable] = parts.map(|(field, shared_name)| match shared_name {
            Some(name) => spec.field(name).holding(&version.value[field]),
            None => version.field(field),
        });
        if let Some(root) = schema.set("openAPIV3Schema").filter(|_| index == 0 || !is_schema_shared) {
            check_schema(&root, if is_schema_shared { versions.iter().any(has_status) } else { has_status(version) });
        }
        subresources.set("scale").inspect(scale);
        items(&columns).for_each(|column| check_column(&column));
        check_selectable(&selectable, &schema["openAPIV3Schema"]);
    }
}

fn items<'a>(list: &At<'a>) -> impl Iterator<Item = At<'a>> {
    list.value.items().iter().enumerate().map(|(index, item)| list.entry(index, item))
}

fn deprecation(version: &At) {
    let Some(warning) = version.set("deprecationWarning") else { return };
    warning.check(version["deprecated"] == true, "can only be set for deprecated versions");
    let is_printable = !warning.text().contains(|it: char| it.is_control() || it.is_whitespace() && it != ' ');
    warning.check((1..=256).contains(&warning.text().len()) && is_printable, "must be 1 to 256 printable characters");
}

fn check_schema(root: &At, has_status: bool) {
    if has_status {
        let is_allowed =
            |keyword: &str| AT_ROOT_WITH_STATUS.split(' ').chain([PRESERVE, RULES]).any(|it| it == keyword);
        if root.get("type").is_some_and(|kind| kind != "object") {
            root.field("type").invalid("must be object at the root");
        } else if let Some((keyword, _)) = root.entries().find(|(keyword, _)| !is_allowed(keyword)) {
            root.raise(FaultKind::Invalid, format_args!("must not have {keyword}, if there is a status subresource"));
        }
    }
    if root["nullable"] == true {
        root.field("nullable").forbidden("nullable cannot be true at the root");
    }
    if keywords::check(root) {
        structure::check(root);
    }
}

fn scale(scale: &At) {
    for (field, is_required, starts) in [
        ("specReplicasPath", true, &[".spec."][..]),
        ("statusReplicasPath", true, &[".status."]),
        ("labelSelectorPath", false, &[".spec.", ".status."]),
    ] {
        let path = scale.field(field);
        if if is_required { path.require() } else { !path.is_blank() } {
            let fits = starts.iter().any(|start| path.text().starts_with(start));
            path.check(fits, format_args!("must start with {}", starts.join(" or ")));
        }
    }
}

fn check_column(column: &At) {
    column.field("name").require();
    let (kind, format) = (column.field("type"), column.field("format"));
    let kinds = ["boolean", "date", "integer", "number", "string"];
    let formats = ["byte", "date", "date-time", "double", "float", "int32", "int64", "password"];
    kind.require();
    for (field, allowed) in [(kind, &kinds[..]), (format, &formats)] {
        let fits = field.is_blank() || allowed.contains(&field.text());
        field.check(fits, format_args!("must be one of {}", allowed.join(",")));
    }
    let path = column.field("JSONPath").holding(&column["jsonPath"]);
    if !path.require() {
    } else if !path.text().starts_with('.') {
        path.invalid("must start with a dot");
    } else if JsonPath::parse(path.text()).is_none() {
        path.warn(format_args!("minke cannot follow {}, so the column will be empty", path.quoted()));
    }
}

fn check_selectable(fields: &At, root: &Value) {
    let mut seen = BTreeSet::new();
    for path in items(fields).map(|field| field.field("jsonPath")).filter(At::require) {
        let found = schema::field_path(root, path.text()).filter(|_| !path.text().contains('['));
        let Some((_, schema)) = found else {
            path.invalid("must be field names, each after a dot, that lead to a field in the schema");
            continue;
        };
        path.check(path.text().split('.').nth(1) != Some("metadata"), "must not point to fields in metadata");
        let is_simple = ["string", "boolean", "integer"].contains(&schema["type"].text());
        path.check(is_simple, "must point to a string, a boolean or an integer");
        path.unique(&mut seen);
    }
    if seen.len() > MAX_SELECTABLE {
        fields.raise(FaultKind::TooMany, format_args!("{}: must have at most {MAX_SELECTABLE} items", seen.len()));
    }
}
