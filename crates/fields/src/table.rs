//! The field table.
//!
//! `build.rs` packs `table.txt` into plain numbers and one string. They hold no pointers, so the loader has nothing to
//! relocate and a page of the table is touched only when it is used.

use serde_json::Value;

include!(concat!(env!("OUT_DIR"), "/table.rs"));

/// How many values a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    One,
    List,
    Map,
}

/// The type of each value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Base64,
    Bool,
    /// Any JSON: the fields that a manager owns.
    FieldSet,
    Float,
    Int32,
    Int64,
    IntOrText,
    /// Any JSON: a value in a schema.
    Json,
    MicroTime,
    Object(Struct),
    Quantity,
    /// Any JSON: an object of a kind that is not known here.
    Raw,
    SchemaOrBool,
    SchemaOrSchemas,
    SchemaOrTexts,
    Text,
    /// A list of strings, as the value in a map.
    Texts,
    Time,
}

/// When a field is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Zero, false and empty mean the same as absent, and are left out.
    UnlessZero,
    /// Zero means something.
    UnlessNull,
    /// If absent, it is written as its type's zero.
    Always,
    /// If absent, it is written as null.
    AlwaysOrNull,
}

/// What tells a list's items apart, when several managers write to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListType {
    /// Nothing: it is written whole.
    Atomic,
    /// Their values.
    Set,
    /// Their keys.
    Map,
}

/// A start and a length in `TEXT`.
#[derive(Clone, Copy)]
struct Span(u16, u16);

impl Span {
    fn text(self) -> &'static str {
        &TEXT[usize::from(self.0)..usize::from(self.0) + usize::from(self.1)]
    }

    fn is(self, text: &str) -> bool {
        usize::from(self.1) == text.len() && self.text() == text
    }

    fn words(self) -> impl Iterator<Item = &'static str> {
        (self.1 > 0).then(|| self.text().split(',')).into_iter().flatten()
    }
}

struct Row {
    of: Struct,
    name: Span,
    package: Span,
    /// Empty unless it is a kind.
    api_version: Span,
    is_atomic: bool,
    first_field: u16,
}

pub struct Field {
    name: Span,
    /// The protobuf numbers of the structs that it is embedded through, then its own, then zeros.
    pub(crate) numbers: [u8; 3],
    pub shape: Shape,
    pub kind: Type,
    pub presence: Presence,
    pub is_required: bool,
    markers: u8,
}

struct Markers {
    list_type: ListType,
    is_atomic: Option<bool>,
    keys: Span,
    patch: Span,
    merge_key: Span,
    default: Span,
    choices: Span,
}

impl Struct {
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        match (api_version, kind) {
            // Every group has it.
            (_, "DeleteOptions") => Some(Self::DeleteOptions),
            ("policy/v1beta1", "Eviction") => Some(Self::Eviction),
            ("", _) => None,
            _ => STRUCTS.iter().find(|row| row.name.is(kind) && row.api_version.is(api_version)).map(|row| row.of),
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        STRUCTS.iter().map(|row| row.of)
    }

    pub fn name(self) -> &'static str {
        self.row().name.text()
    }

    /// As OpenAPI has it: `io.k8s.api.core.v1`.
    pub fn package(self) -> &'static str {
        self.row().package.text()
    }

    /// None unless it is a kind.
    pub fn api_version(self) -> Option<&'static str> {
        self.row().api_version.words().next()
    }

    /// Whether one manager owns all of it, unless the field that holds it says otherwise.
    pub fn is_atomic(self) -> bool {
        self.row().is_atomic
    }

    /// In order of name.
    pub fn fields(self) -> &'static [Field] {
        let end = STRUCTS.get(self as usize + 1).map_or(FIELDS.len(), |next| next.first_field.into());
        &FIELDS[self.row().first_field.into()..end]
    }

    pub fn field(self, name: &str) -> Option<&'static Field> {
        self.fields().iter().find(|field| field.name.is(name))
    }

    fn row(self) -> &'static Row {
        &STRUCTS[self as usize]
    }
}

impl Field {
    pub fn name(&self) -> &'static str {
        self.name.text()
    }

    pub fn list_type(&self) -> ListType {
        self.markers().list_type
    }

    /// The fields that tell the items apart, for [`ListType::Map`].
    pub fn keys(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.markers().keys.words()
    }

    /// Whether one manager owns all of this map or struct, if the field says.
    pub fn is_atomic(&self) -> Option<bool> {
        self.markers().is_atomic
    }

    /// For a strategic merge patch: none, or some of `merge`, `retainKeys` and `replace`.
    pub fn patch_strategies(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.markers().patch.words()
    }

    pub fn merge_key(&self) -> Option<&'static str> {
        self.markers().merge_key.words().next()
    }

    /// The default that OpenAPI publishes. Most defaults are in code, and are not published.
    pub fn default(&self) -> Option<Value> {
        match (self.markers().default.text(), self.shape, self.presence, self.kind) {
            ("", Shape::One, Presence::Always, Type::Object(_)) => Some(Value::Object(serde_json::Map::new())),
            ("", Shape::One, Presence::Always, Type::Bool | Type::Int32 | Type::Int64 | Type::Text) => {
                Some(self.kind.zero())
            }
            ("", ..) => None,
            (json, ..) => serde_json::from_str(json).ok(),
        }
    }

    /// The values that its strings may have, if OpenAPI lists them.
    pub fn choices(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.markers().choices.words()
    }

    fn markers(&self) -> &'static Markers {
        &MARKERS[usize::from(self.markers)]
    }
}

impl Type {
    /// What an absent or null value stands for. A struct's has yet to be normalized.
    pub fn zero(self) -> Value {
        match self {
            Self::Base64 | Self::Text => "".into(),
            Self::Bool | Self::SchemaOrBool => false.into(),
            Self::Float | Self::Int32 | Self::Int64 | Self::IntOrText => 0.into(),
            Self::Object(_) => serde_json::Map::new().into(),
            Self::Quantity => "0".into(),
            _ => Value::Null,
        }
    }
}
