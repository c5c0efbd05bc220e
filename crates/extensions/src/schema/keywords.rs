//! Checks a value against OpenAPI's keywords. Tests and tools match on these messages, so they keep upstream's form.

use std::cmp::Ordering;
use std::fmt::Arguments;

use minke_model::{FaultKind, Json};
use serde_json::{Number, Value};

use super::faults::NOWHERE;
use super::{Faults, INT_OR_STRING, Path, Place, formats, quoted};
use crate::pattern;

pub(super) fn check(place: Place, path: Path, faults: &mut Faults) {
    if faults.is_full() || place.is_unchanged() {
        return;
    }
    let mut check = Check { schema: place.schema, value: place.value, path, faults };
    check.kind();
    check.choices();
    match place.value {
        Value::Null => return,
        Value::Bool(_) => {}
        Value::Number(number) => check.number(number),
        Value::String(text) => check.text(text),
        Value::Array(items) => check.size(items.len(), "minItems", "maxItems", "items"),
        Value::Object(fields) => {
            check.size(fields.len(), "minProperties", "maxProperties", "properties");
            check.fields();
        }
    }
    check.combinations();
    place.children(path, &mut |child, path| self::check(child, path, faults));
}

pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_i64() => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

struct Check<'a> {
    schema: &'a Value,
    value: &'a Value,
    path: Path<'a>,
    faults: &'a mut Faults,
}

