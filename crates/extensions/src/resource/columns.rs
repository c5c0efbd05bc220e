//! A custom resource's table.

use minke_model::{Column, Json, time};
use serde_json::{Value, json};

use super::JsonPath;

/// Those after the name. One whose path cannot be read has empty cells.
pub(super) struct Columns(Vec<(Column, Option<JsonPath>)>);

impl Columns {
    pub(super) fn new(declared: &Value) -> Self {
        let age = json!([{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}]);
        let columns = if declared.items().is_empty() { &age } else { declared }.items().iter().map(|column| {
            let (text, path) = (|field: &str| column[field].text().to_owned(), column["jsonPath"].text());
            let header = Column {
                name: text("name"),
                kind: text("type"),
                format: text("format"),
                description: column["description"].as_str().map_or_else(|| format!("The value at {path}"), Into::into),
                priority: column["priority"].as_i64().unwrap_or_default(),
            };
            (header, JsonPath::parse(path))
        });
        Self(columns.collect())
    }

    pub(super) fn headers(&self) -> Vec<Column> {
        [Column::new("Name", "string")].into_iter().chain(self.0.iter().map(|(header, _)| header.clone())).collect()
    }

    pub(super) fn cells(&self, object: &Value) -> Vec<Value> {
        let cells = self.0.iter().map(|(header, path)| {
            path.as_ref().and_then(|path| path.first(object)).map_or(Value::Null, |value| cell(&header.kind, value))
        });
        [object.name().into()].into_iter().chain(cells).collect()
    }
}

fn cell(kind: &str, value: &Value) -> Value {
    match (kind, value) {
        (_, Value::Null) => Value::Null,
        ("string", Value::String(_)) | ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => value.clone(),
        ("string", _) => value.to_string().into(),
        ("integer", Value::Number(number)) => number.as_i64().or(number.as_f64().map(|it| it as i64)).into(),
        ("date", Value::String(text)) if text.is_empty() || time::read(value).is_some() => time::age(value).into(),
        ("date", Value::String(_)) => "<invalid>".into(),
        _ => Value::Null,
    }
}
