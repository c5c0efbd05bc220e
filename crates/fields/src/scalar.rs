//! The canonical form of each type that has no fields.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde_json::{Number, Value};

use crate::{Quantity, Type};

const LENIENT_BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// Go's zero time, which it writes as null.
const NO_TIME: DateTime = DateTime::constant(1, 1, 1, 0, 0, 0, 0);

/// Makes a value canonical, or says why it is not of this type.
///
/// No error quotes a value other than a quantity, since it might be a secret.
pub fn normalize_scalar(value: &mut Value, kind: Type) -> Result<(), String> {
    match (kind, &mut *value) {
        (Type::FieldSet | Type::Json | Type::Raw, _)
        | (Type::Bool | Type::SchemaOrBool, Value::Bool(_))
        | (Type::Text | Type::IntOrText, Value::String(_)) => {}
        (Type::Int32 | Type::Int64 | Type::IntOrText, Value::Number(number)) => {
            let (bits, most) = if kind == Type::Int64 { (64, i64::MAX) } else { (32, i32::MAX.into()) };
            let fitting = number.as_i64().filter(|number| (-most - 1..=most).contains(number));
            fitting.ok_or_else(|| format!("expected a whole number that fits in {bits} bits"))?;
        }
        (Type::Float, Value::Number(number)) => drop_empty_fraction(number),
        (Type::Quantity, Value::Number(number)) => *value = quantity(&number.to_string())?.into(),
        (Type::Quantity, Value::String(text)) => *text = quantity(text.trim())?,
        (Type::Base64, Value::String(text)) => {
            if STANDARD.decode(&*text).is_err() {
                let bytes = LENIENT_BASE64.decode(text.replace(['\r', '\n'], ""));
                let advice =
                    "encode it with `base64 -w0`, or give plain text in a Secret's stringData or a ConfigMap's data";
                *text = STANDARD.encode(bytes.map_err(|_| format!("is not valid base64; {advice}"))?);
            }
        }
        (Type::Time | Type::MicroTime, Value::String(text)) => {
            *value = write_time(read_time(text, kind).ok_or_else(|| format!("expected {}", expected(kind)))?, kind);
        }
        (_, other) => return Err(mismatch(kind, other)),
    }
    Ok(())
}

fn drop_empty_fraction(number: &mut Number) {
    if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= (1u64 << 53) as f64) {
        *number = (whole as i64).into();
    }
}

/// Upstream keeps the spelling of an amount that has the canonical digits, such as `1.125` for `1125m`.
fn quantity(text: &str) -> Result<String, String> {
    fn digits(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().take_while(|byte| !byte.is_ascii_alphabetic()).filter(u8::is_ascii_digit)
    }
    let canonical = text.parse::<Quantity>().map_err(|error| format!("{text:?} is not valid: {error}"))?.to_string();
    let significant = text.trim_start_matches(['+', '-', '0']);
    let is_kept = significant.starts_with(|first: char| first.is_ascii_digit())
        && digits(significant).eq(digits(&canonical))
        && digits(significant).count() <= 18;
    Ok(if is_kept { text.into() } else { canonical })
}

/// RFC 3339 and nothing looser, as a time in UTC. A `MicroTime` has exactly six decimals.
fn read_time(text: &str, kind: Type) -> Option<DateTime> {
    let fits = |text: &str, form: &str| {
        let fits = |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
        text.len() == form.len() && text.bytes().zip(form.bytes()).all(fits)
    };
    let (whole, rest) = text.split_at_checked(19).filter(|(whole, _)| fits(whole, "0000-00-00T00:00:00"))?;
    let (fraction, zone) = rest.split_at(rest.find(['Z', '+', '-'])?);
    let nanoseconds = match fraction.strip_prefix('.') {
        _ if kind == Type::MicroTime => {
            fits(fraction, ".000000").then(|| fraction[1..].parse().ok())?.map(|n: i32| n * 1000)
        }
        Some(digits) => (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(0),
        None => fraction.is_empty().then_some(0),
    };
    let pair = |text: &str, start: usize| text[start..start + 2].parse::<i8>().ok();
    let minutes_ahead = match zone.split_at(1) {
        ("Z", "") => 0,
        (sign @ ("+" | "-"), offset) if fits(offset, "00:00") => {
            let (hours, minutes) = (pair(offset, 0).filter(|n| *n <= 24)?, pair(offset, 3).filter(|n| *n <= 60)?);
            (i64::from(hours) * 60 + i64::from(minutes)) * if sign == "+" { 1 } else { -1 }
        }
        _ => return None,
    };
    let [month, day, hour, minute, second] = [5, 8, 11, 14, 17].map(|start| pair(whole, start));
    let local = DateTime::new(whole[..4].parse().ok()?, month?, day?, hour?, minute?, second?, nanoseconds?).ok()?;
    local.checked_sub(SignedDuration::from_mins(minutes_ahead)).ok().filter(|time| time.year() >= 0)
}

pub(crate) fn write_time(time: DateTime, kind: Type) -> Value {
    match kind {
        _ if time == NO_TIME => Value::Null,
        Type::MicroTime => format!("{time:.6}Z").into(),
        _ => format!("{time:.0}Z").into(),
    }
}

fn expected(kind: Type) -> &'static str {
    match kind {
        Type::FieldSet | Type::Json | Type::Object(_) | Type::Raw => "a mapping",
        Type::Base64 => "a base64 string",
        Type::Bool => "true or false",
        Type::Float => "a number",
        Type::Int32 | Type::Int64 => "a whole number",
        Type::IntOrText => "a whole number or a string",
        Type::MicroTime => "a time with six decimals, such as 2025-01-31T12:00:00.000000Z",
        Type::Quantity => "a quantity such as 500m or 128Mi",
        Type::SchemaOrBool => "a schema, true or false",
        Type::SchemaOrSchemas => "a schema or a list of them",
        Type::SchemaOrTexts => "a schema or a list of strings",
        Type::Text => "a string",
        Type::Texts => "a list of strings",
        Type::Time => "a time such as 2025-01-31T12:00:00Z",
    }
}

fn mismatch(kind: Type, found: &Value) -> String {
    let advice = match (kind, found) {
        (Type::Text | Type::Base64, Value::Number(_)) => "; put it in quotes",
        (Type::Text | Type::Base64, Value::Bool(_)) => "; put it in quotes (bare yes, no, on and off are booleans too)",
        (Type::Text, Value::Object(_)) => "; put text that has \": \" or braces in quotes",
        (Type::Bool, Value::String(text)) if text.parse::<bool>().is_ok() => "; remove the quotes",
        (Type::Int32 | Type::Int64, Value::String(text)) if text.parse::<i64>().is_ok() => "; remove the quotes",
        _ => "",
    };
    format!("expected {}, found {}{advice}", expected(kind), describe(found))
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