impl Check<'_> {
    fn raise(&mut self, kind: FaultKind, detail: Arguments) {
        self.faults.add(&format_args!("{:#}", self.path), kind, detail);
    }

    fn fail(&mut self, kind: FaultKind, shown: &Value, requirement: Arguments) {
        let path = self.path;
        self.raise(kind, format_args!("{}: {path:#} in body {requirement}", quoted(shown)));
    }

    fn invalid(&mut self, requirement: Arguments) {
        self.fail(FaultKind::Invalid, self.value, requirement);
    }

    fn kind(&mut self) {
        let wanted = if self.schema[INT_OR_STRING] == true { "integer,string" } else { self.schema["type"].text() };
        let found = type_of(self.value);
        let fits = match found {
            "null" => self.schema["nullable"] == true,
            _ => wanted.split(',').any(|wanted| wanted == found || (wanted, found) == ("number", "integer")),
        };
        if !fits && !wanted.is_empty() {
            self.fail(FaultKind::WrongType, &found.into(), format_args!("must be of type {wanted}: {found:?}"));
        }
    }

    fn choices(&mut self) {
        let (choices, value) = (self.schema["enum"].items(), self.value);
        let is_chosen = |choice: &Value| match (choice, value) {
            (Value::Number(choice), Value::Number(value)) => compare(choice, value) == Some(Ordering::Equal),
            // As upstream, where a list of choices excludes null even if it names it.
            _ => choice == value && !value.is_null(),
        };
        if !choices.is_empty() && !choices.iter().any(is_chosen) {
            let all = choices.iter().map(quoted).collect::<Vec<_>>().join(", ");
            self.raise(FaultKind::Unsupported, format_args!("{}: supported values: {all}", quoted(value)));
        }
    }

    fn number(&mut self, number: &Number) {
        for (limit, exclusive, beyond, words) in [
            ("minimum", "exclusiveMinimum", Ordering::Less, "greater"),
            ("maximum", "exclusiveMaximum", Ordering::Greater, "less"),
        ] {
            let Some(limit) = self.schema[limit].as_number() else { continue };
            let (order, is_exclusive) = (compare(number, limit), self.schema[exclusive] == true);
            if order == Some(beyond) || is_exclusive && order == Some(Ordering::Equal) {
                let or_equal = if is_exclusive { "" } else { "or equal to " };
                self.invalid(format_args!("should be {words} than {or_equal}{}", limit.as_f64().unwrap_or_default()));
            }
        }
        if let Some(factor) = self.schema["multipleOf"].as_f64().filter(|factor| !is_multiple(number, *factor)) {
            self.invalid(format_args!("should be a multiple of {factor}"));
        }
    }

    fn text(&mut self, text: &str) {
        let schema = self.schema;
        let length = || text.chars().count() as i64;
        if let Some(most) = schema["maxLength"].as_i64().filter(|most| length() > *most) {
            let plural = if most == 1 { "" } else { "s" };
            self.raise(FaultKind::TooLong, format_args!("may not be more than {most} byte{plural}"));
        } else if let Some(least) = schema["minLength"].as_i64().filter(|least| length() < *least) {
            self.invalid(format_args!("should be at least {least} chars long"));
        } else if let Some(pattern) = schema["pattern"].as_str() {
            match pattern::is_match(pattern, text) {
                Ok(true) => {}
                Ok(false) => self.invalid(format_args!("should match '{pattern}'")),
                Err(cause) => self.invalid(format_args!("should match '{pattern}', which cannot be used: {cause}")),
            }
        }
        let is_text = schema["type"].is_null() || schema["type"] == "string";
        if let Some(format) = schema["format"].as_str().filter(|format| is_text && !formats::allows(format, text)) {
            let requirement = format_args!("must be of type {format}: {}", quoted(self.value));
            self.fail(FaultKind::WrongType, self.value, requirement);
        }
    }

    fn size(&mut self, size: usize, least: &str, most: &str, things: &str) {
        if let Some(least) = self.schema[least].as_i64().filter(|least| (size as i64) < *least) {
            self.fail(FaultKind::Invalid, &size.into(), format_args!("should have at least {least} {things}"));
        }
        if let Some(most) = self.schema[most].as_i64().filter(|most| size as i64 > *most) {
            let plural = if most == 1 { "" } else { "s" };
            self.raise(FaultKind::TooMany, format_args!("{size}: must have at most {most} item{plural}"));
        }
    }

    fn fields(&mut self) {
        let (schema, value, path) = (self.schema, self.value, self.path);
        for name in schema["required"].texts().filter(|name| value.get(name).is_none()) {
            self.faults.add(&format_args!("{:#}", Path::Field(&path, name)), FaultKind::Required, "");
        }
        if schema["additionalProperties"] == false {
            for (name, _) in value.entries().filter(|(name, _)| schema["properties"].get(name).is_none()) {
                self.fail(FaultKind::Invalid, &name.into(), format_args!("has a forbidden property"));
            }
        }
    }

    fn combinations(&mut self) {
        let (schema, value, path) = (self.schema, self.value, self.path);
        let attempt = |schema| {
            let mut faults = Faults::default();
            check(Place { schema, value, old: None }, path, &mut faults);
            faults
        };
        let mut fail = |requirement: &str, causes: Vec<Faults>| {
            self.faults.add(&NOWHERE, FaultKind::Invalid, format_args!("\"\": \"{path:#}\" must {requirement}"));
            causes.into_iter().for_each(|faults| self.faults.append(faults));
        };
        for keyword in ["anyOf", "oneOf", "allOf"] {
            let Some(choices) = schema.get(keyword).map(Value::items).filter(|it| !it.is_empty()) else { continue };
            let failed: Vec<_> = choices.iter().map(attempt).filter(|faults| !faults.is_empty()).collect();
            let closest = |failed: Vec<Faults>| failed.into_iter().min_by_key(Faults::count).into_iter().collect();
            match (keyword, choices.len() - failed.len()) {
                ("anyOf", 0) => fail("validate at least one schema (anyOf)", closest(failed)),
                ("oneOf", 0) => fail("validate one and only one schema (oneOf). Found none valid", closest(failed)),
                ("oneOf", 2..) => fail("validate one and only one schema (oneOf). Found several valid", Vec::new()),
                ("allOf", _) if !failed.is_empty() => fail("validate all the schemas (allOf)", failed),
                _ => {}
            }
        }
        if schema.get("not").is_some_and(|schema| attempt(schema).is_empty()) {
            fail("not validate the schema (not)", Vec::new());
        }
    }
}

fn compare(left: &Number, right: &Number) -> Option<Ordering> {
    match (left.as_i64(), right.as_i64()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

fn is_multiple(number: &Number, factor: f64) -> bool {
    match number.as_i64() {
        _ if factor <= 0.0 => false,
        Some(whole) if factor.fract() == 0.0 => whole % factor as i64 == 0,
        // 0.3 is a multiple of 0.1, though not in binary.
        _ => number.as_f64().map(|it| it / factor).is_some_and(|it| (it - it.round()).abs() <= 1e-9 * it.abs()),
    }
}
