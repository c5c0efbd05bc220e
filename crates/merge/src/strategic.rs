//! Strategic merge patch: a merge patch in which some lists merge too, and fields that start with `$` give directions.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use minke_fields::Layout;
use minke_model::{Json, Status};
use serde_json::{Map, Value};

use crate::budget::Budget;

const PATCH: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder";
const DELETE_FROM: &str = "$deleteFromPrimitiveList";
/// Bytes of keys that are compared. Only a patch that names one item again and again comes near it.
const MAX_COMPARED: usize = 32 << 20;
/// What looking an item up costs, beside its key.
const ITEM_COST: usize = 32;

type Fields = Map<String, Value>;

/// After an error the object is partly patched.
pub fn strategic_patch(layout: Layout, object: &mut Value, patch: &Value) -> Result<(), Status> {
    match (object, patch) {
        (_, Value::Null) => Ok(()),
        (Value::Object(object), Value::Object(patch)) => merge_fields(layout, object, patch, &mut Budget(MAX_COMPARED)),
        _ => Err(Status::bad_request("a strategic merge patch must be an object")),
    }
}

fn merge_fields(layout: Layout, object: &mut Fields, patch: &Fields, budget: &mut Budget) -> Result<(), Status> {
    if let Some(directive) = patch.get(PATCH) {
        *object = match directive.text() {
            "replace" => patch.clone(),
            "delete" => Fields::new(),
            _ => return Err(unusable(format_args!("{PATCH} must be replace or delete, not {directive}"))),
        };
        object.remove(PATCH);
        return Ok(());
    }
    if let Some(names) = patch.get(RETAIN_KEYS) {
        retain_keys(object, patch, names)?;
    }
    let mut ordered = HashSet::new();
    for (name, order) in directed(patch, SET_ORDER)? {
        let order = list(order, SET_ORDER)?;
        let changes = patch.get(name).map(|changes| list(changes, name)).transpose()?;
        let list = List { name, layout: layout.field(name) };
        list.check_order(changes.unwrap_or_default(), order)?;
        match (object.get_mut(name), changes) {
            (Some(Value::Array(items)), _) => list.merge(items, changes, Some(order), budget)?,
            (_, Some(changes)) => {
                let mut items = changes.iter().filter_map(without_directives).collect();
                list.arrange(&mut items, order, &HashMap::new(), budget)?;
                object.insert(name.into(), items.into());
            }
            (_, None) => {}
        }
        ordered.insert(name);
    }
    for (name, change) in patch.iter().filter(|(name, _)| !is_directive(name) && !ordered.contains(name.as_str())) {
        let layout = layout.field(name);
        match (object.get_mut(name), change) {
            (Some(Value::Object(fields)), Value::Object(change)) if !layout.patch().replaces => {
                merge_fields(layout, fields, change, budget)?;
            }
            (Some(Value::Array(items)), Value::Array(changes)) => {
                List { name, layout }.merge(items, Some(changes), None, budget)?;
            }
            _ => match without_directives(change) {
                None | Some(Value::Null) => drop(object.remove(name)),
                Some(value) => drop(object.insert(name.clone(), value)),
            },
        }
    }
    for (name, unwanted) in directed(patch, DELETE_FROM)? {
        if let Some(Value::Array(items)) = object.get_mut(name) {
            items.iter().try_for_each(|item| budget.spend(ITEM_COST).and_then(|()| budget.place(item, 0)))?;
            let unwanted: HashSet<_> = unwanted.items().iter().collect();
            items.retain(|item| !unwanted.contains(item));
        }
    }
    Ok(())
}

fn retain_keys(object: &mut Fields, patch: &Fields, names: &Value) -> Result<(), Status> {
    let kept: HashSet<_> = names.texts().collect();
    let is_kept = |(name, value): (&String, &Value)| value.is_null() || is_directive(name) || kept.contains(&**name);
    if !names.is_array() || !patch.iter().all(is_kept) {
        return Err(Status::bad_request(format_args!("{RETAIN_KEYS} must list every field that is set beside it")));
    }
    object.retain(|name, _| kept.contains(&**name));
    Ok(())
}

/// One list of the object.
struct List<'a> {
    name: &'a str,
    layout: Layout<'a>,
}

/// Where each key is first found.
type Positions = HashMap<Value, usize>;

