//! Parses only some parts of a JSON text. Passing over a part takes a fraction of the time of building it.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// What to keep of a value. One that has another shape than the sieve expects is kept whole.
#[derive(Clone, Copy)]
pub enum Sieve {
    Whole,
    Nothing,
    /// Nothing of a list or a mapping.
    Scalar,
    /// For the named fields of a mapping, and for all its others.
    Fields(&'static [(&'static str, Sieve)], &'static Sieve),
    Items(&'static Sieve),
}

impl Sieve {
    /// An object without its `managedFields`, which are much of it, and which only a write to it reads.
    pub const CONTENT: Self = Self::within(&[("metadata", Self::within(&[("managedFields", Self::Nothing)]))]);
    /// An object's `kind`, `metadata.uid`, `spec.nodeName` and so on, but no field that is deeper than those.
    pub const OUTLINE: Self = Self::Fields(&[], &Self::Fields(&[], &Self::Scalar));

    /// It keeps the other fields whole.
    pub const fn within(fields: &'static [(&'static str, Self)]) -> Self {
        Self::Fields(fields, &Self::Whole)
    }

    pub fn parse(self, json: &[u8]) -> serde_json::Result<Value> {
        let mut text = serde_json::Deserializer::from_slice(json);
        let kept = self.deserialize(&mut text)?;
        text.end().map(|()| kept.unwrap_or_default())
    }

    fn of_field(self, name: &str) -> Self {
        match self {
            Self::Fields(named, others) => named.iter().find(|(each, _)| *each == name).map_or(*others, |it| it.1),
            _ => Self::Whole,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Sieve {
    type Value = Option<Value>;

    fn deserialize<D: Deserializer<'de>>(self, text: D) -> Result<Self::Value, D::Error> {
        match self {
            Self::Whole => Value::deserialize(text).map(Some),
            Self::Nothing => IgnoredAny::deserialize(text).map(|_| None),
            _ => text.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Sieve {
    type Value = Option<Value>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        if matches!(self, Self::Scalar) {
            return IgnoredAny.visit_map(fields).map(|_| None);
        }
        let mut kept = Map::new();
        while let Some(name) = fields.next_key::<String>()? {
            if let Some(value) = fields.next_value_seed(self.of_field(&name))? {
                kept.insert(name, value);
            }
        }
        Ok(Some(kept.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let each = match self {
            Self::Scalar => return IgnoredAny.visit_seq(items).map(|_| None),
            Self::Items(each) => *each,
            _ => Self::Whole,
        };
        let mut kept = Vec::new();
        while let Some(item) = items.next_element_seed(each)? {
            kept.extend(item);
        }
        Ok(Some(kept.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(text.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Some(number.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Some(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Some(number.into()))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self::Value, E> {
        Ok(Some(flag.into()))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Some(Value::Null))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sift(sieve: Sieve, value: &Value) -> Value {
        sieve.parse(value.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn the_content_lacks_only_the_objects_own_managed_fields() {
        let spec = json!({"managedFields": 1, "template": {"metadata": {"managedFields": [2]}}});
        let content = json!({"metadata": {"name": "a\n", "labels": {"managedFields": ""}}, "spec": spec});
        let mut object = content.clone();
        object["metadata"]["managedFields"] = json!([{"fieldsV1": {"f:spec": {}}}]);
        assert_eq!(sift(Sieve::CONTENT, &object), content);
        assert_eq!(sift(Sieve::Items(&Sieve::CONTENT), &json!([object, object])), json!([content, content]));
    }

    #[test]
    fn an_outline_has_the_scalars_of_two_levels() {
        let outline = json!({"kind": "K", "spec": {"a": u64::MAX, "b": -1, "c": 0.5, "d": true, "e": null, "f": "é"}});
        let mut object = outline.clone();
        object["spec"]["list"] = json!([1]);
        object["spec"]["mapping"] = json!({"a": 1});
        assert_eq!(sift(Sieve::OUTLINE, &object), outline);
    }

    #[test]
    fn a_value_of_another_shape_is_kept() {
        let (list, mapping) = (json!([{"metadata": {"managedFields": []}}]), json!({"a": {"b": []}}));
        assert_eq!(sift(Sieve::CONTENT, &list), list);
        assert_eq!(sift(Sieve::Items(&Sieve::Nothing), &mapping), mapping);
    }

    #[test]
    fn a_fault_counts_wherever_it_is() {
        let deep = "[".repeat(1000) + &"]".repeat(1000);
        for text in [r#"{"metadata": {"managedFields": [}}"#, "{} {}", "", &deep] {
            assert!(Sieve::CONTENT.parse(text.as_bytes()).is_err(), "{text}");
        }
    }
}
