//! A deserializer that has no input: it records what a type asks for, and so learns the type's fields.

use std::collections::BTreeMap;

use serde::de::value::Error;
use serde::de::{DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

/// What one deserialization learns.
#[derive(Default)]
pub(crate) struct Probe {
    /// Each struct met, by name.
    pub(crate) structs: BTreeMap<&'static str, Struct>,
    /// A struct to give no fields, so that serializing it shows which ones cannot be absent.
    pub(crate) leave_empty: &'static str,
    pointer: String,
    shape: &'static str,
    kind: String,
}

pub(crate) struct Struct {
    /// The JSON pointer of one such struct in the value that was built.
    pub(crate) pointer: String,
    /// Each field's name, and its shape and type as the table spells them.
    pub(crate) fields: Vec<(&'static str, String)>,
}

/// Hands a visitor the entries of a list, a map or a struct.
struct Entries<'a> {
    probe: &'a mut Probe,
    keys: std::vec::IntoIter<&'static str>,
    key: &'static str,
    found: Vec<(&'static str, String)>,
}

impl Probe {
    fn entries(&mut self, keys: Vec<&'static str>) -> Entries<'_> {
        Entries { probe: self, keys: keys.into_iter(), key: "", found: Vec::new() }
    }
}

macro_rules! scalars {
    ($($method:ident: $kind:literal, $visit:ident($value:expr);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.kind = $kind.into();
            visitor.$visit($value)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Probe {
    type Error = Error;

    scalars! {
        deserialize_bool: "Bool", visit_bool(false);
        deserialize_i32: "Int32", visit_i32(0);
        deserialize_i64: "Int64", visit_i64(0);
        deserialize_string: "Text", visit_str("");
        deserialize_str: "Base64", visit_str("");
        deserialize_any: "IntOrText", visit_str("");
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        self.kind = if name == "FieldsV1" { "Any" } else { name }.into();
        visitor.visit_newtype_struct("2000-01-01T00:00:00Z".into_deserializer())
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let value = visitor.visit_seq(self.entries(vec!["0"]));
        self.shape = "List";
        value
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let value = visitor.visit_map(&mut self.entries(vec!["key"]));
        self.shape = "Map";
        value
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // A top-level kind accepts only its own apiVersion and kind, and its status is never read.
        let is_kind = fields.contains(&"apiVersion") && fields.contains(&"metadata");
        let (unprobed, probed): (Vec<_>, Vec<_>) =
            fields.iter().partition(|field| is_kind && ["apiVersion", "kind", "status"].contains(field));
        let keys = if name == self.leave_empty { Vec::new() } else { probed };
        let mut entries = self.entries(keys);
        let value = visitor.visit_map(&mut entries)?;
        let mut fields = entries.found;
        fields.extend(unprobed.into_iter().map(|f| (f, if f == "status" { "One, Any" } else { "One, Text" }.into())));
        fields.sort();
        let known =
            self.structs.entry(name).or_insert(Struct { pointer: self.pointer.clone(), fields: fields.clone() });
        assert_eq!(known.fields, fields, "two structs are named {name}");
        (self.shape, self.kind) = ("One", format!("Object(S::{name})"));
        Ok(value)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let Some(key) = self.keys.next() else { return Ok(None) };
        self.key = key;
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let length = self.probe.pointer.len();
        self.probe.pointer.extend(["/", self.key]);
        self.probe.shape = "One";
        let value = seed.deserialize(&mut *self.probe)?;
        self.probe.pointer.truncate(length);
        self.found.push((self.key, format!("{}, {}", self.probe.shape, self.probe.kind)));
        Ok(value)
    }
}

impl<'de> SeqAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Some(index) = self.keys.next() else { return Ok(None) };
        self.key = index;
        self.next_value_seed(seed).map(Some)
    }
}
