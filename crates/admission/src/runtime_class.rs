//! A RuntimeClass gives its pods their overhead, and says where they may run.

use std::collections::HashSet;

use minke_model::Json;
use minke_schema::Quantity;
use minke_store::Store;
use serde_json::Value;

use crate::Verdict;

pub(crate) fn apply(store: &Store, spec: &mut Value) -> Verdict {
    let class = class_of(store, spec)?;
    if spec["overhead"].is_null() {
        spec.put("overhead", class["overhead"]["podFixed"].clone());
    }
    for (key, value) in class["scheduling"]["nodeSelector"].entries() {
        if spec.at("nodeSelector").or_set(key, value.clone()) != value {
            return Err(format!("spec.nodeSelector[{key}] must be {value}, as the RuntimeClass has it"));
        }
    }
    let mut known: HashSet<_> = spec["tolerations"].items().iter().map(Value::to_string).collect();
    for toleration in class["scheduling"]["tolerations"].items() {
        if known.insert(toleration.to_string()) {
            spec.at("tolerations").push(toleration.clone());
        }
    }
    Ok(())
}

pub(crate) fn check(store: &Store, spec: &Value) -> Verdict {
    fn amounts(list: &Value) -> impl Iterator<Item = (&str, Option<i64>)> {
        list.entries().map(|(name, amount)| (name, amount.text().parse().ok().map(Quantity::milli_value)))
    }
    match amounts(&spec["overhead"]).eq(amounts(&class_of(store, spec)?["overhead"]["podFixed"])) {
        true => Ok(()),
        false => {
            Err("pod rejected: spec.overhead comes from the RuntimeClass: it must be left out, or be the same".into())
        }
    }
}

/// Null if the pod names none.
fn class_of(store: &Store, spec: &Value) -> Result<Value, String> {
    let Some(name) = spec["runtimeClassName"].as_str() else { return Ok(Value::Null) };
    store
        .read("runtimeclasses.node.k8s.io", "", name)
        .ok_or_else(|| format!("pod rejected: RuntimeClass {name:?} not found"))
}
