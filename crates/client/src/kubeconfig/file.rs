//! The entries of a kubeconfig file that its current context names.

use std::path::Path;

use serde_json::{Map, Value};

use super::{Fault, fault};
use crate::login::{read_bounded, text};

/// Each is an object with no null in it, whose paths are absolute.
pub(super) struct Current {
    pub cluster: Value,
    pub user: Value,
}

pub(super) fn read(file: &Path) -> Result<Current, Fault> {
    let unreadable = |cause| fault("", format_args!("cannot read it: {cause}"));
    let mut current = choose(&read_bounded(file).map_err(unreadable)?)?;
    let file = std::path::absolute(file).map_err(unreadable)?;
    let anchor = |path: Option<&mut Value>| {
        if let Some(Value::String(path)) = path.filter(|path| **path != "") {
            *path = file.parent().unwrap_or(&file).join(&*path).display().to_string();
        }
    };
    anchor(current.cluster.get_mut("certificate-authority"));
    ["client-certificate", "client-key", "tokenFile"].iter().for_each(|field| anchor(current.user.get_mut(field)));
    // A bare name is looked for on the PATH.
    anchor(current.user.pointer_mut("/exec/command").filter(|it| it.as_str().is_some_and(|it| it.contains('/'))));
    Ok(current)
}

/// Among several documents, the first to have a setting or an entry counts.
fn choose(bytes: &[u8]) -> Result<Current, Fault> {
    let parsed = minke_yaml::parse(bytes);
    if let Some(error) = parsed.errors.first() {
        return Err(fault(&error.path, format_args!("line {}: {}", error.position.line, error.cause)));
    }
    let documents = Vec::from_iter(parsed.documents.into_iter().map(|document| tidied(document.value)));
    let entry = |kind: &str, name: &str| {
        let mut all = documents.iter().filter_map(|document| document[format!("{kind}s")].as_array()).flatten();
        let fields = all.find(|entry| entry["name"] == name)?[kind].as_object();
        Some(Value::Object(fields.cloned().unwrap_or_default()))
    };
    let absent = |field, kind, name| fault(field, format_args!("there is no {kind} {name:?}"));

    let name = documents.iter().find_map(|document| text(document, "current-context"));
    let name = name.ok_or_else(|| fault("current-context", "is not set"))?;
    let context = entry("context", name).ok_or_else(|| absent("current-context", "context", name))?;
    let name = text(&context, "cluster").unwrap_or_default();
    let cluster = entry("cluster", name).ok_or_else(|| absent("contexts[].context.cluster", "cluster", name))?;
    let user = match text(&context, "user") {
        Some(name) => entry("user", name).ok_or_else(|| absent("contexts[].context.user", "user", name))?,
        None => Map::new().into(),
    };
    Ok(Current { cluster, user })
}

/// Drops nulls, and makes text of what only looks like a number or a boolean. An extension is not ours to interpret.
fn tidied(value: Value) -> Value {
    let field = |(name, value): (String, Value)| match name.as_str() {
        _ if value.is_null() => None,
        "extension" | "insecure-skip-tls-verify" | "disable-compression" | "provideClusterInfo" => Some((name, value)),
        _ => Some((name, tidied(value))),
    };
    match value {
        Value::Object(fields) => Value::Object(fields.into_iter().filter_map(field).collect()),
        Value::Array(items) => items.into_iter().map(tidied).collect(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        Value::String(_) | Value::Null => value,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const WHOLE: &str = "
current-context: 1
contexts: [{name: other, context: {cluster: none}}, {name: 1, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: 'https://a', certificate-authority: ca.crt, insecure-skip-tls-verify: false}}]
---
users:
- name: u
  user: {token: 123, client-key: /key, tokenFile: '', password: null, exec: {command: bin/p, args: [-n, 5]}}
";

    #[test]
    fn the_current_context_leads_to_entries_whose_paths_start_at_the_file() {
        let directory = tempfile::tempdir().unwrap();
        let at = |name| directory.path().join(name);
        std::fs::write(at("config"), WHOLE).unwrap();
        let Current { cluster, user } = read(&at("config")).unwrap();
        assert_eq!(
            cluster,
            json!({"server": "https://a", "certificate-authority": at("ca.crt"), "insecure-skip-tls-verify": false})
        );
        let exec = json!({"command": at("bin/p"), "args": ["-n", "5"]});
        assert_eq!(user, json!({"token": "123", "client-key": "/key", "tokenFile": "", "exec": exec}));
    }

    #[test]
    fn a_broken_link_in_the_chain_is_named() {
        for (old, new, field, cause) in [
            ("current-context: 1", "", "current-context", "is not set"),
            ("current-context: 1", "current-context: 2", "current-context", r#"there is no context "2""#),
            ("cluster: c,", "cluster: d,", "contexts[].context.cluster", r#"there is no cluster "d""#),
            ("user: u}", "user: v}", "contexts[].context.user", r#"there is no user "v""#),
            ("users:", "users: 5\nothers:", "contexts[].context.user", r#"there is no user "u""#),
        ] {
            assert_eq!(choose(WHOLE.replace(old, new).as_bytes()).err(), Some(fault(field, cause)));
        }
        assert!(choose(b"a: b\nc: [").is_err_and(|(_, cause)| cause.starts_with("line ")));
    }
}
