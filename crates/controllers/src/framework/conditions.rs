//! Entries of `status.conditions`.

use jiff::Timestamp;
use minke_model::{Json, time};
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub(crate) struct Condition<'a> {
    pub kind: &'a str,
    pub status: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
}

impl Condition<'_> {
    /// The entry for `object`, which keeps its time of transition unless its status changes.
    pub(crate) fn of(self, object: &Value, now: Timestamp) -> Value {
        let old = object.condition(self.kind);
        let since = Some(&old["lastTransitionTime"]).filter(|since| old["status"] == self.status && !since.is_null());
        let since = since.cloned().unwrap_or_else(|| time::write(now));
        let Self { kind, status, reason, message } = self;
        json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since})
    }

    pub(crate) fn is_in(self, object: &Value) -> bool {
        let old = object.condition(self.kind);
        old["status"] == self.status && old["reason"].text() == self.reason && old["message"].text() == self.message
    }
}

/// All of an object's conditions, with these in place of those of their types.
pub(crate) fn with(object: &Value, new: impl IntoIterator<Item = Value>) -> Value {
    let mut all = object["status"]["conditions"].items().to_vec();
    for condition in new {
        match all.iter_mut().find(|old| old["type"] == condition["type"]) {
            Some(old) => *old = condition,
            None => all.push(condition),
        }
    }
    all.into()
}

/// Puts `new` in a list in place of the condition of this type, or takes that out.
pub(crate) fn set(all: &mut Vec<Value>, kind: &str, new: Option<Value>) {
    match (all.iter().position(|old| old["type"] == kind), new) {
        (Some(index), Some(new)) => all[index] = new,
        (Some(index), None) => drop(all.remove(index)),
        (None, new) => all.extend(new),
    }
}

pub(crate) fn holds(object: &Value, kind: &str) -> bool {
    object.condition(kind)["status"] == "True"
}
