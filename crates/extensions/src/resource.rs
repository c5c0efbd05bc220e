//! The kinds that a definition adds.

mod columns;
mod json_path;
mod rules;

use std::sync::Arc;

use bytes::Bytes;
use minke_model::{Json, Kind, Scale, Schema};
use serde_json::Value;

pub(crate) use self::json_path::JsonPath;
use self::rules::{Custom, Schemas};
use crate::outline::{Outline, Version};

/// The served versions of a stored definition, the preferred one first. None until it is established.
///
/// They share the definition's bytes, and parse a schema only when it is first used.
pub fn kinds_of(definition: &Bytes) -> Vec<Kind> {
    let outline = Outline::read(definition);
    let Outline { spec, status } = &outline;
    let schemas = (0..spec.versions.len()).map(|index| lazy_schema(definition.clone(), index));
    let mut versions: Vec<_> = spec.versions.iter().zip(schemas).collect();
    let stored = versions.iter().find(|(version, _)| version.storage).filter(|_| outline.is_established());
    let Some((stored_version, stored_schema)) = stored.cloned() else { return Vec::new() };
    let api_version = |version: &Version| format!("{}/{}", spec.group, version.name);
    let all: Schemas = versions.iter().map(|(version, schema)| (api_version(version), schema.clone())).collect();
    versions.retain(|(version, _)| version.served);
    versions.sort_by_key(|(version, _)| version.rank());

    let names = &status["acceptedNames"];
    let texts = |field: &str| names[field].texts().map(String::from).collect();
    let kind = names["kind"].text();
    let current = versions.iter().map(|(version, _)| *version).find(|version| !version.deprecated);
    let deprecation = |version: &Version| {
        let better = current.filter(|current| current.rank() < version.rank());
        let advice = better.map_or(String::new(), |better| format!("; use {} {kind}", api_version(better)));
        format!("{} {kind} is deprecated{advice}", api_version(version))
    };
    let kinds = versions.iter().map(|(version, schema)| {
        let rules = Custom::new(version, schema.clone(), stored_schema.clone(), all.clone());
        let has = |subresource: &&str| version.subresources[*subresource].is_object();
        Kind {
            list_kind: names["listKind"].text().into(),
            singular: names["singular"].text().into(),
            short_names: texts("shortNames"),
            categories: texts("categories"),
            is_namespaced: spec.scope == "Namespaced",
            subresources: ["status", "scale"].into_iter().filter(has).collect(),
            scale: scale_of(version),
            stored_version: api_version(stored_version),
            schema: Some(schema.clone()),
            warning: (version.deprecated)
                .then(|| version.deprecation_warning.clone().unwrap_or_else(|| deprecation(version))),
            ..Kind::new(&api_version(version), kind, names["plural"].text(), rules)
        }
    });
    kinds.collect()
}

fn lazy_schema(definition: Bytes, index: usize) -> Arc<Schema> {
    Arc::new(Schema::new(move || {
        let mut whole: Value = serde_json::from_slice(&definition).unwrap_or_default();
        let place = format!("/spec/versions/{index}/schema/openAPIV3Schema");
        whole.pointer_mut(&place).map(Value::take).unwrap_or_default()
    }))
}

fn scale_of(version: &Version) -> Option<Scale> {
    let scale = &version.subresources["scale"];
    let path = |field: &str| scale[field].text().to_owned();
    scale.is_object().then(|| Scale {
        wanted: path("specReplicasPath"),
        actual: path("statusReplicasPath"),
        selector: path("labelSelectorPath"),
    })
}
