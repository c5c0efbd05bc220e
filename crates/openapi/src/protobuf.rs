//! Writes version 2 as the protobuf messages of gnostic's `openapi.v2`, which is what Helm and client-go read.

use minke_model::Json;
use serde_json::Value;

use crate::json::{RELEASE, TITLE};

pub(crate) fn write(
    paths: impl Iterator<Item = (String, Value)>,
    schemas: impl Iterator<Item = (String, Value)>,
) -> Vec<u8> {
    let mut document = Message::default();
    document.text(1, "2.0");
    document.nest(2, |info| {
        info.text(1, TITLE);
        info.text(2, RELEASE);
    });
    document.nest(8, |all| paths.for_each(|(path, item)| all.named(2, &path, |inner| inner.path_item(&item))));
    document.nest(9, |all| schemas.for_each(|(name, schema)| all.named(1, &name, |inner| inner.schema(&schema))));
    document.0
}

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn path_item(&mut self, item: &Value) {
        for (number, method) in [(2, "get"), (3, "put"), (4, "post"), (5, "delete"), (8, "patch")] {
            if let Some(operation) = item.get(method) {
                self.nest(number, |inner| inner.operation(operation));
            }
        }
        self.parameters(9, &item["parameters"]);
    }

    fn operation(&mut self, operation: &Value) {
        self.scalars(operation, &[(5, "operationId")]);
        for (number, name) in [(1, "tags"), (6, "produces"), (7, "consumes")] {
            operation[name].texts().for_each(|text| self.text(number, text));
        }
        self.parameters(8, &operation["parameters"]);
        self.nest(9, |responses| {
            for (code, response) in operation["responses"].entries() {
                responses.named(1, code, |value| {
                    value.nest(1, |inner| {
                        inner.scalars(response, &[(1, "description")]);
                        inner.nest(2, |item| item.nest(1, |schema| schema.schema(&response["schema"])));
                    });
                });
            }
        });
        self.extensions(13, operation);
    }

    fn parameters(&mut self, number: u64, parameters: &Value) {
        for parameter in parameters.items() {
            self.nest(number, |item| item.nest(1, |inner| inner.parameter(parameter)));
        }
    }

    fn parameter(&mut self, parameter: &Value) {
        let (choice, type_number) = match parameter["in"].text() {
            "query" => (3, 6),
            "path" => (4, 5),
            _ => {
                return self.nest(1, |body| {
                    body.scalars(parameter, &[(2, "name"), (3, "in"), (4, "required")]);
                    body.nest(5, |inner| inner.schema(&parameter["schema"]));
                });
            }
        };
        let numbers = [(1, "required"), (2, "in"), (4, "name"), (type_number, "type")];
        self.nest(2, |other| other.nest(choice, |inner| inner.scalars(parameter, &numbers)));
    }

    fn schema(&mut self, schema: &Value) {
        for (keyword, value) in schema.entries() {
            match keyword {
                "$ref" => self.scalar(1, value),
                "format" => self.scalar(2, value),
                "title" => self.scalar(3, value),
                "description" => self.scalar(4, value),
                "multipleOf" => self.float(6, value),
                "maximum" => self.float(7, value),
                "exclusiveMaximum" => self.scalar(8, value),
                "minimum" => self.float(9, value),
                "exclusiveMinimum" => self.scalar(10, value),
                "maxLength" => self.scalar(11, value),
                "minLength" => self.scalar(12, value),
                "pattern" => self.scalar(13, value),
                "maxItems" => self.scalar(14, value),
                "minItems" => self.scalar(15, value),
                "maxProperties" => self.scalar(17, value),
                "minProperties" => self.scalar(18, value),
                "required" => value.texts().for_each(|name| self.text(19, name)),
                "enum" => value.items().iter().for_each(|choice| self.nest(20, |any| any.any(choice))),
                "additionalProperties" if value.is_boolean() => self.nest(21, |either| either.scalar(2, value)),
                "additionalProperties" => self.nest(21, |either| either.nest(1, |inner| inner.schema(value))),
                "type" => self.nest(22, |types| types.scalar(1, value)),
                "items" => self.nest(23, |items| items.nest(1, |inner| inner.schema(value))),
                "properties" => self.nest(25, |all| {
                    value.entries().for_each(|(name, property)| all.named(1, name, |inner| inner.schema(property)));
                }),
                _ => {}
            }
        }
        self.extensions(31, schema);
    }

    fn extensions(&mut self, number: u64, holder: &Value) {
        for (name, value) in holder.entries().filter(|(name, _)| name.starts_with("x-")) {
            self.named(number, name, |any| any.any(value));
        }
    }

    /// It holds YAML, of which JSON is a part.
    fn any(&mut self, value: &Value) {
        self.text(2, &value.to_string());
    }

    fn named(&mut self, number: u64, name: &str, fill: impl FnOnce(&mut Self)) {
        self.nest(number, |pair| {
            pair.text(1, name);
            pair.nest(2, fill);
        });
    }

    fn nest(&mut self, number: u64, fill: impl FnOnce(&mut Self)) {
        let mut inner = Self::default();
        fill(&mut inner);
        self.bytes(number, &inner.0);
    }

    fn scalars(&mut self, holder: &Value, names: &[(u64, &str)]) {
        names.iter().for_each(|(number, name)| self.scalar(*number, &holder[name]));
    }

    fn scalar(&mut self, number: u64, value: &Value) {
        if let Some(text) = value.as_str() {
            self.text(number, text);
        } else if let Some(integer) = value.as_i64().or(value.as_bool().map(i64::from)) {
            self.varint(number << 3);
            self.varint(integer.cast_unsigned());
        }
    }

    fn float(&mut self, number: u64, value: &Value) {
        self.varint(number << 3 | 1);
        self.0.extend(value.as_f64().unwrap_or_default().to_le_bytes());
    }

    fn text(&mut self, number: u64, text: &str) {
        self.bytes(number, text.as_bytes());
    }

    fn bytes(&mut self, number: u64, bytes: &[u8]) {
        self.varint(number << 3 | 2);
        self.varint(bytes.len() as u64);
        self.0.extend(bytes);
    }

    fn varint(&mut self, mut bits: u64) {
        while bits >= 0x80 {
            self.0.push(bits as u8 | 0x80);
            bits >>= 7;
        }
        self.0.push(bits as u8);
    }
}
