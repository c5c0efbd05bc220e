//! A digest of a pod template's content, by which two can be compared though neither is held.
//!
//! Names and labels are made from it, so it must never change.

use minke_model::Json;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// A cache that is asked for this field works it out.
pub(crate) const FIELD: &str = "fingerprint";
/// What a Deployment adds to the template of each of its ReplicaSets.
pub(crate) const HASH_LABEL: &str = "pod-template-hash";

/// Of the template in a workload or in a ControllerRevision.
pub(crate) fn of(holder: &Value) -> String {
    let template = &holder.get("data").unwrap_or(holder)["spec"]["template"];
    let mut metadata = template["metadata"].clone();
    metadata.at("labels").remove(HASH_LABEL);
    let mut digest = Sha256::new();
    for (name, field) in
        sorted(&metadata).into_iter().filter(|(_, field)| field.as_object().is_none_or(|it| !it.is_empty()))
    {
        digest.update(name);
        feed(&mut digest, field);
    }
    feed(&mut digest, &template["spec"]);
    digest.finalize().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

/// Ten characters for a name, which spell no word. Each count of collisions gives others.
pub(crate) fn hash(fingerprint: &str, collisions: i64) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let digest = Sha256::digest(format!("{fingerprint} {collisions}"));
    digest.iter().take(10).map(|byte| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()])).collect()
}

fn feed(digest: &mut Sha256, value: &Value) {
    match value {
        Value::Object(_) => {
            digest.update("{");
            for (name, field) in sorted(value) {
                digest.update(Value::from(name).to_string());
                feed(digest, field);
            }
        }
        Value::Array(items) => {
            digest.update("[");
            items.iter().for_each(|item| feed(digest, item));
        }
        plain => digest.update(plain.to_string()),
    }
    digest.update(";");
}

/// Null and an empty list say nothing. An empty object can, as `emptyDir: {}` does.
fn sorted(object: &Value) -> Vec<(&str, &Value)> {
    let says_something = |field: &Value| !field.is_null() && field.as_array().is_none_or(|items| !items.is_empty());
    let mut fields = Vec::from_iter(object.entries().filter(|(_, field)| says_something(field)));
    fields.sort_by_key(|(name, _)| *name);
    fields
}

#[test]
fn it_is_of_the_content_alone_and_never_changes() {
    use serde_json::json;
    let spec = json!({"containers": [{"name": "a", "image": "b", "ports": [{"containerPort": 80}]}], "hostPID": true});
    let plain = json!({"spec": {"template": {"metadata": {"labels": {"app": "web"}}, "spec": spec}}});
    assert_eq!([0, 1].map(|collisions| hash(&of(&plain), collisions)), ["9vwkhg4c7h", "nbr778s5rd"]);

    let mut dressed = plain.clone();
    let template = &mut dressed["spec"]["template"];
    template["$patch"] = "replace".into();
    template["metadata"] =
        json!({"labels": {"app": "web", HASH_LABEL: "x"}, "annotations": {}, "creationTimestamp": null});
    template["spec"]["volumes"] = json!([]);
    assert_eq!(of(&json!({"data": dressed})), of(&plain));
    dressed["spec"]["template"]["spec"]["affinity"] = json!({});
    assert_ne!(of(&dressed), of(&plain));
}
