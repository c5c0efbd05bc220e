//! The schemas of some kinds, and of all that they and their operations refer to.

use std::collections::BTreeSet;
use std::sync::Arc;

use minke_fields::{Field, ListType, Shape, Struct, Type};
use minke_model::{Json, Kind, Verb};
use serde_json::{Value, json};

use crate::descriptions::Descriptions;
use crate::{Version, custom, paths};

pub(crate) const PATCH: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.Patch";

pub(crate) fn name(of: Struct) -> String {
    format!("{}.{}", of.package(), of.name())
}

impl Version {
    pub(crate) fn reference(self, name: &str) -> Value {
        json!({"$ref": format!("#/{}/{name}", if self == Self::V2 { "definitions" } else { "components/schemas" })})
    }

    /// A reference beside which other keywords count.
    pub(crate) fn open_reference(self, name: &str) -> Value {
        if self == Self::V2 { self.reference(name) } else { json!({"allOf": [self.reference(name)]}) }
    }
}

/// The names of a kind.
pub(crate) struct Named {
    /// Its schema's.
    pub(crate) name: String,
    /// Its group, version and kind.
    pub(crate) identity: Value,
}

impl Named {
    pub(crate) fn built_in(of: Struct) -> Self {
        let api_version = of.api_version().unwrap_or_default();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { name: name(of), identity: json!({"group": group, "version": version, "kind": of.name()}) }
    }

    pub(crate) fn kind(kind: &Kind) -> Self {
        Self::beside(kind, &kind.kind)
    }

    pub(crate) fn list(kind: &Kind) -> Self {
        Self::beside(kind, &kind.list_kind)
    }

    fn beside(kind: &Kind, name: &str) -> Self {
        let package = match built_in(kind) {
            Some(of) => of.package().into(),
            None => kind.group.rsplit('.').chain([&*kind.version]).collect::<Vec<_>>().join("."),
        };
        Self {
            name: format!("{package}.{name}"),
            identity: json!({"group": kind.group, "version": kind.version, "kind": name}),
        }
    }

    fn label(self, mut schema: Value) -> (String, Value) {
        schema.at("x-kubernetes-group-version-kind").push(self.identity);
        (self.name, schema)
    }
}

fn built_in(kind: &Kind) -> Option<Struct> {
    Struct::of(&kind.api_version(), &kind.kind).filter(|_| kind.schema.is_none())
}

