//! Names, labels and annotations.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::field_path::At;
use minke_model::formats::{annotation_key, dns_label, dns_subdomain, label_value, qualified_name};

const MAX_ANNOTATIONS_KIB: usize = 256;

pub(super) fn metadata(metadata: &ObjectMeta, at: &At) {
    let at = at.field("metadata");
    let name = metadata.name.as_deref().unwrap_or_default();
    let generated =
        metadata.generate_name.as_ref().is_some_and(|prefix| !prefix.is_empty() && name.starts_with(prefix));
    at.text(if generated { "generateName" } else { "name" }, name, dns_subdomain);
    at.optional_text("namespace", &metadata.namespace, dns_label);
    labels("labels", &metadata.labels, &at);
    if let Some((annotations, at)) = at.set("annotations", &metadata.annotations) {
        annotations.keys().for_each(|key| at.entry(key).conforms(key, annotation_key));
        let size: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
        at.require(
            size <= MAX_ANNOTATIONS_KIB << 10,
            format_args!("too large: over the limit of {MAX_ANNOTATIONS_KIB} KiB"),
        );
    }
}

pub(super) fn labels(name: &str, labels: &Option<BTreeMap<String, String>>, at: &At) {
    for (key, value) in labels.iter().flatten() {
        let at = at.field(name).entry(key);
        at.conforms(key, qualified_name);
        if !value.is_empty() {
            at.conforms(value, label_value);
        }
    }
}
