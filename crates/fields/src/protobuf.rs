//! Reads the protobuf bodies that Go clients send, by the table's numbers.

mod wire;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use minke_model::Json;
use serde_json::{Map, Number, Value};
use wire::{Cause, Reader, Wire, numbered};

use crate::scalar::write_time;
use crate::{Field, Presence, Shape, Struct, Type};

/// In lists and maps. `serde_json` has to read the object again, perhaps inside a review, and stops at 128.
const DEEPEST: usize = 120;
/// Two bytes on the wire can become hundreds in memory. No object that can be stored has more.
const MOST_STRUCTS: usize = 150_000;
const TOO_DEEP: Cause = "is nested too deeply";

/// The object in a body of the type `application/vnd.kubernetes.protobuf`, yet to be normalized.
///
/// Fields with unknown numbers are skipped, as they are upstream.
pub fn from_protobuf(body: &[u8]) -> Result<Value, String> {
    let (api_version, kind, message) = open(body).map_err(|cause| format!("the protobuf envelope: {cause}"))?;
    let of = Struct::of(&api_version, &kind)
        .ok_or_else(|| format!("no kind {kind:?} in {api_version:?} can be read from protobuf"))?;
    let mut object = Value::Null;
    let read = Decoder::default().element(Wire::Bytes(message), Type::Object(of), &mut object, 0);
    read.map_err(|Fault { path, cause }| format!("{kind}{path}: {cause}"))?;
    object.put("apiVersion", api_version.into());
    object.put("kind", kind.into());
    Ok(object)
}

fn open(body: &[u8]) -> Result<(String, String, &[u8]), Cause> {
    let [names, message, encoding] = numbered(body.strip_prefix(b"k8s\0").ok_or("does not start with k8s\\0")?)?;
    if !bytes(encoding)?.is_empty() {
        return Err("a content encoding is not supported");
    }
    let [api_version, kind] = numbered(bytes(names)?)?;
    Ok((text(api_version)?, text(kind)?, bytes(message)?))
}

struct Fault {
    path: String,
    cause: Cause,
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self { path: String::new(), cause }
    }
}

#[derive(Default)]
struct Decoder {
    structs: usize,
}

impl Decoder {
    /// `embedded` has the numbers that led from `owner` to this message, whose fields JSON shows as the owner's.
    fn message(
        &mut self,
        message: &[u8],
        owner: Struct,
        embedded: &[u8],
        object: &mut Value,
        depth: usize,
    ) -> Result<(), Fault> {
        let (mut reader, level) = (Reader(message), embedded.len());
        while let Some((number, wire)) = reader.field()? {
            let leads_to =
                |field: &&Field| u64::from(field.numbers[level]) == number && field.numbers.starts_with(embedded);
            let Some(field) = owner.fields().iter().find(leads_to) else { continue };
            if field.numbers.get(level + 1).is_some_and(|inner| *inner != 0) {
                self.message(wire.bytes()?, owner, &field.numbers[..=level], object, depth)?;
            } else if is_unset(wire, field) {
                object.remove(field.name());
            } else {
                self.field(wire, field, object.at(field.name()), depth + 1)
                    .map_err(|fault| Fault { path: format!(".{}{}", field.name(), fault.path), ..fault })?;
            }
        }
        Ok(())
    }

    fn field(&mut self, wire: Wire, field: &Field, value: &mut Value, depth: usize) -> Result<(), Fault> {
        match (field.shape, field.kind, wire) {
            (Shape::One, kind, _) => self.element(wire, kind, value, depth)?,
            (Shape::List, Type::Bool | Type::Int32 | Type::Int64, Wire::Bytes(packed)) => {
                let mut reader = Reader(packed);
                while !reader.0.is_empty() {
                    self.item(Wire::Varint(reader.varint()?), field.kind, value, depth)?;
                }
            }
            (Shape::List, kind, _) => self.item(wire, kind, value, depth)?,
            (Shape::Map, kind, _) => {
                let [key, content] = numbered(wire.bytes()?)?;
                let mut entry = kind.zero();
                if let Some(content) = content {
                    self.element(content, kind, &mut entry, depth + 1)?;
                }
                *value.at(&text(key)?) = entry;
            }
        }
        Ok(())
    }

    fn item(&mut self, wire: Wire, kind: Type, list: &mut Value, depth: usize) -> Result<(), Fault> {
        let mut item = Value::Null;
        self.element(wire, kind, &mut item, depth + 1)?;
        list.push(item);
        Ok(())
    }

