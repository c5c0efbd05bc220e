//! Holds a JSON object to the field table.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value};

use super::{Field, Shape, Struct, Type};
use crate::Quantity;
use crate::field_path::At;
use crate::spelling::nearest;

const LENIENT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// Reports unknown, missing and mistyped fields, and leaves an object that deserializes all the same: nulls and bad
/// fields are removed, bad entries are emptied, and quantities and base64 become canonical.
///
/// No error quotes a value other than a quantity, since it might be a secret.
pub(crate) fn check(object: &mut Map<String, Value>, owner: Struct, at: &At) {
    let mut reported = Vec::new();
    object.retain(|name, value| match owner.field(name) {
        Some(_) if value.is_null() => false,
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
    for name in owner.fields().iter().filter(|field| field.required).map(Field::name) {
        if !object.contains_key(name) && !reported.contains(&name) {
            at.field(name).error("is required");
        }
    }
}

/// Returns the field that was probably meant.
fn report_unknown(name: &str, owner: Struct, at: &At) -> Option<&'static str> {
    if at.is_full() {
        return None;
    }
    let holds_it = |field: &&Field| matches!(field.kind, Type::Object(inner) if inner.field(name).is_some());
    let homes: Vec<_> = owner.fields().iter().filter(holds_it).map(Field::name).take(2).collect();
    let meant = nearest(name, owner.fields().iter().map(Field::name));
    match meant {
        Some(meant) => at.field(name).misspelt(at.field(meant), format_args!("unknown field; did you mean {meant:?}?")),
        None if homes.is_empty() => at.field(name).error("unknown field"),
        None => at.field(name).error(format_args!("unknown field here; does it belong under {}?", homes.join(" or "))),
    }
    meant
}

fn check_field(value: &mut Value, field: &Field, at: &At) -> bool {
    match (field.shape, value) {
        (Shape::One, value) => return check_value(value, field.kind, at),
        (Shape::List, Value::Array(items)) => {
            items.iter_mut().enumerate().for_each(|(index, item)| check_entry(item, field.kind, &at.entry(index)));
        }
        (Shape::Map, Value::Object(entries)) => {
            entries.iter_mut().for_each(|(key, entry)| check_entry(entry, field.kind, &at.entry(key)));
        }
        (shape, other) => {
            let expected = if matches!(shape, Shape::List) { "a list" } else { "a mapping" };
            at.error(format_args!("expected {expected}, found {}", describe(other)));
            return false;
        }
    }
    true
}

/// An entry cannot be removed without renumbering the rest. A null one means its type's zero, as it does upstream.
fn check_entry(entry: &mut Value, kind: Type, at: &At) {
    let zero = || match kind {
        Type::Object(_) => Value::Object(Map::new()),
        Type::Int32 | Type::Int64 => 0.into(),
        Type::Quantity => "0".into(),
        _ => "".into(),
    };
    if entry.is_null() {
        *entry = zero();
    }
    if !check_value(entry, kind, at) {
        *entry = zero();
    }
}

fn check_value(value: &mut Value, kind: Type, at: &At) -> bool {
    if let (Type::Object(owner), Value::Object(object)) = (kind, &mut *value) {
        check(object, owner, at);
        return true;
    }
    check_scalar(value, kind).map_err(|cause| at.error(cause)).is_ok()
}

fn check_scalar(value: &mut Value, kind: Type) -> Result<(), String> {
    match (kind, &mut *value) {
        (Type::Any, _) | (Type::Bool, Value::Bool(_)) | (Type::Text | Type::IntOrText, Value::String(_)) => {}
        (Type::Int32 | Type::Int64 | Type::IntOrText, Value::Number(number)) => {
            let (bits, most) = if matches!(kind, Type::Int64) { (64, i64::MAX) } else { (32, i32::MAX.into()) };
            let fitting = number.as_i64().filter(|number| (-most - 1..=most).contains(number));
            fitting.ok_or_else(|| format!("expected a whole number that fits in {bits} bits"))?;
        }
        (Type::Quantity, Value::Number(number)) => *value = canonical_quantity(&number.to_string())?,
        (Type::Quantity, Value::String(text)) => *value = canonical_quantity(text.trim())?,
        (Type::Base64, Value::String(text)) => {
            let bytes = LENIENT_BASE64.decode(text.replace(['\r', '\n'], ""));
            let advice =
                "encode it with `base64 -w0`, or give plain text in a Secret's stringData or a ConfigMap's data";
            *text = STANDARD.encode(bytes.map_err(|_| format!("is not valid base64; {advice}"))?);
        }
        (Type::Time, Value::String(text)) if text.parse::<Timestamp>().is_ok() => {}
        (_, other) => return Err(mismatch(kind, other)),
    }
    Ok(())
}

fn canonical_quantity(text: &str) -> Result<Value, String> {
    match text.parse::<Quantity>() {
        Ok(quantity) => Ok(quantity.to_string().into()),
        Err(error) => Err(format!("{text:?} is not valid: {error}")),
    }
}

fn mismatch(kind: Type, found: &Value) -> String {
    let expected = match kind {
        Type::Any | Type::Object(_) => "a mapping",
        Type::Base64 => "a base64 string",
        Type::Bool => "true or false",
        Type::Int32 | Type::Int64 => "a whole number",
        Type::IntOrText => "a whole number or a string",
        Type::Quantity => "a quantity such as 500m or 128Mi",
        Type::Text => "a string",
        Type::Time => "a time such as 2025-01-31T12:00:00Z",
    };
    let advice = match (kind, found) {
        (Type::Text | Type::Base64, Value::Number(_)) => "; put it in quotes",
        (Type::Text | Type::Base64, Value::Bool(_)) => "; put it in quotes (bare yes, no, on and off are booleans too)",
        (Type::Text, Value::Object(_)) => "; put text that has \": \" or braces in quotes",
        (Type::Bool, Value::String(text)) if text.parse::<bool>().is_ok() => "; remove the quotes",
        (Type::Int32 | Type::Int64, Value::String(text)) if text.parse::<i64>().is_ok() => "; remove the quotes",
        _ => "",
    };
    format!("expected {expected}, found {}{advice}", describe(found))
}

/// A value's type in words.
pub fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    }
}
