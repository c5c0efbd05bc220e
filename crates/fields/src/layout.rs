//! What merging has to know of one place in an object, whether the table or a custom resource's schema describes it.

use minke_model::Json;
use serde_json::Value;

use crate::{Field, ListType, Shape, Struct, Type};

#[derive(Clone, Copy)]
pub struct Layout<'a>(Place<'a>);

#[derive(Clone, Copy)]
enum Place<'a> {
    Unknown,
    /// One value: a whole object, a list's item or a map's entry.
    Element(Type),
    Field(&'static Field),
    Schema(&'a Value),
    /// A schema that has `apiVersion`, `kind` and `metadata` without saying so.
    Resource(&'a Value),
}

/// What a strategic merge patch does to a field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    /// A list is merged, by its merge key or as a set, in place of being replaced.
    pub merges: bool,
    pub retains_keys: bool,
    /// A map or a struct is replaced, in place of being merged.
    pub replaces: bool,
}

impl<'a> Layout<'a> {
    /// A place that nothing describes: its maps merge by key, and its lists are atomic.
    pub const UNKNOWN: Self = Self(Place::Unknown);

    pub fn of(of: Struct) -> Self {
        Self(Place::Element(Type::Object(of)))
    }

    /// From an `openAPIV3Schema`.
    pub fn custom(schema: &'a Value) -> Self {
        Self(Place::Resource(schema))
    }

    /// A struct's field or a map's entry.
    pub fn field(self, name: &str) -> Self {
        self.declared(name).or_else(|| self.entry()).unwrap_or(Self::UNKNOWN)
    }

    /// Whether `name` is a struct's field, as against a map's key or nothing.
    pub fn declares(self, name: &str) -> bool {
        self.declared(name).is_some()
    }

    /// Whether a field of this name would be kept.
    pub fn allows(self, name: &str) -> bool {
        let is_open = match self.schema() {
            Some(schema) => schema["x-kubernetes-preserve-unknown-fields"] == true,
            None => self.owner().is_none(),
        };
        is_open || self.declares(name) || self.entry().is_some()
    }

    /// A list's items.
    pub fn item(self) -> Self {
        match self.0 {
            Place::Field(field) if field.shape == Shape::List => Self(Place::Element(field.kind)),
            Place::Schema(schema) => Self::nested(&schema["items"]).unwrap_or(Self::UNKNOWN),
            _ => Self::UNKNOWN,
        }
    }

    pub fn list_type(self) -> ListType {
        match self.0 {
            Place::Field(field) => field.list_type(),
            _ => match self.marker("x-kubernetes-list-type").text() {
                "map" => ListType::Map,
                "set" => ListType::Set,
                _ => ListType::Atomic,
            },
        }
    }

    /// The fields that tell a [`ListType::Map`]'s items apart. One that an item lacks counts as its [`Self::default`].
    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        let built_in = self.built_in().into_iter().flat_map(Field::keys).map(|key| -> &'a str { key });
        built_in.chain(self.marker("x-kubernetes-list-map-keys").texts())
    }

    pub fn default(self) -> Option<Value> {
        match self.0 {
            Place::Field(field) => field.default(),
            _ => self.schema()?.get("default").cloned(),
        }
    }

    /// Whether one manager owns all of this map or struct.
    pub fn is_atomic(self) -> bool {
        match (self.built_in().and_then(Field::is_atomic), self.element()) {
            (Some(is_atomic), _) => is_atomic,
            (None, Some(Type::Object(of))) => of.is_atomic(),
            (None, Some(kind)) => kind == Type::Raw,
            (None, None) => self.marker("x-kubernetes-map-type") == "atomic",
        }
    }

    pub fn patch(self) -> Patch {
        let has = |wanted| self.built_in().is_some_and(|field| field.patch_strategies().any(|each| each == wanted));
        Patch { merges: has("merge"), retains_keys: has("retainKeys"), replaces: has("replace") }
    }

    /// The field by which a strategic merge patch tells a list's items apart.
    pub fn merge_key(self) -> Option<&'static str> {
        self.built_in()?.merge_key()
    }

    fn nested(schema: &'a Value) -> Option<Self> {
        let is_resource = schema.as_object()?.get("x-kubernetes-embedded-resource").is_some_and(|flag| flag == true);
        Some(Self(if is_resource { Place::Resource(schema) } else { Place::Schema(schema) }))
    }

    fn declared(self, name: &str) -> Option<Self> {
        match (self.0, name) {
            (Place::Resource(_), "metadata") => Some(Self::of(Struct::ObjectMeta)),
            (Place::Resource(_), "apiVersion" | "kind") => Some(Self(Place::Element(Type::Text))),
            (Place::Resource(schema) | Place::Schema(schema), _) => Self::nested(&schema["properties"][name]),
            _ => self.owner()?.field(name).map(|field| Self(Place::Field(field))),
        }
    }

    fn entry(self) -> Option<Self> {
        match (self.0, self.marker("additionalProperties")) {
            (Place::Field(field), _) if field.shape == Shape::Map => Some(Self(Place::Element(field.kind))),
            (_, Value::Bool(true)) => Some(Self::UNKNOWN),
            (_, schema) => Self::nested(schema),
        }
    }

    fn built_in(self) -> Option<&'static Field> {
        if let Place::Field(field) = self.0 { Some(field) } else { None }
    }

    fn element(self) -> Option<Type> {
        match self.0 {
            Place::Element(kind) => Some(kind),
            Place::Field(field) if field.shape == Shape::One => Some(field.kind),
            _ => None,
        }
    }

    fn owner(self) -> Option<Struct> {
        if let Type::Object(of) = self.element()? { Some(of) } else { None }
    }

    fn schema(self) -> Option<&'a Value> {
        if let Place::Schema(schema) | Place::Resource(schema) = self.0 { Some(schema) } else { None }
    }

    fn marker(self, name: &str) -> &'a Value {
        self.schema().map_or(&Value::Null, |schema| &schema[name])
    }
}
