//! The form that a client asks for: whole objects, their metadata or a table, in JSON or in YAML.

use bytes::Bytes;
use futures_util::stream;
use http::HeaderMap;
use http::header::{ACCEPT, USER_AGENT};
use minke_model::{Json, Kind, Status};
use serde_json::{Value, json};

use super::members::{members, metadata};
use super::table::{self, Included};
use super::{JSON, Reply, streamed, whole};
use crate::Result;
use crate::request::{Query, header};

/// A list is sent in pieces of about this size, so it is never in memory twice.
const PIECE_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Whole,
    Metadata,
    Table(Included),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Json,
    IndentedJson,
    Yaml,
}

#[derive(Clone, Copy)]
pub(crate) struct Form {
    shape: Shape,
    /// Of a table, or of metadata.
    api_version: &'static str,
    syntax: Syntax,
}

/// One of the choices in an Accept header.
pub(crate) struct MediaRange<'a>(&'a str);

impl<'a> MediaRange<'a> {
    pub(crate) fn media_type(&self) -> &'a str {
        self.0.split(';').next().unwrap_or_default().trim()
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<&'a str> {
        self.0.split(';').find_map(|part| part.trim().strip_prefix(name)?.strip_prefix('='))
    }
}

/// The best first.
pub(crate) fn media_ranges(headers: &HeaderMap) -> Vec<MediaRange<'_>> {
    let mut ranges: Vec<_> = header(headers, ACCEPT).split(',').map(MediaRange).collect();
    let quality = |range: &MediaRange| range.parameter("q").and_then(|q| q.parse().ok()).unwrap_or(1.0_f32);
    ranges.sort_by(|a, b| quality(b).total_cmp(&quality(a)));
    ranges
}

impl Form {
    pub(crate) fn negotiate(headers: &HeaderMap, query: &Query) -> Result<Self> {
        let is_for_people =
            ["curl", "Wget", "Mozilla"].iter().any(|name| header(headers, USER_AGENT).starts_with(name));
        let json = if query.flag("pretty").unwrap_or(is_for_people) { Syntax::IndentedJson } else { Syntax::Json };
        let included = match query.text("includeObject") {
            "" | "Metadata" => Included::Metadata,
            "None" => Included::None,
            "Object" => Included::Object,
            other => return Err(Status::bad_request(format_args!("unrecognized includeObject value: {other:?}"))),
        };
        let form = |range: &MediaRange| {
            let syntax = match range.media_type() {
                "" | "*/*" | "application/*" | JSON => json,
                "application/yaml" => Syntax::Yaml,
                _ => return None,
            };
            let shape = match range.parameter("as") {
                None => return Some(Self { shape: Shape::Whole, api_version: "", syntax }),
                Some("Table") => Shape::Table(included),
                Some("PartialObjectMetadata" | "PartialObjectMetadataList") => Shape::Metadata,
                Some(_) => return None,
            };
            match (range.parameter("g")?, range.parameter("v")?) {
                ("meta.k8s.io", "v1") => Some(Self { shape, api_version: "meta.k8s.io/v1", syntax }),
                ("meta.k8s.io", "v1beta1") => Some(Self { shape, api_version: "meta.k8s.io/v1beta1", syntax }),
                _ => None,
            }
        };
        let message = "only the following media types are accepted: application/json, application/yaml";
        media_ranges(headers).iter().find_map(form).ok_or_else(|| Status::new(406, "NotAcceptable", message).of("", ""))
    }

    /// Any value, in this syntax and with no change of shape.
    pub(crate) fn value(self, code: u16, value: &Value) -> Reply {
        match self.syntax {
            Syntax::Json => whole(code, JSON, format!("{value}\n")),
            Syntax::IndentedJson => whole(code, JSON, format!("{value:#}\n")),
            Syntax::Yaml => whole(code, "application/yaml", minke_schema::write_yaml(value)),
        }
    }

    pub(crate) fn object(self, code: u16, kind: &Kind, json: Bytes) -> Reply {
        let json = self.shaped(kind, json, true);
        if self.syntax == Syntax::Json { whole(code, JSON, json) } else { self.value(code, &parse(&json)) }
    }

