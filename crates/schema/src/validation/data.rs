//! ConfigMaps and Secrets. No message quotes a value, or a key, which in a mistyped file may hold one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minke_model::formats::data_key;
use minke_model::{At, FaultKind, Json};
use serde_json::Value;

use super::checks::Checks;

const MAX_DATA_MIB: usize = 1;

pub fn config_map(map: &At) {
    // Upstream has no field to name.
    entries(map, "binaryData", "data", &map.entry("", &Value::Null));
    for (key, entry) in map.each_entry("binaryData").filter(|(key, _)| !map["data"][key].is_null()) {
        entry.reported_at(&map.field("data").entry(key, &Value::Null)).wrong("duplicate key; it is in data too");
    }
}

/// Its `stringData` need not have been merged yet.
pub fn secret(secret: &At) {
    let data = secret.field("data");
    entries(secret, "data", "stringData", &data);
    let (kind, of_key) = (secret.field("type"), |key: &str| data.entry(key, &Value::Null));
    let needs = |field: At, what: &str| kind.reported_at(&field).required(format_args!("{} needs {what}", kind.text()));
    let value = |key: &str| match secret["stringData"][key].as_str() {
        Some(text) => Some(text.as_bytes().to_vec()),
        None => STANDARD.decode(data[key].as_str()?).ok(),
    };
    let missing = |keys: [&'static str; 2]| keys.into_iter().filter(|key| value(key).is_none()).collect::<Vec<_>>();
    match kind.text().strip_prefix("kubernetes.io/").unwrap_or_default() {
        name @ ("dockercfg" | "dockerconfigjson") => {
            let key = format!(".{name}");
            match value(&key) {
                None => needs(of_key(&key), &format!("the key {key}")),
                Some(bytes) if is_json_object(&bytes) => {}
                Some(_) => kind.reported_at(&of_key(&key)).wrong(format_args!("needs a JSON object in the key {key}")),
            }
        }
        "basic-auth" if missing(["username", "password"]).len() == 2 => {
            ["username", "password"].into_iter().for_each(|key| needs(of_key(key), "the key username or password"));
        }
        "ssh-auth" if value("ssh-privatekey").is_none_or(|key| key.is_empty()) => {
            needs(of_key("ssh-privatekey"), "the key ssh-privatekey");
        }
        "tls" => {
            for key in missing(["tls.crt", "tls.key"]) {
                needs(of_key(key), "the keys tls.crt and tls.key");
            }
        }
        "service-account-token" => {
            let (annotations, key) =
                (secret.field("metadata").field("annotations"), "kubernetes.io/service-account.name");
            if annotations[key].text().is_empty() {
                needs(annotations.entry(key, &Value::Null), &format!("the annotation {key}"));
            }
        }
        _ => {}
    }
}

/// Null is one too, to Go.
fn is_json_object(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    text.trim() == "null"
        || text.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok()
}

/// Checks the keys and the size of a field of base64 and a field of text, which wins where both have a key.
fn entries(object: &At, binary: &str, text: &str, when_too_large: &At) {
    for (key, entry) in object.each_entry(binary).chain(object.each_entry(text)) {
        if let Err(requirement) = data_key(key) {
            entry.wrong(format_args!("the key {requirement}"));
        }
    }
    let kept = object[binary].entries().filter(|(key, _)| object[text][key].is_null());
    let sizes = kept.map(|(_, encoded)| encoded.text().trim_end_matches('=').len() * 3 / 4);
    if sizes.chain(object[text].entries().map(|(_, value)| value.text().len())).sum::<usize>() > MAX_DATA_MIB << 20 {
        let detail = format_args!("too large: over the limit of {MAX_DATA_MIB} MiB");
        object.field("data").reported_at(when_too_large).raise(FaultKind::TooLong, detail);
    }
}
