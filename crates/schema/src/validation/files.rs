//! Volumes whose files come from the API: ConfigMaps, Secrets, the pod's own fields and tokens.

use std::collections::BTreeSet;

use minke_model::{At, Json};

use super::checks::{Checks, descending, needs_one, only_one, those_set};
use super::environment::{VOLUME_FIELDS, field_selector, resource_selector};

/// A ConfigMap or a Secret, and the field that names it.
pub(super) fn of_object(source: &At, name: &str) {
    source.field(name).require();
    mode(source, "defaultMode");
    for item in source.each("items") {
        item.field("key").require();
        item.field("path").needs(file_path);
        mode(&item, "mode");
    }
}

pub(super) fn of_pod(source: &At) {
    mode(source, "defaultMode");
    for item in source.each("items").map(|item| item.reported_at(source)) {
        item.field("path").needs(file_path);
        mode(&item, "mode");
        let selectors = ["fieldRef", "resourceFieldRef"];
        match selectors.map(|name| item.set(name)) {
            [Some(selector), other] => {
                field_selector(&selector, &VOLUME_FIELDS);
                other.inspect(|_| item.wrong(only_one(&selectors)));
            }
            [None, Some(selector)] => {
                selector.field("containerName").require();
                resource_selector(&selector);
            }
            [None, None] => item.required(needs_one(&selectors)),
        }
    }
}

pub(super) fn projected(volume: &At) {
    mode(volume, "defaultMode");
    let mut paths = BTreeSet::new();
    for source in volume.each("sources") {
        let set = those_set(&source, &["secret", "configMap", "downwardAPI", "serviceAccountToken"]);
        if set.len() > 1 {
            source.forbidden(only_one(&set));
        }
        for name in set {
            let part = source.field(name);
            match name {
                "downwardAPI" => of_pod(&part),
                "serviceAccountToken" => {
                    part.field("expirationSeconds").within(600..=1 << 32);
                    part.reported_at(volume).field("path").needs(file_path);
                }
                _ => of_object(&part, "name"),
            }
            for path in part.each("items").map(|item| item.field("path")) {
                if !path.text().is_empty() && !paths.insert(path.value.text()) {
                    path.reported_at(volume).wrong(format_args!("duplicate path {}", path.quoted()));
                }
            }
        }
    }
}

/// Names that start with `..` are reserved for the volume's own links.
fn file_path(path: &str) -> Result<(), &'static str> {
    descending(path)?;
    if path.starts_with("..") { Err("must not start with '..'") } else { Ok(()) }
}

fn mode(owner: &At, name: &str) {
    if owner[name].as_i64().is_some_and(|bits| !(0..=0o777).contains(&bits)) {
        let advice = "an octal mode needs its leading 0 in YAML, and JSON has only decimal (0644 is 420)";
        owner.field(name).invalid(format_args!("must be from 0 to 0777 (511); {advice}"));
    }
}
