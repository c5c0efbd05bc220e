//! What apply does to the object itself: it checks a configuration, lays it over the object, and prunes what is no
//! longer applied.

use std::collections::{HashMap, HashSet};

use minke_fields::{Layout, ListType};
use minke_model::Json;
use serde_json::Value;

use crate::fields::{Fields, field_step, shown};
use crate::walk::{has_parts, item_step};

/// Every part of a configuration must have a path of its own. The error is a path, a colon and the fault.
pub(crate) fn check(layout: Layout, config: &Value) -> Result<(), String> {
    for (name, field) in config.entries() {
        if !layout.allows(name) {
            return Err(format!(".{name}: field not declared in schema"));
        }
        check(layout.field(name), field).map_err(|fault| format!(".{name}{fault}"))?;
    }
    let mut seen = HashSet::new();
    for (position, item) in config.items().iter().enumerate() {
        let step = if has_parts(layout, config) { item_step(layout, item) } else { format!("i:{position}") };
        let is_keyless = match layout.list_type() {
            ListType::Atomic => false,
            ListType::Set => item.is_null(),
            ListType::Map => !item.is_object() || step == "k:{}",
        };
        if is_keyless {
            return Err(format!(": item {position} has nothing to tell it from the others"));
        }
        check(layout.item(), item).map_err(|fault| shown(&step) + &fault)?;
        if let Some(step) = seen.replace(step) {
            return Err(format!(": duplicate entries for key {}", shown(&step)));
        }
    }
    Ok(())
}

pub(crate) fn overlay(layout: Layout, live: &mut Value, config: &Value) {
    let is_divided = has_parts(layout, live);
    match (live, config) {
        (Value::Object(live), Value::Object(config)) if is_divided => {
            for (name, field) in config {
                overlay(layout.field(name), live.entry(name).or_insert(Value::Null), field);
            }
        }
        (Value::Array(live), Value::Array(config)) if is_divided => overlay_items(layout, live, config),
        // Null applies none of the parts, which others may own.
        (live, Value::Null) if is_divided && !is_empty(live) => {}
        (live, _) => *live = config.clone(),
    }
}

/// The configuration's items come in its order. The others stay where they were among those.
fn overlay_items(layout: Layout, live: &mut Vec<Value>, config: &[Value]) {
    let positions: HashMap<_, _> = config.iter().map(|item| item_step(layout, item)).zip(0..).collect();
    let mut matches = vec![Vec::new(); config.len()];
    // Each of the live items: its position in the configuration, or else itself.
    let slots: Vec<Result<usize, Value>> = (live.drain(..))
        .map(|item| match positions.get(&item_step(layout, &item)) {
            Some(&position) => {
                matches[position].push(item);
                Ok(position)
            }
            None => Err(item),
        })
        .collect();
    let shared: Vec<_> = (0..config.len()).filter(|position| !matches[*position].is_empty()).collect();
    let mut shared = shared.into_iter().peekable();
    let mut applied = (matches.into_iter().zip(config).enumerate())
        .map(|(position, (matches, item))| {
            // Several with the same keys are replaced as one.
            let [mut merged] = matches.try_into().unwrap_or([Value::Null]);
            overlay(layout.item(), &mut merged, item);
            (position, merged)
        })
        .peekable();
    for slot in slots {
        match slot {
            Err(other) => live.push(other),
            Ok(position) if shared.next_if_eq(&position).is_some() => {
                live.extend(
                    std::iter::from_fn(|| applied.next_if(|(each, _)| *each <= position)).map(|(_, item)| item),
                );
            }
            Ok(_) => {}
        }
    }
    live.extend(applied.map(|(_, item)| item));
}

/// Removes what was `applied` before, unless it is `owned` now. A named field counts as either if any of its parts is.
pub(crate) fn prune(layout: Layout, value: &mut Value, applied: &Fields, owned: &Fields) {
    if applied.children.is_empty() || !has_parts(layout, value) {
        return;
    }
    let keep = |step: &str, layout, part: &mut Value, is_named: bool| {
        let (applied, owned) = (applied.child(step), owned.child(step));
        let counts = |fields: &Fields| fields.is_member || is_named && !fields.is_empty();
        let was_empty = is_empty(part);
        prune(layout, part, applied, owned);
        let is_emptied = is_named && !was_empty && is_empty(part);
        owned.is_member || !is_emptied && (counts(owned) || !counts(applied))
    };
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| keep(&field_step(name), layout.field(name), field, layout.declares(name)));
        }
        Value::Array(items) => items.retain_mut(|item| keep(&item_step(layout, item), layout.item(), item, false)),
        _ => {}
    }
}

fn is_empty(value: &Value) -> bool {
    value.items().is_empty() && value.entries().next().is_none()
}
