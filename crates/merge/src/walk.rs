//! The paths that an object has, and those in which two objects differ.

use std::collections::BTreeMap;

use minke_fields::{Layout, ListType};
use minke_model::Json;
use serde_json::Value;

use crate::fields::{Fields, field_step};

/// Whether the parts of this value can have different owners.
pub(crate) fn has_parts(layout: Layout, value: &Value) -> bool {
    match value {
        Value::Object(_) => !layout.is_atomic(),
        Value::Array(_) => layout.list_type() != ListType::Atomic,
        _ => false,
    }
}

/// The step from a list to one of its items.
pub(crate) fn item_step(list: Layout, item: &Value) -> String {
    if list.list_type() == ListType::Set {
        return format!("v:{item}");
    }
    let value = |key| item.get(key).cloned().or_else(|| list.item().field(key).default());
    format!("k:{}", list.keys().filter_map(|key| Some((key, value(key)?))).collect::<Value>())
}

/// The paths that an applied configuration claims. It does not claim a struct or a list just by filling it.
pub(crate) fn claimed(layout: Layout, value: &Value) -> Fields {
    let mut fields = Fields::leaf(!has_parts(layout, value));
    if fields.is_member {
        return fields;
    }
    for (name, field) in value.entries() {
        let mut child = claimed(layout.field(name), field);
        child.is_member |= !layout.declares(name) || field.as_object().is_some_and(|fields| fields.is_empty());
        fields.set_child(|| field_step(name), child);
    }
    for item in value.items() {
        fields.set_child(|| item_step(layout, item), Fields { is_member: true, ..claimed(layout.item(), item) });
    }
    fields
}

#[derive(Default)]
pub(crate) struct Difference {
    /// Added, or given another value.
    pub(crate) changed: Fields,
    pub(crate) removed: Fields,
}

impl Difference {
    /// It does not enter what is equal, so a small change is cheap.
    pub(crate) fn between(layout: Layout, old: Option<&Value>, new: Option<&Value>) -> Self {
        if old == new {
            return Self::default();
        }
        let mut difference = Self { changed: Fields::leaf(old.is_none()), removed: Fields::leaf(new.is_none()) };
        let [old_parts, new_parts] =
            [old, new].map(|side| side.filter(|it| has_parts(layout, it)).unwrap_or(&Value::Null));
        if let (Some(old), Some(new)) = (old, new) {
            // Null stands for a map or a list with nothing in it.
            let is_whole = |value: &Value| !value.is_null() && !has_parts(layout, value);
            difference.changed.is_member = is_whole(old) || is_whole(new);
        }

        let added = new_parts.entries().filter(|(name, _)| old_parts.get(name).is_none());
        for (name, _) in old_parts.entries().chain(added) {
            let (old, new) = (old_parts.get(name), new_parts.get(name));
            if old != new {
                difference.set_child(field_step(name), Self::between(layout.field(name), old, new));
            }
        }
        let mut items = BTreeMap::<String, [Vec<&Value>; 2]>::new();
        for (side, list) in [old_parts, new_parts].into_iter().enumerate() {
            list.items().iter().for_each(|item| items.entry(item_step(layout, item)).or_default()[side].push(item));
        }
        for (step, [old, new]) in items {
            difference.set_child(step, Self::between_items(layout.item(), &old, &new));
        }
        difference
    }

    /// Items with the same keys, which some lists allow, are owned together and whole.
    fn between_items(layout: Layout, old: &[&Value], new: &[&Value]) -> Self {
        let [only_old, only_new] = [old, new].map(|items| items.first().copied().filter(|_| items.len() == 1));
        let mut difference = Self::between(layout, only_old, only_new);
        difference.changed.is_member |= new.len() > 1 && old != new;
        difference.removed.is_member |= old.len() > 1 && new.len() <= 1;
        difference
    }

    fn set_child(&mut self, step: String, child: Self) {
        self.removed.set_child(|| step.clone(), child.removed);
        self.changed.set_child(|| step, child.changed);
    }
}
