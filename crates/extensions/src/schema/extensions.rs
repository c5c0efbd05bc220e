//! Checks what Kubernetes adds to OpenAPI: embedded resources, and lists whose items differ.

use std::collections::HashMap;

use minke_kinds::{dns_1035_label, path_segment};
use minke_model::formats::Format;
use minke_model::{FaultKind, Findings, Json, Kind, Rules};
use serde_json::Value;

use super::{EMBEDDED, Faults, LIST_KEYS, LIST_TYPE, Path, Place, identity, quoted};

fn walk(place: Place, path: Path, faults: &mut Faults, check: fn(Place, Path, &mut Faults)) {
    if !faults.is_full() && (place.value.is_object() || place.value.is_array()) {
        check(place, path, faults);
        place.children(path, &mut |child, path| walk(child, path, faults, check));
    }
}

pub(super) fn duplicates(schema: &Value, value: &Value) -> Faults {
    let mut faults = Faults::default();
    walk(Place { schema, value, old: None }, Path::Root, &mut faults, list);
    faults
}

fn list(Place { schema, value, .. }: Place, path: Path, faults: &mut Faults) {
    let is_map = schema[LIST_TYPE] == "map";
    if !is_map && schema[LIST_TYPE] != "set" {
        return;
    }
    if let Some(index) = value.items().iter().position(|item| is_map && !item.is_object() && !item.is_null()) {
        let detail = format_args!("{}: must be an object, in a list with keys", quoted(&value[index]));
        return faults.add(&Path::Index(&path, index), FaultKind::Invalid, detail);
    }
    let mut counts = HashMap::new();
    for (index, item) in value.items().iter().enumerate().filter(|(_, item)| !is_map || item.is_object()) {
        if *counts.entry(identity(schema, item)).and_modify(|count| *count += 1).or_insert(1) == 2 {
            let keys = schema[LIST_KEYS].texts().filter_map(|key| Some((key, item.get(key)?.clone())));
            let shown = if is_map { quoted(&keys.collect()) } else { quoted(item) };
            faults.add(&Path::Index(&path, index), FaultKind::Duplicate, shown);
        }
    }
}

pub(super) fn check_embedded(schema: &Value, value: &Value, faults: &mut Faults) {
    walk(Place { schema, value, old: None }, Path::Root, faults, embedded);
}

struct AnyResource;

impl Rules for AnyResource {
    fn name_format(&self) -> Format {
        path_segment
    }
}

fn embedded(Place { schema, value, .. }: Place, path: Path, faults: &mut Faults) {
    if schema[EMBEDDED] != true || !value.is_object() {
        return;
    }
    let findings = Findings::default();
    let object = findings.at(value);
    let (api_version, kind) = (object.field("apiVersion"), object.field("kind"));
    let has_version = !api_version.text().is_empty() && api_version.text().matches('/').count() < 2;
    let has_kind = dns_1035_label(&kind.text().to_lowercase()).is_ok();
    for (field, holds, requirement) in [
        (api_version, has_version, "must be a version, or a group and a version"),
        (kind, has_kind, "must be letters, digits and '-', and start with a letter"),
    ] {
        if field.is_null() { field.required("") } else { field.check(holds, requirement) }
    }
    // It need not have a name, and may have any finalizers, as the kinds of this group may.
    let mut kind = Kind::new("apiextensions.k8s.io/v1", "", "", AnyResource);
    kind.is_namespaced = !value.namespace().is_empty();
    minke_kinds::metadata(&object, &kind, None);
    for fault in findings.take_faults() {
        if (fault.path.as_str(), fault.kind) != ("metadata.name", FaultKind::Required) {
            faults.add(&Path::Field(&path, &fault.path), fault.kind, fault.detail);
        }
    }
}