/// A schema that has yet to be written.
enum Due<'a> {
    Struct(Struct),
    /// One that has no fields.
    Scalar(&'static str, Type),
    Custom(&'a Kind),
    List(&'a Kind),
}

/// Yields each schema once, with its name.
pub(crate) struct Schemas<'a> {
    version: Version,
    descriptions: Descriptions<'a>,
    due: Vec<Due<'a>>,
    seen: BTreeSet<String>,
}

impl<'a> Schemas<'a> {
    pub(crate) fn new(version: Version, descriptions: Descriptions<'a>, kinds: &'a [Arc<Kind>]) -> Self {
        let mut schemas = Self { version, descriptions, due: Vec::new(), seen: BTreeSet::new() };
        schemas.refer(Due::Scalar(PATCH, Type::Raw));
        let subjects = kinds.iter().flat_map(|kind| &kind.subresources).filter_map(|name| paths::subresource(name).1);
        for of in
            [Struct::DeleteOptions, Struct::ListMeta, Struct::ObjectMeta, Struct::Status].into_iter().chain(subjects)
        {
            schemas.refer(Due::Struct(of));
        }
        let roots = kinds.iter().map(|kind| built_in(kind).map_or(Due::Custom(kind), Due::Struct));
        let lists = kinds.iter().filter(|kind| kind.verbs.contains(&Verb::List)).map(|kind| Due::List(kind));
        for due in roots.chain(lists) {
            schemas.refer(due);
        }
        schemas
    }

    /// Has a schema written, and returns its name.
    fn refer(&mut self, due: Due<'a>) -> String {
        let name = match due {
            Due::Struct(of) => name(of),
            Due::Scalar(name, _) => name.into(),
            Due::Custom(kind) => Named::kind(kind).name,
            Due::List(kind) => Named::list(kind).name,
        };
        if self.seen.insert(name.clone()) {
            self.due.push(due);
        }
        name
    }

    fn object(&mut self, of: Struct) -> (String, Value) {
        let mut schema = json!({"type": "object"});
        for field in of.fields() {
            *schema.at("properties").at(field.name()) = self.property(field);
            if field.is_required {
                schema.at("required").push(field.name());
            }
        }
        if of.is_atomic() {
            schema.put("x-kubernetes-map-type", "atomic".into());
        }
        let name = name(of);
        self.describe(&name, &mut schema);
        if of.api_version().is_some() { Named::built_in(of).label(schema) } else { (name, schema) }
    }

    fn property(&mut self, field: &Field) -> Value {
        let words = |words: Vec<&str>| if words.is_empty() { Value::Null } else { words.into() };
        let mut element = self.element(field.kind, field.shape == Shape::One);
        element.put("enum", words(field.choices().collect()));
        let mut schema = match field.shape {
            Shape::One => element,
            Shape::Map => json!({"type": "object", "additionalProperties": element}),
            Shape::List => {
                let list_type = match field.list_type() {
                    ListType::Atomic => "atomic",
                    ListType::Set => "set",
                    ListType::Map => "map",
                };
                json!({"type": "array", "items": element, "x-kubernetes-list-type": list_type})
            }
        };
        let strategies = field.patch_strategies().collect::<Vec<_>>().join(",");
        let map_type = field.is_atomic().map(|is_atomic| if is_atomic { "atomic" } else { "granular" });
        schema.put("default", field.default().filter(|_| self.version == Version::V3).into());
        schema.put("x-kubernetes-list-map-keys", words(field.keys().collect()));
        schema.put("x-kubernetes-map-type", map_type.into());
        schema.put("x-kubernetes-patch-merge-key", field.merge_key().into());
        schema.put("x-kubernetes-patch-strategy", Some(strategies).filter(|text| !text.is_empty()).into());
        schema
    }

    fn element(&mut self, kind: Type, is_property: bool) -> Value {
        macro_rules! scalar {
            ($($part:literal),*) => { Due::Scalar(concat!("io.k8s.", $($part),*), kind) };
        }
        let due = match kind {
            Type::Base64 => return json!({"type": "string", "format": "byte"}),
            Type::Bool => return json!({"type": "boolean"}),
            Type::Float => return json!({"type": "number", "format": "double"}),
            Type::Int32 => return json!({"type": "integer", "format": "int32"}),
            Type::Int64 => return json!({"type": "integer", "format": "int64"}),
            Type::Text => return json!({"type": "string"}),
            Type::Texts => return json!({"type": "array", "items": {"type": "string"}}),
            Type::Object(of) => Due::Struct(of),
            Type::FieldSet => scalar!("apimachinery.pkg.apis.meta.v1.FieldsV1"),
            Type::IntOrText => scalar!("apimachinery.pkg.util.intstr.IntOrString"),
            Type::MicroTime => scalar!("apimachinery.pkg.apis.meta.v1.MicroTime"),
            Type::Quantity => scalar!("apimachinery.pkg.api.resource.Quantity"),
            Type::Raw => scalar!("apimachinery.pkg.runtime.RawExtension"),
            Type::Time => scalar!("apimachinery.pkg.apis.meta.v1.Time"),
            Type::Json => scalar!("apiextensions-apiserver.pkg.apis.apiextensions.v1.JSON"),
            Type::SchemaOrBool => scalar!("apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaPropsOrBool"),
            Type::SchemaOrSchemas => {
                scalar!("apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaPropsOrArray")
            }
            Type::SchemaOrTexts => {
                scalar!("apiextensions-apiserver.pkg.apis.apiextensions.v1.JSONSchemaPropsOrStringArray")
            }
        };
        let name = self.refer(due);
        if is_property { self.version.open_reference(&name) } else { self.version.reference(&name) }
    }

    fn scalar(&self, name: &str, kind: Type) -> (String, Value) {
        let text_or = |other| match self.version {
            Version::V2 => json!({"type": "string"}),
            Version::V3 => json!({"oneOf": [{"type": other}, {"type": "string"}]}),
        };
        let mut schema = match kind {
            Type::FieldSet | Type::Raw => json!({"type": "object"}),
            Type::MicroTime | Type::Time => json!({"type": "string", "format": "date-time"}),
            Type::IntOrText => text_or("integer"),
            Type::Quantity => text_or("number"),
            _ => json!({}),
        };
        if kind == Type::IntOrText {
            schema.put("format", "int-or-string".into());
        }
        self.describe(name, &mut schema);
        (name.into(), schema)
    }

    /// The fields that every kind has.
    fn common_properties(&self, metadata: Struct) -> Value {
        let metadata = self.version.open_reference(&name(metadata));
        let mut common =
            json!({"properties": {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": metadata}});
        self.describe(&name(Struct::ConfigMap), &mut common);
        common.remove("properties")
    }

    fn list(&self, kind: &Kind) -> Value {
        let mut properties = self.common_properties(Struct::ListMeta);
        properties.at("metadata").remove("description");
        properties.put("items", json!({"type": "array", "items": self.version.reference(&Named::kind(kind).name)}));
        let description = format!("A list of {}.", kind.plural);
        json!({"type": "object", "description": description, "required": ["items"], "properties": properties})
    }

    fn describe(&self, name: &str, schema: &mut Value) {
        for (field, description) in self.descriptions.of(name) {
            let place = match field {
                "" => Some(&mut *schema),
                _ => schema.get_mut("properties").and_then(|properties| properties.get_mut(field)),
            };
            if let Some(place) = place {
                place.put("description", description.into());
            }
        }
    }
}

impl Iterator for Schemas<'_> {
    type Item = (String, Value);

    fn next(&mut self) -> Option<Self::Item> {
        Some(match self.due.pop()? {
            Due::Struct(of) => self.object(of),
            Due::Scalar(name, kind) => self.scalar(name, kind),
            Due::List(kind) => Named::list(kind).label(self.list(kind)),
            Due::Custom(kind) => {
                let given = kind.schema.as_ref().map(|schema| schema.described()).unwrap_or_default();
                let common = self.common_properties(Struct::ObjectMeta);
                Named::kind(kind).label(custom::publish(given, self.version, &common))
            }
        })
    }
}
