//! The Kubernetes API as an administrator, in plain HTTP by way of `kubectl proxy`.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};

use minke_testbed::patience;
use serde_json::Value;

pub(super) const PORT: u16 = 8001;

#[track_caller]
pub(crate) fn text(path: &str) -> String {
    succeed("GET", path, "", &Value::Null)
}

#[track_caller]
pub(crate) fn get(path: &str) -> Value {
    serde_json::from_str(&text(path)).unwrap()
}

#[track_caller]
pub(crate) fn list(path: &str) -> Vec<Value> {
    serde_json::from_value(get(path)["items"].take()).unwrap()
}

/// `None` if there is no such object.
#[track_caller]
pub(crate) fn find(path: &str) -> Option<Value> {
    let (status, body) = request("GET", path, "", &Value::Null).unwrap();
    assert!(matches!(status, 200 | 404), "GET {path}: {status} {body}");
    (status == 200).then(|| serde_json::from_str(&body).unwrap())
}

/// The body, if the answer is a success.
pub(crate) fn try_text(path: &str) -> Option<String> {
    request("GET", path, "", &Value::Null).ok().filter(|(status, _)| *status == 200).map(|(_, body)| body)
}

#[track_caller]
pub(crate) fn create(path: &str, object: Value) -> Value {
    serde_json::from_str(&succeed("POST", path, "application/json", &object)).unwrap()
}

pub(crate) fn would_create(path: &str, object: &Value) -> bool {
    request("POST", &format!("{path}?dryRun=All"), "application/json", object).unwrap().0 == 201
}

#[track_caller]
pub(crate) fn patch(path: &str, patch: Value) {
    succeed("PATCH", path, "application/strategic-merge-patch+json", &patch);
}

#[track_caller]
pub(crate) fn delete(path: &str) {
    succeed("DELETE", path, "", &Value::Null);
}

pub(super) fn is_ready() -> bool {
    try_text("/readyz").is_some()
}

#[track_caller]
fn succeed(method: &str, path: &str, media_type: &str, body: &Value) -> String {
    let (status, answer) = request(method, path, media_type, body).unwrap();
    assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
    answer
}

/// In HTTP/1.0 an answer simply ends with its connection.
fn request(method: &str, path: &str, media_type: &str, body: &Value) -> io::Result<(u16, String)> {
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let head = format!("Host: localhost\r\nContent-Type: {media_type}\r\nContent-Length: {}", body.len());
    let mut stream = connect()?;
    stream.write_all(format!("{method} {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())?;
    let answer = io::read_to_string(stream)?;
    let (head, body) = answer.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), body.into()))
}

fn connect() -> io::Result<TcpStream> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, PORT))?;
    stream.set_read_timeout(Some(patience()))?;
    Ok(stream)
}
