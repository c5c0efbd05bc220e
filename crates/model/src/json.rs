//! Short ways to read and write objects. What is absent or of another type reads as empty, and nothing panics.

use serde_json::{Map, Value};

pub trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn entries(&self) -> impl Iterator<Item = (&str, &Value)>;
    /// The strings in a list.
    fn texts(&self) -> impl Iterator<Item = &str>;

    fn name(&self) -> &str;
    fn namespace(&self) -> &str;
    fn uid(&self) -> &str;
    /// Whether it has been deleted, and waits for a grace period or for finalizers.
    fn is_deleting(&self) -> bool;
    /// The entry of `status.conditions` with this type, or null.
    fn condition(&self, kind: &str) -> &Value;
    /// Puts one there, in place of that of its type. Its time of transition changes only with its status.
    fn set_condition(&mut self, condition: Value);

    /// A field to write to, which is added as null if it is absent. Unlike indexing, it replaces a non-object.
    fn at(&mut self, name: &str) -> &mut Value;
    /// Sets a field that is absent or null.
    fn or_set(&mut self, name: &str, value: impl Into<Value>) -> &mut Value;
    /// Takes a field out. Null if it was absent.
    fn remove(&mut self, name: &str) -> Value;
    /// Sets a field, or takes it out if the value is null.
    fn put(&mut self, name: &str, value: Value);
    /// The items of the list in a field. It does not add the field.
    fn items_mut(&mut self, name: &str) -> &mut [Value];
    /// Appends to a list, and replaces anything else with one.
    fn push(&mut self, item: impl Into<Value>);
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Value::as_str)
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn namespace(&self) -> &str {
        self["metadata"]["namespace"].text()
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn is_deleting(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    fn condition(&self, kind: &str) -> &Value {
        self["status"]["conditions"].items().iter().find(|each| each["type"] == kind).unwrap_or(&Value::Null)
    }

    fn set_condition(&mut self, mut condition: Value) {
        let old = self.condition(condition["type"].text());
        let is_same = old["status"] == condition["status"];
        *condition.at("lastTransitionTime") =
            if is_same { old["lastTransitionTime"].clone() } else { crate::time::now() };
        match self.at("status").items_mut("conditions").iter_mut().find(|old| old["type"] == condition["type"]) {
            Some(old) => *old = condition,
            None => self.at("status").at("conditions").push(condition),
        }
    }

    fn at(&mut self, name: &str) -> &mut Value {
        if !self.is_object() {
            *self = Map::new().into();
        }
        &mut self[name]
    }

    fn or_set(&mut self, name: &str, value: impl Into<Value>) -> &mut Value {
        let field = self.at(name);
        if field.is_null() {
            *field = value.into();
        }
        field
    }

    fn remove(&mut self, name: &str) -> Value {
        self.as_object_mut().and_then(|fields| fields.remove(name)).unwrap_or_default()
    }

    fn put(&mut self, name: &str, value: Value) {
        if value.is_null() {
            self.remove(name);
        } else {
            *self.at(name) = value;
        }
    }

    fn items_mut(&mut self, name: &str) -> &mut [Value] {
        self.get_mut(name).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
    }

    fn push(&mut self, item: impl Into<Value>) {
        match self {
            Value::Array(items) => items.push(item.into()),
            other => *other = vec![item.into()].into(),
        }
    }
}

/// A random UUID. It is unique, and no secret.
pub fn uid() -> String {
    let bits = fastrand::u128(..) & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
    let hex = format!("{bits:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// A name of at most 63 characters for `generateName`. With no vowels, its ending spells no word.
pub fn generated_name(prefix: &str) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let ending = (0..5).map(|_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())]));
    prefix.chars().take(58).chain(ending).collect()
}
