//! Puts minke's three entries in a kubeconfig, and takes them out. All else in it stays as it is.

use anyhow::{Result, ensure};
use minke_model::Json;
use serde_json::Value;

pub(super) const CONTEXT: &str = "minke";
const LISTS: [&str; 3] = ["clusters", "users", "contexts"];

/// The current context changes only if there is none: the next `kubectl delete` must go where the user expects.
pub(super) fn add(mut theirs: Value, own: &Value) -> Result<Value> {
    let is_config = theirs["kind"].is_null() || theirs["kind"] == "Config";
    let has_lists = LISTS.iter().all(|list| theirs[list].is_null() || theirs[list].is_array());
    ensure!((theirs.is_null() || theirs.is_object()) && is_config && has_lists, "it is not a kubeconfig");
    for list in LISTS {
        let entry = &own[list][0];
        match theirs.items_mut(list).iter_mut().find(|other| other["name"] == entry["name"]) {
            // It may have been given a namespace.
            Some(earlier) if list == "contexts" => {
                entry["context"].entries().for_each(|(key, value)| earlier.at("context").put(key, value.clone()));
            }
            Some(earlier) => earlier.clone_from(entry),
            None => theirs.at(list).push(entry.clone()),
        }
    }
    for field in ["apiVersion", "kind", "current-context"] {
        if theirs[field].text().is_empty() {
            theirs.put(field, own[field].clone());
        }
    }
    Ok(theirs)
}

/// Whether it has this very cluster, and not another of the same name.
pub(super) fn has(theirs: &Value, own: &Value) -> bool {
    let identity = |entry: &Value| [entry["name"].clone(), entry["cluster"]["certificate-authority-data"].clone()];
    theirs["clusters"].items().iter().any(|entry| identity(entry) == identity(&own["clusters"][0]))
}

pub(super) fn remove(mut theirs: Value, own: &Value) -> Value {
    for list in LISTS {
        if let Some(Value::Array(entries)) = theirs.get_mut(list) {
            entries.retain(|entry| entry["name"] != own[list][0]["name"]);
        }
    }
    if theirs["current-context"] == CONTEXT {
        theirs.put("current-context", "".into());
    }
    theirs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config(name: &str, authority: &str) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": name, "cluster": {"certificate-authority-data": authority}}],
            "users": [{"name": name, "user": {"token": authority}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        })
    }

    #[test]
    fn other_entries_and_the_current_context_are_left_alone() {
        let (theirs, old, own) = (config("work", "w"), config(CONTEXT, "old"), config(CONTEXT, "new"));
        let mut merged = add(theirs.clone(), &old).unwrap();
        merged["contexts"][1]["context"]["namespace"] = "shop".into();
        assert!(!has(&merged, &own));

        let merged = add(merged, &own).unwrap();
        assert_eq!(merged["users"], json!([theirs["users"][0], own["users"][0]]));
        assert_eq!(merged["contexts"][1]["context"]["namespace"], "shop");
        assert!(has(&merged, &own));
        assert_eq!(remove(merged, &own), theirs);
    }

    #[test]
    fn only_a_kubeconfig_or_nothing_is_added_to() {
        let own = config(CONTEXT, "a");
        assert_eq!(add(Value::Null, &own).unwrap(), own);
        for other in [json!("text"), json!([1]), json!({"kind": "Pod"}), json!({"users": 1})] {
            assert!(add(other, &own).is_err());
        }
    }
}
