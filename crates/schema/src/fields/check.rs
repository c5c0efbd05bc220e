//! Holds a JSON object to the field table.

use minke_fields::{Field, Shape, Struct, Type, describe, normalize_scalar};
use minke_model::{At, FaultKind};
use serde_json::{Map, Value};

use crate::spelling::nearest;
use crate::validation::Checks;

/// It bounds the search for what was meant, in a hopeless object.
const MOST_UNKNOWN: usize = 100;

/// Fields that OpenAPI requires, but that an API server accepts as absent.
const OPTIONAL: [(Struct, &str); 4] = [
    (Struct::HTTPHeader, "value"),
    (Struct::PodFailurePolicyOnPodConditionsPattern, "status"),
    (Struct::SleepAction, "seconds"),
    (Struct::Sysctl, "value"),
];

/// References whose `name` OpenAPI leaves optional, but that mean nothing without it.
const NAMED: [Struct; 7] = {
    use Struct::*;
    [
        ConfigMapEnvSource,
        ConfigMapKeySelector,
        ConfigMapProjection,
        ConfigMapVolumeSource,
        SecretEnvSource,
        SecretKeySelector,
        SecretProjection,
    ]
};

/// Reports unknown, missing and mistyped fields, and leaves an object that deserializes all the same: nulls and bad
/// fields are removed, bad entries are emptied, and quantities and base64 become canonical.
///
/// No error quotes a value other than a quantity, since it might be a secret.
pub(crate) fn check(object: &mut Map<String, Value>, owner: Struct, at: &At) {
    let mut reported = Vec::new();
    object.retain(|name, value| match owner.field(name) {
        Some(_) if value.is_null() => false,
        // A manifest's status is never read.
        Some(_) if name == "status" && owner.api_version().is_some() => true,
        Some(field) => {
            let fits = check_field(value, field, &at.field(name));
            reported.extend((!fits).then(|| field.name()));
            fits
        }
        None => {
            reported.extend(report_unknown(name, owner, at));
            false
        }
    });
    for name in owner.fields().iter().filter(|field| is_required(owner, field)).map(Field::name) {
        if !object.contains_key(name) && !reported.contains(&name) {
            at.field(name).required("");
        }
    }
}

fn is_required(owner: Struct, field: &Field) -> bool {
    match field.name() {
        "name" if NAMED.contains(&owner) => true,
        name => field.is_required && !OPTIONAL.contains(&(owner, name)),
    }
}

/// Returns the field that was probably meant.
fn report_unknown(name: &str, owner: Struct, at: &At) -> Option<&'static str> {
    if at.fault_count() >= MOST_UNKNOWN {
        return None;
    }
    let holds_it = |field: &&Field| {
        field.name() != "status" && matches!(field.kind, Type::Object(inner) if inner.field(name).is_some())
    };
    let homes: Vec<_> = owner.fields().iter().filter(holds_it).map(Field::name).take(2).collect();
    let meant = nearest(name, owner.fields().iter().map(Field::name));
    let cause = match meant {
        Some(meant) => format!("unknown field; did you mean {meant:?}?"),
        None if homes.is_empty() => "unknown field".into(),
        None => format!("unknown field here; does it belong under {}?", homes.join(" or ")),
    };
    at.field(name).raise(FaultKind::NotFound, cause);
    meant
}

fn check_field(value: &mut Value, field: &Field, at: &At) -> bool {
    match (field.shape, value) {
        (Shape::One, value) => return check_value(value, field.kind, at),
        (Shape::List, Value::Array(items)) => {
            items
                .iter_mut()
                .enumerate()
                .for_each(|(index, item)| check_entry(item, field.kind, &at.entry(index, &Value::Null)));
        }
        (Shape::Map, Value::Object(entries)) => {
            entries.iter_mut().for_each(|(key, entry)| check_entry(entry, field.kind, &at.entry(key, &Value::Null)));
        }
        (shape, other) => {
            let expected = if matches!(shape, Shape::List) { "a list" } else { "a mapping" };
            at.wrong(format_args!("expected {expected}, found {}", describe(other)));
            return false;
        }
    }
    true
}

/// An entry cannot be removed without renumbering the rest. A null one means its type's zero, as it does upstream.
fn check_entry(entry: &mut Value, kind: Type, at: &At) {
    if entry.is_null() {
        *entry = kind.zero();
    }
    if !check_value(entry, kind, at) {
        *entry = kind.zero();
    }
}

fn check_value(value: &mut Value, kind: Type, at: &At) -> bool {
    if let (Type::Object(owner), Value::Object(object)) = (kind, &mut *value) {
        check(object, owner, at);
        return true;
    }
    normalize_scalar(value, kind).map_err(|cause| at.wrong(cause)).is_ok()
}
