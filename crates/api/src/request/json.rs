//! Reads JSON, and notes the keys that are there twice.

use std::fmt;

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MAX_DUPLICATES: usize = 100;

/// The value, in which the last of two keys wins, and the paths of those keys. serde_json bounds the depth.
pub(super) fn parse(bytes: &[u8]) -> Result<(Value, Vec<String>), serde_json::Error> {
    let (mut text, mut duplicates) = (serde_json::Deserializer::from_slice(bytes), Vec::new());
    let value = Reader(&mut duplicates).deserialize(&mut text)?;
    text.end()?;
    Ok((value, duplicates.iter().map(|path| path.strip_prefix('.').unwrap_or(path).into()).collect()))
}

/// A path is built as the reader returns from it, so a body with no duplicate pays nothing.
struct Reader<'a>(&'a mut Vec<String>);

impl Reader<'_> {
    fn prefix_since(&mut self, count: usize, step: fmt::Arguments) {
        self.0[count..].iter_mut().for_each(|path| *path = format!("{step}{path}"));
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: serde::Deserializer<'de>>(self, text: D) -> Result<Value, D::Error> {
        text.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    /// `1.0` and `1` must be one value, or a write of the one over the other would count as a change.
    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        let is_whole = value as i64 as f64 == value && value < i64::MAX as f64;
        Ok(if is_whole { (value as i64).into() } else { value.into() })
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Value, A::Error> {
        let (mut items, mut count) = (Vec::new(), self.0.len());
        while let Some(item) = list.next_element_seed(Reader(self.0))? {
            self.prefix_since(count, format_args!("[{}]", items.len()));
            items.push(item);
            count = self.0.len();
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            let count = self.0.len();
            let value = map.next_value_seed(Reader(self.0))?;
            if self.0.len() < MAX_DUPLICATES && entries.contains_key(&key) {
                self.0.push(String::new());
            }
            self.prefix_since(count, format_args!(".{key:.256}"));
            entries.insert(key, value);
        }
        Ok(entries.into())
    }
}

#[test]
fn the_last_of_two_keys_wins_and_is_named() {
    let (value, duplicates) = parse(br#"{"a": [1.0, {"b": 1, "b": 2.5}], "c": 1, "c": null}"#).unwrap();
    assert_eq!(value, serde_json::json!({"a": [1, {"b": 2.5}], "c": null}));
    assert_eq!(duplicates, ["a[1].b", "c"]);
}
