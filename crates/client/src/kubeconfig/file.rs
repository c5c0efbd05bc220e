//! The entries of a kubeconfig file that its current context names.

use std::path::Path;

use serde_json::{Map, Value};

use super::{Fault, MAX_FILE_MIB, fault, shapes};
use crate::login::text;

/// Each is an object with no null in it, whose paths are absolute.
pub(super) struct Current {
    pub cluster: Value,
    pub user: Value,
}

pub(super) fn read(file: &Path) -> Result<Current, Fault> {
    let unreadable = |cause| fault("", format_args!("cannot read it: {cause}"));
    let mut current = choose(&minke_files::read_within(file, MAX_FILE_MIB).map_err(unreadable)?)?;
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
    let documents = minke_yaml::parse_as_text(bytes).documents.into_iter().zip(&parsed.documents);
    let documents = Vec::from_iter(documents.map(|(written, meant)| tidied(written.value, &meant.value)));
    let entry = |kind: &str, name: &str| {
        let mut all = documents.iter().filter_map(|document| document[format!("{kind}s")].as_array()).flatten();
        let fields = all.find(|entry| entry["name"] == name)?.get(kind);
        Some(fields.cloned().unwrap_or_else(|| Map::new().into()))
    };
    let absent = |field, kind, name| fault(field, format_args!("there is no {kind} {name:?}"));

    let name = documents.iter().find_map(|document| text(document, "current-context"));
    let name = name.ok_or_else(|| fault("current-context", "is not set"))?;
    let context = entry("context", name).ok_or_else(|| absent("current-context", "context", name))?;
    shapes::CONTEXT.check("contexts[].context", &context)?;
    let name = text(&context, "cluster").unwrap_or_default();
    let cluster = entry("cluster", name).ok_or_else(|| absent("contexts[].context.cluster", "cluster", name))?;
    let user = match text(&context, "user") {
        Some(name) => entry("user", name).ok_or_else(|| absent("contexts[].context.user", "user", name))?,
        None => Map::new().into(),
    };
    shapes::CLUSTER.check("clusters[].cluster", &cluster)?;
    shapes::USER.check("users[].user", &user)?;
    Ok(Current { cluster, user })
}

/// Drops nulls. What only looks like a number or a boolean stays as it was written, except in a flag or an extension.
fn tidied(written: Value, meant: &Value) -> Value {
    let field = |(name, value): (String, Value)| match name.as_str() {
        _ if value.is_null() => None,
        "extension" | "insecure-skip-tls-verify" | "disable-compression" | "provideClusterInfo" => {
            Some((name.clone(), meant[name].clone()))
        }
        _ => Some((name.clone(), tidied(value, &meant[name]))),
    };
    match written {
        Value::Object(fields) => Value::Object(fields.into_iter().filter_map(field).collect()),
        Value::Array(items) => items.into_iter().enumerate().map(|(at, item)| tidied(item, &meant[at])).collect(),
        Value::Number(_) | Value::Bool(_) => written.to_string().into(),
        Value::String(_) | Value::Null => written,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const WHOLE: &str = "
current-context: 1
contexts: [{name: other, context: {cluster: none}}, {name: 1, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: 'https://a', certificate-authority: ca.crt, insecure-skip-tls-verify: No}}]
---
users:
- name: u
  user: {token: 0123, client-key: /key, tokenFile: '', password: null, exec: {command: bin/p, args: [-n, 5, 1.10, on]}}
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
        let exec = json!({"command": at("bin/p"), "args": ["-n", "5", "1.10", "on"]});
        assert_eq!(user, json!({"token": "0123", "client-key": "/key", "tokenFile": "", "exec": exec}));
    }

    #[test]
    fn a_broken_link_in_the_chain_or_a_field_of_the_wrong_shape_is_named() {
        for (old, new, field, cause) in [
            ("current-context: 1", "", "current-context", "is not set"),
            ("current-context: 1", "current-context: 2", "current-context", r#"there is no context "2""#),
            ("cluster: c,", "cluster: d,", "contexts[].context.cluster", r#"there is no cluster "d""#),
            ("user: u}", "user: v}", "contexts[].context.user", r#"there is no user "v""#),
            ("users:", "users: 5\nothers:", "contexts[].context.user", r#"there is no user "u""#),
            ("ca.crt", "[ca.crt]", "clusters[].cluster.certificate-authority", "must be text"),
            ("No}", "'false'}", "clusters[].cluster.insecure-skip-tls-verify", "must be true or false"),
            ("[-n, 5, 1.10, on]", "get-token", "users[].user.exec.args", "must be a list"),
            ("1.10", "{}", "users[].user.exec.args[]", "must be text"),
            ("  user: {", "  user: me\n  other: {", "users[].user", "must be a mapping"),
            ("user: u}", "user: [u]}", "contexts[].context.user", "must be text"),
        ] {
            assert_eq!(choose(WHOLE.replace(old, new).as_bytes()).err(), Some(fault(field, cause)));
        }
        assert!(choose(b"a: b\nc: [").is_err_and(|(_, cause)| cause.starts_with("line ")));
    }
}
