//! A pod's priority comes from its class, and from nowhere else.

use minke_model::Json;
use minke_store::Store;
use serde_json::Value;

use crate::Verdict;

pub(crate) const CLASSES: &str = "priorityclasses.scheduling.k8s.io";

pub(crate) fn assign(store: &Store, spec: &mut Value) -> Verdict {
    let class = match spec["priorityClassName"].text() {
        // Two can only come of a race, and then the lower one counts.
        "" => defaults(store).min_by_key(|class| class["value"].as_i64()).unwrap_or_default(),
        name => store.read(CLASSES, "", name).ok_or_else(|| format!("no PriorityClass with name {name} was found"))?,
    };
    spec.put("priorityClassName", class["metadata"]["name"].clone());
    let priority = Value::from(class["value"].as_i64().unwrap_or_default());
    let policy = Value::from(class["preemptionPolicy"].as_str().unwrap_or("PreemptLowerPriority"));
    for (field, value) in [("priority", priority), ("preemptionPolicy", policy)] {
        if *spec.or_set(field, value.clone()) != value {
            return Err(format!("spec.{field} comes from the PriorityClass: it must be left out, or be {value}"));
        }
    }
    Ok(())
}

/// For an update from a manifest, which does not have what `assign` set.
pub(crate) fn keep(spec: &mut Value, old: &Value) {
    for field in ["priority", "preemptionPolicy"] {
        if spec[field].is_null() {
            spec.put(field, old[field].clone());
        }
    }
}

pub(crate) fn check_class(store: &Store, class: &Value) -> Verdict {
    match defaults(store).find(|other| class["globalDefault"] == true && other.name() != class.name()) {
        Some(other) => Err(format!("PriorityClass {} is already the default, and there can be only one", other.name())),
        None => Ok(()),
    }
}

fn defaults(store: &Store) -> impl Iterator<Item = Value> {
    store.list(CLASSES, "").into_iter().map(|class| class.value()).filter(|class| class["globalDefault"] == true)
}
