//! Gives an object the form in which upstream would store and serve it.

use std::{fmt, mem};

use serde_json::{Map, Value};

use crate::{Field, Presence, Shape, Struct, Type, describe, normalize_scalar};

const MOST_REPORTED: usize = 100;
/// Each `{}` in a list grows to all the fields that are always written. No object that can be stored has more.
const MOST_ADDED: usize = 150_000;

/// Drops unknown fields and those whose absence means the same, adds those that are always written, and makes
/// quantities, times and base64 canonical. Doing it again changes nothing.
///
/// It returns the paths of the first 100 unknown fields, such as `spec.containers[0].x`. An error starts with the
/// path of the field that has the wrong type, and leaves the object half done.
pub fn normalize(of: Struct, object: &mut Value) -> Result<Vec<String>, String> {
    let mut walk = Walk::default();
    if object.is_null() {
        *object = Map::new().into();
    }
    walk.element(object, Type::Object(of), &Path::Root)?;
    Ok(walk.unknown)
}

/// It lives on the stack, and is spelt out only if there is something to report.
enum Path<'a> {
    Root,
    Name(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Names are cut short, or one huge key would be copied for each report under it.
        match self {
            Self::Root => f.write_str("the object"),
            Self::Name(Self::Root, name) => write!(f, "{name:.317}"),
            Self::Name(parent, name) => write!(f, "{parent}.{name:.317}"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

#[derive(Default)]
struct Walk {
    unknown: Vec<String>,
    is_quiet: bool,
    added: usize,
}

impl Walk {
    fn object(&mut self, object: &mut Map<String, Value>, owner: Struct, at: &Path) -> Result<(), String> {
        let mut failure = None;
        object.retain(|name, value| {
            let at = Path::Name(at, name);
            match owner.field(name) {
                _ if failure.is_some() => true,
                Some(field) => self.field(value, field, &at).map_err(|error| failure = Some(error)).unwrap_or(true),
                None => {
                    if !self.is_quiet && self.unknown.len() < MOST_REPORTED {
                        self.unknown.push(at.to_string());
                    }
                    false
                }
            }
        });
        failure.map_or(Ok(()), Err)?;
        for field in owner.fields().iter().filter(|field| is_always_written(field)) {
            if !object.contains_key(field.name()) {
                self.added += 1;
                if self.added > MOST_ADDED {
                    return Err(format!("{at}: the object has too many entries"));
                }
                let mut value = Value::Null;
                self.field(&mut value, field, at)?;
                object.insert(field.name().into(), value);
            }
        }
        Ok(())
    }

    /// Returns whether the field is written.
    fn field(&mut self, value: &mut Value, field: &Field, at: &Path) -> Result<bool, String> {
        match (field.shape, &mut *value) {
            (Shape::One, Value::Null) if field.presence == Presence::Always => self.entry(value, field.kind, at)?,
            (_, Value::Null) => {}
            (Shape::One, value) => self.element(value, field.kind, at)?,
            // Upstream stores protobuf, which cannot tell an empty list or map from none.
            (Shape::List, Value::Array(items)) if items.is_empty() => *value = Value::Null,
            (Shape::Map, Value::Object(entries)) if entries.is_empty() => *value = Value::Null,
            (Shape::List, Value::Array(items)) => self.list(items, field.kind, at)?,
            (Shape::Map, Value::Object(entries)) => {
                entries.iter_mut().try_for_each(|(key, entry)| self.entry(entry, field.kind, &Path::Name(at, key)))?;
            }
            (Shape::List, other) => return Err(format!("{at}: expected a list, found {}", describe(other))),
            (Shape::Map, other) => return Err(format!("{at}: expected a mapping, found {}", describe(other))),
        }
        Ok(match field.presence {
            Presence::Always | Presence::AlwaysOrNull => true,
            Presence::UnlessNull => !value.is_null(),
            Presence::UnlessZero => !is_zero(value),
        })
    }

    fn list(&mut self, items: &mut [Value], kind: Type, at: &Path) -> Result<(), String> {
        items.iter_mut().enumerate().try_for_each(|(index, item)| self.entry(item, kind, &Path::Index(at, index)))
    }

    /// A value that cannot be absent.
    fn entry(&mut self, value: &mut Value, kind: Type, at: &Path) -> Result<(), String> {
        if value.is_null() {
            *value = kind.zero();
        }
        if value.is_null() { Ok(()) } else { self.element(value, kind, at) }
    }

    fn element(&mut self, value: &mut Value, kind: Type, at: &Path) -> Result<(), String> {
        match (kind, value) {
            (Type::Object(owner), Value::Object(object)) => self.object(object, owner, at),
            (Type::Texts | Type::SchemaOrTexts, Value::Array(items)) => self.list(items, Type::Text, at),
            (Type::SchemaOrSchemas, Value::Array(items)) => {
                self.quietly(|walk| walk.list(items, Type::Object(Struct::JSONSchemaProps), at))
            }
            (Type::SchemaOrBool | Type::SchemaOrSchemas | Type::SchemaOrTexts, Value::Object(object)) => {
                self.quietly(|walk| walk.object(object, Struct::JSONSchemaProps, at))
            }
            (_, value) => normalize_scalar(value, kind).map_err(|cause| format!("{at}: {cause}")),
        }
    }

    /// Upstream reports no unknown field inside a union, so published definitions have some, and must still apply.
    fn quietly(&mut self, step: impl FnOnce(&mut Self) -> Result<(), String>) -> Result<(), String> {
        let was_quiet = mem::replace(&mut self.is_quiet, true);
        let result = step(self);
        self.is_quiet = was_quiet;
        result
    }
}

fn is_always_written(field: &Field) -> bool {
    matches!(field.presence, Presence::Always | Presence::AlwaysOrNull)
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Bool(true) | Value::Array(_) | Value::Object(_) => false,
    }
}