impl List<'_> {
    /// What tells an item from the others: its merge key, or all of it.
    fn key<'v>(&self, item: &'v Value) -> Result<&'v Value, Status> {
        let Some(key) = self.layout.merge_key() else { return Ok(item) };
        item.get(key).ok_or_else(|| unusable(format_args!("each item of {} needs its merge key, {key}", self.name)))
    }

    fn positions(&self, items: &[Value], budget: &mut Budget) -> Result<Positions, Status> {
        let mut positions = Positions::new();
        for (position, item) in items.iter().enumerate() {
            let key = self.key(item)?;
            budget.spend(ITEM_COST)?;
            budget.place(key, 0)?;
            positions.entry(key.clone()).or_insert(position);
        }
        Ok(positions)
    }

    fn check_order(&self, changes: &[Value], order: &[Value]) -> Result<(), Status> {
        let mut rest = order.iter().map(|item| self.key(item)).collect::<Result<Vec<_>, _>>()?.into_iter();
        for change in changes.iter().filter(|change| change.get(PATCH).is_none() && !order.is_empty()) {
            let key = self.key(change)?;
            if !rest.any(|each| each == key) {
                return Err(unusable(format_args!("{} is not in the order that {SET_ORDER} gives", self.name)));
            }
        }
        Ok(())
    }

    fn merge(
        &self,
        items: &mut Vec<Value>,
        changes: Option<&[Value]>,
        order: Option<&[Value]>,
        budget: &mut Budget,
    ) -> Result<(), Status> {
        let before = match changes {
            Some(changes) if self.layout.patch().merges => self.merge_items(items, changes, budget)?,
            _ => {
                let before = if order.is_some() { self.positions(items, budget)? } else { Positions::new() };
                if let Some(changes) = changes {
                    *items = changes.to_vec();
                }
                before
            }
        };
        order.map_or(Ok(()), |order| self.arrange(items, order, &before, budget))
    }

    /// Returns the positions by which `$setElementOrder` places the items that it does not name.
    fn merge_items(&self, items: &mut Vec<Value>, changes: &[Value], budget: &mut Budget) -> Result<Positions, Status> {
        let has_key = self.layout.merge_key().is_some();
        if changes.iter().any(|change| change.is_object() != has_key || change.is_array() || change.is_null()) {
            return Err(unusable(format_args!("an item of {} has the wrong type", self.name)));
        }
        let (directives, changes): (Vec<_>, Vec<_>) =
            changes.iter().cloned().partition(|item| item.get(PATCH).is_some());
        let (length, mut deleted, mut is_replaced) = (items.len(), HashSet::new(), false);
        for directive in &directives {
            match directive[PATCH].text() {
                "delete" => drop(deleted.insert(self.key(directive)?)),
                "replace" => is_replaced = true,
                _ => return Err(unusable(format_args!("in a list, {PATCH} must be replace or delete"))),
            }
        }
        items.retain(|item| !self.key(item).is_ok_and(|key| deleted.contains(key)));
        let before = self.positions(items, budget)?;
        if is_replaced {
            *items = changes;
            return Ok(before);
        }

        let mut positions = before.clone();
        for change in &changes {
            let position = *positions.entry(self.key(change)?.clone()).or_insert(items.len());
            match (items.get_mut(position), change) {
                (Some(Value::Object(item)), Value::Object(change)) => {
                    merge_fields(self.layout.item(), item, change, budget)?
                }
                (Some(_), _) => {}
                (None, _) => items.push(change.clone()),
            }
        }
        if !has_key {
            let mut seen = HashSet::new();
            items.retain(|item| seen.insert(item.clone()));
        }
        self.arrange(items, &changes, &before, budget)?;
        // As upstream, new items that fill the room of deleted ones count as having been at the end.
        positions.retain(|_, position| *position < length);
        Ok(positions)
    }

    /// Puts the items that `order` names in that order. Each other item keeps its own order, and goes before the first
    /// named one that it was before.
    fn arrange(
        &self,
        items: &mut Vec<Value>,
        order: &[Value],
        before: &Positions,
        budget: &mut Budget,
    ) -> Result<(), Status> {
        let order = self.positions(order, budget)?;
        let (mut named, mut others) = (Vec::new(), Vec::new());
        for item in items.drain(..) {
            let key = self.key(&item)?;
            match (order.get(key).copied(), before.get(key).copied()) {
                (Some(rank), was) => named.push((rank, was, item)),
                (None, was) => others.push((was, item)),
            }
        }
        named.sort_by_key(|(rank, ..)| *rank);
        others.sort_by_key(|(was, _)| was.unwrap_or(usize::MAX));
        let mut others = others.into_iter().peekable();
        for (_, was, item) in named {
            while let Some((_, other)) = others.next_if(|(other_was, _)| other_was.is_some() && *other_was < was) {
                items.push(other);
            }
            items.push(item);
        }
        items.extend(others.map(|(_, other)| other));
        Ok(())
    }
}

fn is_directive(name: &str) -> bool {
    name == RETAIN_KEYS || name.starts_with(SET_ORDER) || name.starts_with(DELETE_FROM)
}

/// Each field that has a directive of the form `$directive/field`, with its argument.
fn directed<'a>(patch: &'a Fields, directive: &str) -> Result<Vec<(&'a str, &'a Value)>, Status> {
    let all = patch.iter().filter_map(|(name, value)| Some((name.strip_prefix(directive)?, value)));
    all.map(|(rest, value)| match rest.strip_prefix('/') {
        Some(name) => Ok((name, value)),
        None => Err(Status::bad_request(format_args!("{directive} must be followed by '/' and a field's name"))),
    })
    .collect()
}

fn list<'a>(value: &'a Value, name: &str) -> Result<&'a [Value], Status> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| unusable(format_args!("{name} must be a list")))
}

/// What a part of the patch adds where the object has nothing to merge it with.
fn without_directives(change: &Value) -> Option<Value> {
    match change {
        Value::Object(fields) if fields.contains_key(PATCH) => None,
        Value::Object(fields) => {
            let set = fields.iter().filter(|(name, value)| !value.is_null() && !is_directive(name));
            Some(set.filter_map(|(name, value)| Some((name.clone(), without_directives(value)?))).collect())
        }
        Value::Array(items) => Some(items.iter().filter_map(without_directives).collect()),
        other => Some(other.clone()),
    }
}

/// The fault is the client's, but upstream's answer to it is 500, with no reason.
fn unusable(cause: impl Display) -> Status {
    Status::new(500, "", format_args!("the strategic merge patch cannot be applied: {cause}"))
}
