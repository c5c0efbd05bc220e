//! The shape of each field that is read. One of another shape would count as absent, as if no authority were named.

use serde_json::Value;

use self::Shape::{Flag, List, Mapping, Text};
use super::{Fault, fault};

pub(super) enum Shape {
    Text,
    Flag,
    List(&'static Shape),
    /// The names of some fields, with spaces between, and their shape.
    Mapping(&'static [(&'static str, Shape)]),
}

pub(super) const CONTEXT: Shape = Mapping(&[("cluster user", Text)]);
pub(super) const CLUSTER: Shape = Mapping(&[
    ("server tls-server-name proxy-url certificate-authority certificate-authority-data", Text),
    ("insecure-skip-tls-verify disable-compression", Flag),
    ("extensions", List(&Mapping(&[("name", Text)]))),
]);
pub(super) const USER: Shape = Mapping(&[
    ("client-certificate client-certificate-data client-key client-key-data", Text),
    ("token tokenFile username password as as-uid", Text),
    ("as-groups", List(&Text)),
    ("as-user-extra", Mapping(&[])),
    ("auth-provider", Mapping(&[("name", Text), ("config", PROVIDER)])),
    ("exec", EXEC),
]);
const PROVIDER: Shape = Mapping(&[("id-token access-token cmd-path cmd-args token-key expiry-key", Text)]);
const EXEC: Shape = Mapping(&[
    ("apiVersion command installHint interactiveMode", Text),
    ("provideClusterInfo", Flag),
    ("args", List(&Text)),
    ("env", List(&Mapping(&[("name value", Text)]))),
]);

impl Shape {
    pub(super) fn check(&self, path: &str, value: &Value) -> Result<(), Fault> {
        match (self, value) {
            (_, Value::Null) | (Text, Value::String(_)) | (Flag, Value::Bool(_)) => Ok(()),
            (List(each), Value::Array(items)) => items.iter().try_for_each(|it| each.check(&format!("{path}[]"), it)),
            (Mapping(fields), Value::Object(_)) => fields.iter().try_for_each(|(names, shape)| {
                names.split(' ').try_for_each(|name| shape.check(&format!("{path}.{name}"), &value[name]))
            }),
            (Text, _) => Err(fault(path, "must be text")),
            (Flag, _) => Err(fault(path, "must be true or false")),
            (List(_), _) => Err(fault(path, "must be a list")),
            (Mapping(_), _) => Err(fault(path, "must be a mapping")),
        }
    }
}
