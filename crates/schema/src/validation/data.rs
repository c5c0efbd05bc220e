//! ConfigMaps and Secrets. No message quotes a value.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::metadata::metadata;
use crate::field_path::At;
use minke_model::formats::data_key;

const MAX_DATA_MIB: usize = 1;

pub(crate) fn config_map(map: &ConfigMap, at: &At) {
    metadata(&map.metadata, at);
    entries(("binaryData", &map.binary_data), ("data", &map.data), at);
    let binary_keys = map.binary_data.iter().flat_map(BTreeMap::keys);
    for key in binary_keys.filter(|key| map.data.as_ref().is_some_and(|data| data.contains_key(*key))) {
        at.field("binaryData").entry(key).error("duplicate key; it is in data too");
    }
}

pub(crate) fn secret(secret: &Secret, at: &At) {
    metadata(&secret.metadata, at);
    let data = entries(("data", &secret.data), ("stringData", &secret.string_data), at);
    let kind = secret.type_.as_deref().unwrap_or_default();
    let needs = |holds: bool, what: &str| at.field("type").require(holds, format_args!("{kind} needs {what}"));
    let has_json = |key: &str| data.get(key).is_some_and(|value| is_json_object(value));
    let has = |key: &str| data.contains_key(key);
    match kind.strip_prefix("kubernetes.io/").unwrap_or_default() {
        "dockercfg" => needs(has_json(".dockercfg"), "a JSON object in the key .dockercfg"),
        "dockerconfigjson" => needs(has_json(".dockerconfigjson"), "a JSON object in the key .dockerconfigjson"),
        "basic-auth" => needs(has("username") || has("password"), "the key username or password"),
        "ssh-auth" => needs(data.get("ssh-privatekey").is_some_and(|key| !key.is_empty()), "the key ssh-privatekey"),
        "tls" => needs(has("tls.crt") && has("tls.key"), "the keys tls.crt and tls.key"),
        "service-account-token" => {
            let account =
                secret.metadata.annotations.as_ref().and_then(|all| all.get("kubernetes.io/service-account.name"));
            needs(account.is_some_and(|name| !name.is_empty()), "the annotation kubernetes.io/service-account.name");
        }
        _ => {}
    }
}

fn is_json_object(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| {
        text.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
    })
}

/// Checks the keys and the size of two named fields, and returns their entries together. Text wins over binary.
fn entries<'v>(
    (binary_name, binary): (&str, &'v Option<BTreeMap<String, ByteString>>),
    (text_name, text): (&str, &'v Option<BTreeMap<String, String>>),
    at: &At,
) -> BTreeMap<&'v str, &'v [u8]> {
    let binary = binary.iter().flatten().map(|(key, value)| (binary_name, key, value.0.as_slice()));
    let text = text.iter().flatten().map(|(key, value)| (text_name, key, value.as_bytes()));
    let mut all = BTreeMap::new();
    for (name, key, value) in binary.chain(text) {
        if let Err(requirement) = data_key(key) {
            at.field(name).entry(key).error(format_args!("the key {requirement}"));
        }
        all.insert(key.as_str(), value);
    }
    let size: usize = all.values().map(|value| value.len()).sum();
    at.field("data")
        .require(size <= MAX_DATA_MIB << 20, format_args!("too large: over the limit of {MAX_DATA_MIB} MiB"));
    all
}
