//! Gives a pod its service account, with the account's token and pull secrets.

use std::collections::HashSet;

use minke_model::{Json, generated_name, pod};
use minke_store::Store;
use serde_json::{Value, json};

use crate::Verdict;

const DEFAULT: &str = "default";
const VOLUME_PREFIX: &str = "kube-api-access-";
const MOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const ONLY_LISTED_SECRETS: &str = "kubernetes.io/enforce-mountable-secrets";

pub(crate) fn assign(store: &Store, namespace: &str, object: &mut Value) -> Verdict {
    // A mirror pod must stay as its node has it.
    if pod::is_mirror(object) {
        return Ok(());
    }
    let spec = object.at("spec");
    if spec["serviceAccountName"].text().is_empty() {
        spec.put("serviceAccountName", DEFAULT.into());
        spec.put("serviceAccount", DEFAULT.into());
    }
    let account = account_of(store, namespace, spec)?;
    if [&*spec, &account].iter().find_map(|it| it["automountServiceAccountToken"].as_bool()).unwrap_or(true) {
        mount_token(spec);
    }
    if spec["imagePullSecrets"].items().is_empty() {
        spec.put("imagePullSecrets", account["imagePullSecrets"].clone());
    }
    Ok(())
}

/// An absent default account is about to be made, with nothing in it, so a pod need not wait for that.
fn account_of(store: &Store, namespace: &str, spec: &Value) -> Result<Value, String> {
    let name = spec["serviceAccountName"].text();
    let account = store.read("serviceaccounts", namespace, name).or((name == DEFAULT).then_some(Value::Null));
    account.ok_or_else(|| {
        format!("error looking up service account {namespace}/{name}: serviceaccount {name:?} not found")
    })
}

fn mount_token(spec: &mut Value) {
    let mut volumes = spec["volumes"].items().iter().map(|volume| volume["name"].text());
    let existing = volumes.find(|name| name.starts_with(VOLUME_PREFIX)).map(String::from);
    let name = existing.clone().unwrap_or_else(|| generated_name(VOLUME_PREFIX));
    let mut is_used = false;
    for list in ["initContainers", "containers"] {
        for container in spec.items_mut(list) {
            if !container["volumeMounts"].items().iter().any(|mount| mount["mountPath"] == MOUNT_PATH) {
                container.at("volumeMounts").push(json!({"name": name, "readOnly": true, "mountPath": MOUNT_PATH}));
                is_used = true;
            }
        }
    }
    if is_used && existing.is_none() {
        let namespace = json!({"apiVersion": "v1", "fieldPath": "metadata.namespace"});
        spec.at("volumes").push(json!({"name": name, "projected": {"defaultMode": 0o644, "sources": [
            {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": namespace}]}},
        ]}}));
    }
}

pub(crate) fn check(store: &Store, namespace: &str, object: &Value) -> Verdict {
    let spec = &object["spec"];
    if pod::is_mirror(object) {
        let has_credentials = !spec["serviceAccountName"].text().is_empty()
            || pod::secrets(spec).chain(pod::pull_secrets(spec)).next().is_some()
            || pod::projections(spec).any(|source| !source["serviceAccountToken"].is_null());
        return if has_credentials {
            Err("a mirror pod may not use a service account or a Secret".into())
        } else {
            Ok(())
        };
    }
    let account = account_of(store, namespace, spec)?;
    let switch = account["metadata"]["annotations"][ONLY_LISTED_SECRETS].text();
    if !["1", "t", "true"].iter().any(|yes| switch.eq_ignore_ascii_case(yes)) {
        return Ok(());
    }
    let listed = |field| account[field].items().iter().map(|secret| secret["name"].text()).collect::<HashSet<_>>();
    let (mountable, pullable) = (listed("secrets"), listed("imagePullSecrets"));
    let unlisted = pod::secrets(spec).find(|name| !mountable.contains(name));
    match unlisted.or_else(|| pod::pull_secrets(spec).find(|name| !pullable.contains(name))) {
        Some(name) => Err(format!("the service account {} does not list the Secret {name:?}", account.name())),
        None => Ok(()),
    }
}