    /// One object in this shape, as compact JSON. In a watch, only the first table has the columns.
    pub(crate) fn shaped(self, kind: &Kind, json: Bytes, has_columns: bool) -> Bytes {
        match self.shape {
            Shape::Whole => json,
            Shape::Metadata => {
                let mut shaped = Vec::new();
                self.write_item(kind, &json, &mut shaped);
                shaped.into()
            }
            Shape::Table(included) => {
                let object = parse(&json);
                let version = json!({"resourceVersion": object["metadata"]["resourceVersion"]});
                let mut table = self.list_head(kind, version, has_columns);
                table.at("rows").push(table::row(kind, object, included, self.api_version));
                table.to_string().into()
            }
        }
    }

    /// The object of a watch's bookmark.
    pub(crate) fn bookmark(self, kind: &Kind, metadata: Value) -> Value {
        match self.shape {
            Shape::Whole => json!({"kind": kind.kind, "apiVersion": kind.api_version(), "metadata": metadata}),
            Shape::Metadata => {
                json!({"kind": "PartialObjectMetadata", "apiVersion": self.api_version, "metadata": metadata})
            }
            Shape::Table(_) => self.list_head(kind, metadata, false),
        }
    }

    pub(crate) fn list(self, kind: std::sync::Arc<Kind>, metadata: Value, items: Vec<Bytes>) -> Reply {
        let mut head = self.list_head(&kind, metadata, true).to_string();
        head.pop();
        head += if matches!(self.shape, Shape::Table(_)) { r#","rows":["# } else { r#","items":["# };
        let (mut next, mut items) = (Some(head.into_bytes()), items.into_iter().peekable());
        let pieces = std::iter::from_fn(move || {
            let mut piece = next.take()?;
            while let Some(item) = items.next_if(|_| piece.len() < PIECE_BYTES) {
                self.write_item(&kind, &item, &mut piece);
                piece.extend(items.peek().map(|_| b','));
            }
            match items.peek() {
                Some(_) => next = Some(Vec::new()),
                None => piece.extend(b"]}\n"),
            }
            Some(Bytes::from(piece))
        });
        match self.syntax {
            Syntax::Json => streamed(stream::iter(pieces)),
            _ => self.value(200, &parse(&pieces.collect::<Vec<_>>().concat())),
        }
    }

    fn list_head(self, kind: &Kind, metadata: Value, has_columns: bool) -> Value {
        match self.shape {
            Shape::Whole => json!({"kind": kind.list_kind, "apiVersion": kind.api_version(), "metadata": metadata}),
            Shape::Metadata => {
                json!({"kind": "PartialObjectMetadataList", "apiVersion": self.api_version, "metadata": metadata})
            }
            Shape::Table(_) => json!({
                "kind": "Table", "apiVersion": self.api_version, "metadata": metadata,
                "columnDefinitions": has_columns.then(|| table::column_definitions(kind)),
            }),
        }
    }

    fn write_item(self, kind: &Kind, json: &[u8], out: &mut Vec<u8>) {
        match self.shape {
            Shape::Whole if kind.schema.is_some() => out.extend(json),
            // The list's own kind says it for the built-in ones.
            Shape::Whole => {
                let is_type =
                    |member: &&[u8]| member.starts_with(b"\"kind\":") || member.starts_with(b"\"apiVersion\":");
                for (index, member) in members(json).filter(|member| !is_type(member)).enumerate() {
                    out.push(if index == 0 { b'{' } else { b',' });
                    out.extend(member);
                }
                out.push(b'}');
            }
            Shape::Metadata => {
                out.extend(format!(r#"{{"kind":"PartialObjectMetadata","apiVersion":"{}","#, self.api_version).bytes());
                out.extend(metadata(json));
                out.push(b'}');
            }
            Shape::Table(included) => {
                out.extend(table::row(kind, parse(json), included, self.api_version).to_string().bytes());
            }
        }
    }
}

/// Of what the server wrote itself.
fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap_or_default()
}
