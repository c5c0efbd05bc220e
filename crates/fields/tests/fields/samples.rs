//! Objects that have every field, made from the table.

use minke_fields::{Shape, Struct, Type};
use minke_model::Json;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Filling {
    /// Values that differ from field to field, so that no two can be swapped unseen.
    Distinct,
    Zeros,
}

pub(crate) fn kinds() -> impl Iterator<Item = Struct> {
    Struct::all().filter(|of| of.api_version().is_some())
}

pub(crate) fn sample(of: Struct, filling: Filling) -> Value {
    let mut object = Filler { filling, count: 0, is_in_schema: false }.object(of);
    object.put("apiVersion", of.api_version().into());
    object.put("kind", of.name().into());
    object
}

struct Filler {
    filling: Filling,
    count: i64,
    is_in_schema: bool,
}

impl Filler {
    fn object(&mut self, of: Struct) -> Value {
        let was_in_schema = self.is_in_schema;
        if of == Struct::JSONSchemaProps && std::mem::replace(&mut self.is_in_schema, true) {
            return json!({"title": self.element(Type::Text)});
        }
        let mut object = json!({});
        // Protobuf has them only in its envelope.
        for field in of
            .fields()
            .iter()
            .filter(|field| of.api_version().is_none() || !["apiVersion", "kind"].contains(&field.name()))
        {
            *object.at(field.name()) = match field.shape {
                Shape::One => self.element(field.kind),
                Shape::List if matches!(field.kind, Type::Object(_)) => json!([self.element(field.kind)]),
                Shape::List => json!([self.element(field.kind), self.element(field.kind)]),
                Shape::Map => json!({"key": self.element(field.kind)}),
            };
        }
        self.is_in_schema = was_in_schema;
        object
    }

    fn element(&mut self, kind: Type) -> Value {
        self.count += 1;
        let count = self.count;
        match kind {
            Type::Object(of) => self.object(of),
            _ if self.filling == Filling::Zeros => kind.zero(),
            Type::Base64 => format!("{count:04}").into(),
            Type::Bool => true.into(),
            Type::FieldSet | Type::Json | Type::Raw => json!({"f:any": {"f:key": {}}}),
            Type::Float => (count as f64 + 0.5).into(),
            Type::Int32 => (-count).into(),
            Type::Int64 => (count << 32).into(),
            Type::IntOrText if count % 2 == 0 => count.into(),
            Type::IntOrText | Type::Text => format!("t{count}").into(),
            Type::MicroTime => format!("{}-01-02T03:04:05.{count:06}Z", 2000 + count).into(),
            Type::Quantity => format!("{count}.5Gi").into(),
            Type::SchemaOrBool if count % 2 == 0 => true.into(),
            Type::SchemaOrBool => self.object(Struct::JSONSchemaProps),
            Type::SchemaOrSchemas => json!([self.object(Struct::JSONSchemaProps)]),
            Type::SchemaOrTexts | Type::Texts => json!(["one", "two"]),
            Type::Time => format!("{}-01-02T03:04:05.6+01:30", 1900 + count).into(),
        }
    }
}

pub(crate) fn normalized(of: Struct, mut object: Value) -> Value {
    assert_eq!(minke_fields::normalize(of, &mut object), Ok(Vec::new()), "{of:?}");
    object
}
