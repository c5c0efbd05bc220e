//! Compiles the `matchConditions` of a configuration that is being written.

use minke_model::{At, Json, Kind};
use serde_json::Value;

use super::{MUTATING, VALIDATING};
use crate::cel::{self, Failure};

/// It does nothing for other kinds. The rest of a configuration's rules need no CEL, and are in `minke_kinds`.
pub fn check_conditions(kind: &Kind, configuration: &At) {
    if ![MUTATING, VALIDATING].contains(&&*kind.resource) {
        return;
    }
    for webhook in configuration.each("webhooks") {
        let sources = webhook.each("matchConditions").map(|condition| condition.field("expression"));
        for source in sources.filter(|source| !source.text().trim().is_empty()) {
            match cel::check(source.text(), &Value::Null) {
                Err(Failure::Error(cause)) => source.invalid(cause),
                Err(Failure::Unsupported(cause)) => source.warn(format_args!("minke will take this as true: {cause}")),
                _ => {}
            }
        }
    }
}