    /// A struct that comes twice is merged, and anything else is replaced.
    fn element(&mut self, wire: Wire, kind: Type, value: &mut Value, depth: usize) -> Result<(), Fault> {
        const SCHEMA: Type = Type::Object(Struct::JSONSchemaProps);
        if depth >= DEEPEST {
            return Err(TOO_DEEP.into());
        }
        match kind {
            Type::Object(owner) => {
                self.structs += 1;
                if self.structs > MOST_STRUCTS {
                    return Err("has too many entries".into());
                }
                if !value.is_object() {
                    *value = Map::new().into();
                }
                self.message(wire.bytes()?, owner, &[], value, depth)?;
            }
            Type::SchemaOrBool => match numbered(wire.bytes()?)? {
                [_, Some(schema)] => self.element(schema, SCHEMA, value, depth)?,
                [allows, None] => *value = (integer(allows)? != 0).into(),
            },
            Type::SchemaOrSchemas | Type::SchemaOrTexts | Type::Texts => {
                let mut reader = Reader(wire.bytes()?);
                while let Some((number, wire)) = reader.field()? {
                    match (kind, number) {
                        (Type::Texts, 1) | (Type::SchemaOrTexts, 2) => self.item(wire, Type::Text, value, depth)?,
                        (Type::SchemaOrSchemas, 2) => self.item(wire, SCHEMA, value, depth)?,
                        (_, 1) => self.element(wire, SCHEMA, value, depth)?,
                        _ => {}
                    }
                }
            }
            Type::Base64 => *value = STANDARD.encode(wire.bytes()?).into(),
            Type::Bool => *value = (wire.integer()? != 0).into(),
            Type::FieldSet | Type::Json | Type::Raw => *value = json(wire.bytes()?, DEEPEST - depth)?,
            Type::Float => *value = Number::from_f64(wire.float()?).ok_or("is not a finite number")?.into(),
            Type::Int32 => *value = (wire.integer()? as i32).into(),
            Type::Int64 => *value = wire.integer()?.into(),
            Type::IntOrText => {
                let [is_text, number, name] = numbered(wire.bytes()?)?;
                *value = if integer(is_text)? == 0 { (integer(number)? as i32).into() } else { text(name)?.into() };
            }
            Type::Quantity => {
                let [amount] = numbered(wire.bytes()?)?;
                *value = amount.map_or(Ok("0".into()), Wire::text)?.into();
            }
            Type::Text => *value = wire.text()?.into(),
            Type::Time | Type::MicroTime => *value = time(wire.bytes()?, kind)?,
        }
        Ok(())
    }
}

/// Go sends every field that is no pointer, and most are empty.
fn is_unset(wire: Wire, field: &Field) -> bool {
    (field.shape, field.presence) == (Shape::One, Presence::UnlessZero)
        && matches!(
            (field.kind, wire),
            (Type::Text, Wire::Bytes([])) | (Type::Bool | Type::Int32 | Type::Int64, Wire::Varint(0))
        )
}

fn time(message: &[u8], kind: Type) -> Result<Value, Cause> {
    const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    if message.is_empty() {
        return Ok(Value::Null);
    }
    let [seconds, nanoseconds] = numbered(message)?;
    let since = SignedDuration::new(integer(seconds)?, integer(nanoseconds)?.clamp(0, 999_999_999) as i32);
    let time = EPOCH.checked_add(since).ok().filter(|time| time.year() >= 0);
    Ok(write_time(time.ok_or("is not within the years 0 to 9999")?, kind))
}

fn json(message: &[u8], room: usize) -> Result<Value, Cause> {
    fn fits(value: &Value, room: usize) -> bool {
        let mut inner = value.items().iter().chain(value.entries().map(|(_, entry)| entry));
        room > 0 && inner.all(|each| fits(each, room - 1))
    }
    let [raw] = numbered(message)?;
    let value = match bytes(raw)? {
        [] => Value::Null,
        raw => serde_json::from_slice(raw).map_err(|_| "does not hold JSON")?,
    };
    if fits(&value, room) { Ok(value) } else { Err(TOO_DEEP) }
}

fn bytes(field: Option<Wire<'_>>) -> Result<&[u8], Cause> {
    field.map_or(Ok(&[]), Wire::bytes)
}

fn text(field: Option<Wire>) -> Result<String, Cause> {
    field.map_or(Ok(String::new()), Wire::text)
}

fn integer(field: Option<Wire>) -> Result<i64, Cause> {
    field.map_or(Ok(0), Wire::integer)
}
