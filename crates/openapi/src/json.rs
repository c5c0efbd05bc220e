//! Writes a document as JSON.

use serde_json::Value;

use crate::Version;

pub(crate) const TITLE: &str = "Kubernetes";
pub(crate) const RELEASE: &str = "1.34";

pub(crate) fn write(
    version: Version,
    paths: impl Iterator<Item = (String, Value)>,
    schemas: impl Iterator<Item = (String, Value)>,
) -> Vec<u8> {
    let (head, middle, tail) = match version {
        Version::V2 => (r#""swagger":"2.0""#, r#","definitions":"#, "}"),
        Version::V3 => (r#""openapi":"3.0.0""#, r#","components":{"schemas":"#, "}}"),
    };
    let mut body = format!(r#"{{{head},"info":{{"title":"{TITLE}","version":"{RELEASE}"}},"paths":"#).into_bytes();
    object(&mut body, paths);
    body.extend(middle.bytes());
    object(&mut body, schemas);
    body.extend(tail.bytes());
    body
}

fn object(body: &mut Vec<u8>, entries: impl Iterator<Item = (String, Value)>) {
    body.push(b'{');
    for (index, (name, value)) in entries.enumerate() {
        body.extend((index > 0).then_some(b','));
        body.extend(Value::from(name).to_string().as_bytes());
        body.push(b':');
        body.extend(value.to_string().as_bytes());
    }
    body.push(b'}');
}
