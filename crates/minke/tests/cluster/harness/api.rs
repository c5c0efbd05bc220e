//! The Kubernetes API as an administrator.

use std::fs;
use std::sync::OnceLock;

use minke_testbed::Kube;
use serde_json::Value;

use super::{Authority, Identity, NODE_IP};

static CLIENT: OnceLock<Kube> = OnceLock::new();

pub(super) fn sign_in(authority: &Authority, admin: &Identity) {
    let pems = [&authority.path, &admin.certificate, &admin.key].map(|path| fs::read(path).unwrap());
    CLIENT.get_or_init(|| Kube::new((NODE_IP, 6443).into(), pems));
}

pub(crate) fn client() -> &'static Kube {
    CLIENT.get().unwrap()
}

#[track_caller]
pub(crate) fn text(path: &str) -> String {
    let (status, body) = client().request("GET", path, &Value::Null).unwrap();
    assert_eq!(status, 200, "GET {path}: {body}");
    body
}

#[track_caller]
pub(crate) fn get(path: &str) -> Value {
    client().call("GET", path, &Value::Null)
}

#[track_caller]
pub(crate) fn list(path: &str) -> Vec<Value> {
    serde_json::from_value(get(path)["items"].take()).unwrap()
}

/// `None` if there is no such object.
#[track_caller]
pub(crate) fn find(path: &str) -> Option<Value> {
    let (status, body) = client().request("GET", path, &Value::Null).unwrap();
    assert!(matches!(status, 200 | 404), "GET {path}: {status} {body}");
    (status == 200).then(|| serde_json::from_str(&body).unwrap())
}

/// The body, if the answer is a success.
pub(crate) fn try_text(path: &str) -> Option<String> {
    client().request("GET", path, &Value::Null).ok().filter(|(status, _)| *status == 200).map(|(_, body)| body)
}

#[track_caller]
pub(crate) fn create(path: &str, object: Value) -> Value {
    client().call("POST", path, &object)
}

pub(crate) fn would_create(path: &str, object: &Value) -> bool {
    client().request("POST", &format!("{path}?dryRun=All"), object).unwrap().0 == 201
}

#[track_caller]
pub(crate) fn patch(path: &str, patch: Value) {
    client().call("PATCH", path, &patch);
}

#[track_caller]
pub(crate) fn delete(path: &str) {
    client().call("DELETE", path, &Value::Null);
}

pub(crate) fn is_ready() -> bool {
    try_text("/readyz").is_some()
}
